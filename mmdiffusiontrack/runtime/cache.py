"""The user's cache folder, for what can be made again."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import check_writable
from mmdiffusiontrack.io.shipped import CONFIGS, PACKAGE, WEIGHTS


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mmdiffusiontrack"


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Lasts as long as the process."""
    return tempfile.TemporaryDirectory()


def cached_folder(name: str, sources: Iterable[bytes], write: Callable[[Path], None]) -> Path:
    """A folder that `write` has made from `sources`. It replaces those of that `name` from other sources."""
    folder = cache_folder() / f"{name}-{hashlib.sha256(b''.join(sources)).hexdigest()[:20]}"
    if not folder.is_dir():
        try:
            check_writable(folder.parent)
        except InputError:
            folder = Path(_scratch().name) / folder.name
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (made := Path(scratch) / name).mkdir()
            write(made)
            with suppress(OSError):  # another process was first
                made.rename(folder)
    for stale in set(folder.parent.glob(f"{name}-*")) - {folder}:
        shutil.rmtree(stale, ignore_errors=True)
    return folder


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


@cache
def package_digest() -> str:
    """Changes with any of our code, configs or weights."""
    content = hashlib.sha256()
    for path in sorted([*PACKAGE.rglob("*.py"), *CONFIGS.rglob("*.py"), *WEIGHTS.rglob("*.*")]):
        content.update(path.read_bytes())
    return content.hexdigest()[:20]
