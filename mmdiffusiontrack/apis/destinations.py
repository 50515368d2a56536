"""Where a run's results go. Nothing else is replaced, and no two runs write one file."""

import filecmp
import re
import shutil
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from mmdiffusiontrack.errors import BusyError, InputError, InputWarning
from mmdiffusiontrack.io.files import locked, partial_of, whole_file
from mmdiffusiontrack.io.ownership import is_ours
from mmdiffusiontrack.io.sources import Source

SUFFIXES = {"json": [".jsonl"], "csv": [".csv", ".tracks.csv"], "cvat": [".xml"], "video": [".mp4"]}  # beside ".txt"
MOT17_DETECTORS = ("DPM", "FRCNN", "SDP")


@dataclass(frozen=True)
class Destination:
    folder: Path
    formats: Collection[str]  # of SUFFIXES
    overwrite: bool = False

    def paths(self, name: str, formats: Iterable[str] | None = None) -> list[Path]:
        suffixes = (suffix for kind in formats or self.formats for suffix in SUFFIXES[kind])
        return [self.folder / f"{name}{suffix}" for suffix in (".txt", *suffixes)]

    def check_apart(self, sources: list[Source], inputs: Iterable[Path]) -> None:
        """Refuse results that would take the place of an input or of each other, whatever `overwrite` says."""
        paths = [path for source in sources if not source.is_live for path in self.paths(source.name)]
        taken = {_identity(path) for path in inputs if path.exists()}
        if clash := next((path for path in paths if path.exists() and _identity(path) in taken), None):
            raise InputError(f"{clash} is an input, and the results would overwrite it. Choose another --out.")
        if repeated := [path for path, uses in Counter(paths).items() if uses > 1]:
            raise InputError(f"Two sources would both write {repeated[0]}. Rename one.")

    def check_replaceable(self, source: Source) -> None:
        for path in () if self.overwrite or source.is_live else self.paths(source.name):
            if path.exists() and not is_ours(path):
                raise InputError(
                    f"{path} exists, and is not a result as we wrote it. Choose another --out, or use --overwrite."
                )

    @contextmanager
    def claim(self, source: Source) -> Iterator[Path]:
        """The stem of the source's results, which no other run can take meanwhile. A capture gets an unused one."""
        for name in (source.name if number == 1 else f"{source.name}-{number}" for number in count(1)):
            with ExitStack() as held:
                try:
                    held.enter_context(locked(self.folder / name))
                except BusyError:
                    if source.is_live:
                        continue
                    raise
                if not (source.is_live and self._is_used(name)):
                    yield self.folder / name
                    return

    def _is_used(self, name: str) -> bool:
        return any(path.exists() or partial_of(path).exists() for path in self.paths(name, SUFFIXES))

    def twins(self, name: str, names: Collection[str]) -> list[Path]:
        """Where MOTChallenge wants copies of a MOT17 result, but for those `names` and other results of their own."""
        if not (match := re.fullmatch(rf"(MOT17-\d\d)(-(?:{'|'.join(MOT17_DETECTORS)}))?", name)):
            return []
        family = [self.folder / f"{match[1]}{end}.txt" for end in ("", *(f"-{kind}" for kind in MOT17_DETECTORS))]
        twins = []
        for path in (path for path in family[1:] if path.stem not in names):
            same = (other for other in family if other != path and other.is_file() and filecmp.cmp(path, other, False))
            if self.overwrite or not path.exists() or (is_ours(path) and any(same)):
                twins.append(path)
            else:
                message = f"{path} is a result of its own, and was kept. --overwrite replaces it with a copy."
                warnings.warn(message, InputWarning, stacklevel=2)
        return twins


def copy_whole(original: Path, copy: Path) -> None:
    with whole_file(copy) as partial:
        shutil.copyfile(original, partial)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
