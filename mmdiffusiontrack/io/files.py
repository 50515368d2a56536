"""Reading text, and writing files whole or not at all."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mmdiffusiontrack.errors import BusyError, InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts `2.jpg` before `10.jpg`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without hidden ones."""
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural_order)


def check_writable(folder: Path) -> None:
    """Create `folder`, and fail now rather than after long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs from writing `path`, or raise BusyError. A crash frees it."""
    from filelock import FileLock, Timeout  # slow to import

    lock = FileLock(path.absolute().with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"Another run is writing {path}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # while it is held, so that no other run can hold the same
            Path(lock.lock_file).unlink()
        lock.release()


def partial_of(path: Path) -> Path:
    return path.with_name(path.name + ".partial")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield `<path>.partial` to write to, alone. It takes the name `path` only if the block ends well."""
    partial = partial_of(path)
    with ExitStack() as held:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(path))
            partial.write_bytes(b"")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        try:
            yield partial
            partial.replace(path)
        finally:
            if partial.exists() and partial.stat().st_size == 0:
                partial.unlink()
