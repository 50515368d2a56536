"""A folder of YOLO labels: a file for each frame, of rows `class, cx, cy, width, height[, score][, id]` from 0 to 1."""

from itertools import islice
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text, visible_entries
from mmdiffusiontrack.io.named_columns import BoxRows, FrameNumbers, rows_of
from mmdiffusiontrack.io.tables import LayoutError, NumberTable, read_numbers

SLACK = 0.1  # how far a box may reach past the image
FILES_TO_TELL_BY = 3


def frame_files(folder: Path) -> list[Path]:
    files = (path for path in visible_entries(folder) if path.suffix.lower() == ".txt")
    return [path for path in files if any(map(str.isdigit, path.stem)) and path.is_file()]


def is_yolo_folder(folder: Path) -> bool:
    """Whether its first files have a share of the image in the second column, where a MOT file has its id."""
    for path in islice((path for path in frame_files(folder) if path.stat().st_size), FILES_TO_TELL_BY):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = "".join(file.readlines(2000))
        try:
            boxes = read_numbers(path, 5, head).values[:, 1:5]
        except InputError:
            continue
        if (boxes[:, 0] % 1 > 0).any() and (np.abs(boxes - 0.5) <= 0.5 + SLACK).all():
            return True
    return False


def read_yolo_folder(folder: Path, images: FrameNumbers | None = None) -> BoxRows:
    files = frame_files(folder)
    tables = [read_numbers(path, 5) for path in files]
    counts = [len(table.values) for table in tables]
    owners, starts = np.repeat(np.arange(len(files)), counts), np.cumsum([0, *counts])
    values = np.vstack([np.empty((0, 7)), *map(_padded, tables)])
    # Ultralytics' tracker writes the id last, after the score if there is one.
    last = values[np.isnan(values[:, 6]), 5]
    if (last[np.isfinite(last)] % 1 == 0).all() and (last > 1).any():
        values[np.isnan(values[:, 6]), 5:] = np.column_stack([np.ones(len(last)), last])
    reach = np.abs(values[:, 1:3] - 0.5) + values[:, 3:5] / 2
    if np.count_nonzero((reach > 0.5 + SLACK).any(1)) > len(values) / 2:
        raise LayoutError(f"{folder}: read as class, centre, width and height, most boxes would leave the image.")
    stems = np.array([path.stem for path in files], object)
    columns = dict(zip(("class", "centre_x", "centre_y", "width", "height", "score", "id"), values.T, strict=True))

    def place(row: int) -> str:
        return tables[owners[row]].place(row - starts[owners[row]])

    return rows_of(folder, columns | {"image": stems[owners]}, place, images, _names(folder), stems)


def _padded(table: NumberTable) -> np.ndarray:
    count, width = table.values.shape
    if width > 7:
        raise LayoutError(f"{table.place(0)}: {width} columns, as of outlines, key points or turned boxes.")
    return np.hstack([table.values, np.full((count, 7 - width), np.nan)])


def _names(folder: Path) -> dict[int, str]:
    paths = (place / name for place in (folder, folder.absolute().parent) for name in ("classes.txt", "obj.names"))
    path = next(filter(Path.is_file, paths), None)
    return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines())))) if path else {}
