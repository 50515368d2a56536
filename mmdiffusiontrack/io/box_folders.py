"""Which file holds each sequence's labels, detections or results."""

from pathlib import Path

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import visible_entries
from mmdiffusiontrack.io.sequences import is_sequence

TABLE_SUFFIXES = {".txt", ".csv", ".tsv"}


def pair_tables(names: list[str], path: Path, kind: str) -> dict[str, Path]:
    """The file in `path` for each of the sequences `names`. A lone file serves a lone sequence, or that of its name."""
    files = find_tables(path, kind)
    if path.is_file() and len(names) == 1:
        return {names[0]: path}
    if path.is_file() and files.keys() <= set(names):
        return files
    if missing := [name for name in names if name not in files]:
        raise InputError(f"{path} lacks {missing[0]}.txt" + (f" and {len(missing) - 1} more." if missing[1:] else "."))
    return {name: files[name] for name in names}


def find_tables(path: Path, kind: str) -> dict[str, Path]:
    """By sequence name: one file, a folder of `<sequence>.txt`, or sequence folders with `<kind>/<kind>.txt`."""
    if path.is_file():
        folder = sequence_folder(path)
        return {folder.name if folder and path.stem == kind else path.stem: path}
    if not path.is_dir():
        raise InputError(f"{path} does not exist.")
    folders = [path.absolute()] if is_sequence(path) else visible_entries(path)
    nested = {f.name: file for f in folders for file in (f / f"{kind}.txt", f / kind / f"{kind}.txt") if file.is_file()}
    files = [file for file in visible_entries(path) if file.suffix.lower() in TABLE_SUFFIXES and file.is_file()]
    # A `.txt` file wins over a spreadsheet's copy of it.
    flat = {file.stem: file for file in sorted(files, key=lambda file: file.suffix.lower() == ".txt")}
    if not nested and not flat:
        raise InputError(f"{path} holds neither <sequence>.txt files nor sequences with {kind}/{kind}.txt.")
    return nested or flat


def sequence_folder(table: Path) -> Path | None:
    """The sequence folder that a labels or detections file lies in, if any."""
    parent = table.absolute().parent
    folder = parent.parent if parent.name in ("det", "gt") else parent
    # A gt.txt beside the detections does not make a sequence of a user's working folder and its pictures.
    is_loose = (
        folder == parent and table.stem != "gt" and not any((folder / n).exists() for n in ("seqinfo.ini", "img1"))
    )
    return folder if is_sequence(folder) and not is_loose else None
