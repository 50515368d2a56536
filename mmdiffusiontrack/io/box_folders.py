"""Which file holds each sequence's labels, detections or results."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.io.files import visible_entries
from mmdiffusiontrack.io.layouts import JSON_START, LAYOUTS, OTHER_SUFFIXES
from mmdiffusiontrack.io.ownership import is_ours
from mmdiffusiontrack.io.sequences import is_sequence
from mmdiffusiontrack.io.tables import is_data
from mmdiffusiontrack.io.yolo_labels import frame_files, is_yolo_folder

BOX_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl", ".json", ".xml")  # of two with one stem, the earlier is read
SUMMARY_SUFFIX = ".tracks.csv"  # our table of a row per track
KINDS = {"gt": "labels", "det": "detections", "results": "results"}


def pair_tables(names: list[str], path: Path, kind: str, needs_all: bool = False) -> dict[str, Path]:
    """The file in `path` for each of the sequences `names`.

    A lone file serves a lone sequence or, unless it `needs_all`, the one of its own name.
    """
    files = find_tables(path, kind)
    if len(files) == 1 and (path.is_file() or all(file.is_dir() for file in files.values())):
        if len(names) == 1:
            return dict(zip(names, files.values(), strict=True))
        if needs_all or not files.keys() <= set(names):
            raise InputError(
                f"{path} holds one sequence's {KINDS[kind]}, but there are {len(names)} sequences. "
                f"Give a folder with a file for each, such as {names[0]}.txt."
            )
        return files
    if missing := [name for name in names if name not in files]:
        raise InputError(f"{path} lacks {missing[0]}.txt" + (f" and {len(missing) - 1} more." if missing[1:] else "."))
    _passed_over((files[name] for name in files if name not in names), "as no sequence has that name")
    return {name: files[name] for name in names}


def find_tables(path: Path, kind: str) -> dict[str, Path]:
    """By sequence name, its file or its folder of YOLO labels. `kind` is "gt", "det" or "results".

    `path` is one of those, a sequence folder with `<kind>/<kind>.txt`, or a folder of any of these.
    """
    if path.is_file():
        folder = sequence_folder(path)
        return {folder.name if folder and path.stem.lower() == kind else path.stem: path}
    if not path.is_dir():
        raise InputError(f"{path} does not exist.")
    if is_yolo_folder(path):
        return {_yolo_name(path): path}
    entries = visible_entries(path)
    files = _by_stem(entries)
    if is_sequence(path) and (own := _inside(path, kind)):
        others = (file for stem, file in files.items() if stem.lower() not in KINDS and _holds_boxes(file))
        _passed_over(others, f"in favour of {own}")
        return {path.resolve().name: own}

    folders = {folder: _inside(folder, kind) for folder in entries if folder.is_dir()}
    nested = {_yolo_name(f) if f == file else f.name: file for f, file in folders.items() if file}
    # Among files of text alone, a faulty one is an error. Beside other layouts, it is more likely a note.
    flat = {
        stem: file
        for stem, file in files.items()
        if (not nested and file.suffix.lower() not in (".json", ".xml")) or _holds_boxes(file)
    }
    if twice := sorted(nested.keys() & flat.keys()):
        raise InputError(f"{nested[twice[0]]} and {flat[twice[0]]} are both named {twice[0]}. Keep one of them.")
    if not (found := nested | flat):
        raise InputError(f"{path} holds neither <sequence>.txt files nor sequences with {kind}/{kind}.txt. {LAYOUTS}")
    unread = [file for file in entries if file.suffix.lower() in OTHER_SUFFIXES] + list(files.values())
    unread += [folder for folder, file in folders.items() if not file and (is_sequence(folder) or _has_tables(folder))]
    _passed_over(
        (e for e in unread if e.name.partition(".")[0] not in found and e.stem not in found),
        f"as we found no {KINDS[kind]} there",
    )
    twins = (twin for file in flat.values() for twin in twins_of(file) if not is_ours(twin) and _holds_boxes(twin))
    _passed_over(twins, "in favour of another file of that name")
    return found


def twins_of(file: Path) -> list[Path]:
    """The files that may hold the same boxes in another layout."""
    others = (file.with_suffix(suffix) for suffix in BOX_SUFFIXES) if file.is_file() else ()
    return [other for other in others if other != file and other.is_file()]


def _by_stem(entries: list[Path]) -> dict[str, Path]:
    files = [path for path in entries if path.suffix.lower() in BOX_SUFFIXES and path.is_file()]
    files = [path for path in files if not path.name.lower().endswith(SUMMARY_SUFFIX)]
    chosen = {path.stem: path for path in sorted(files, key=lambda path: -BOX_SUFFIXES.index(path.suffix.lower()))}
    return {path.stem: chosen[path.stem] for path in files}


def _inside(folder: Path, kind: str) -> Path | None:
    """The boxes of the sequence that `folder` stands for."""
    entries = visible_entries(folder)
    inner = {path.name.lower(): path for path in entries if path.name.lower() in (kind, "labels") and path.is_dir()}
    for listed in (visible_entries(inner[kind]) if kind in inner else [], entries):
        if files := [file for stem, file in _by_stem(listed).items() if stem.lower() == kind]:
            return files[0]
    return next(filter(is_yolo_folder, (folder, *inner.values())), None)


def _has_tables(folder: Path) -> bool:
    return bool(_by_stem(visible_entries(folder)))


def _holds_boxes(file: Path) -> bool:
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        head = opened.read(100_000)
    if file.suffix.lower() == ".xml":
        return "<annotations" in head
    if JSON_START.match(head):
        return head.strip() == "[]" or bool(re.search(r'"(bbox|tracks|images|annotations|frame\w*)"\s*:', head))
    return not head.strip() or any(map(is_data, head.splitlines()[:20]))


def _yolo_name(folder: Path) -> str:
    """The folder's, unless that is only `labels`: then the video's, which begins each file's name."""
    folder = folder.resolve()
    if folder.name.lower() != "labels":
        return folder.name
    return re.sub(r"[-_ ]*\d+\D*$", "", frame_files(folder)[0].stem) or folder.name


def _passed_over(entries: Iterable[object], why: str) -> None:
    if names := list(map(str, entries)):
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
        warnings.warn(f"Passed over {listed}, {why}.", InputWarning, stacklevel=3)


def sequence_folder(table: Path) -> Path | None:
    """The sequence folder that a labels or detections file lies in, if any."""
    parent = table.absolute().parent
    folder = parent.parent if parent.name.lower() in ("det", "gt") else parent
    # A gt.txt beside the detections does not make a sequence of a user's working folder and its pictures.
    is_loose = (
        folder == parent and table.stem != "gt" and not any((folder / n).exists() for n in ("seqinfo.ini", "img1"))
    )
    return folder if is_sequence(folder) and not is_loose else None
