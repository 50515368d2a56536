"""Telling a file's layout from its content. Whatever it is, the boxes come out in MOT's columns."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputWarning
from mmdiffusiontrack.io.files import read_text
from mmdiffusiontrack.io.named_columns import MOT_ORDER, BoxRows, FrameNumbers, box_roles, first_of, roles_of, rows_of
from mmdiffusiontrack.io.ownership import BOXES_HEADER
from mmdiffusiontrack.io.tables import LayoutError, TextTable, column_names
from mmdiffusiontrack.io.yolo_labels import read_yolo_folder

LAYOUTS = (
    "We read MOT or VisDrone text, whose columns are frame, id, left, top, width, height, score, class (with -1 for "
    "no id); a CSV whose header names the frame and the box; a folder of YOLO labels; COCO's JSON; CVAT's XML; "
    "and our own results."
)
OTHER_SUFFIXES = {".xlsx", ".xls", ".ods", ".parquet", ".npy", ".npz", ".pkl", ".mat", ".h5", ".zip", ".gz"}
WIDEST = 10_000  # pixels
JSON_START = re.compile(r'\s*(\[\s*[\[\]{]|\{\s*["}])')


def read_rows(path: Path, images: FrameNumbers | None = None) -> BoxRows:
    """One sequence's boxes, from a file or a folder of YOLO labels. `images` are for rows that name theirs."""
    try:
        if path.is_dir():
            return read_yolo_folder(path, images)
        if path.suffix.lower() in OTHER_SUFFIXES:
            raise LayoutError(f"{path} is a {path.suffix} file.")
        if path.suffix.lower() == ".xml":
            from mmdiffusiontrack.io.cvat_boxes import read_cvat_boxes  # text files need not wait for these parsers

            return read_cvat_boxes(path)
        text = read_text(path)
        if JSON_START.match(text) or (path.suffix.lower() in (".json", ".jsonl") and text.strip()):
            from mmdiffusiontrack.io.json_boxes import read_json_boxes

            return read_json_boxes(path, text, images)
        return _table_rows(TextTable.of(path, text), images)
    except LayoutError as error:
        raise LayoutError(f"{error} {LAYOUTS}") from None


def _table_rows(table: TextTable, images: FrameNumbers | None) -> BoxRows:
    header = max(table.titles[:-20:-1], key=lambda title: len(roles_of(column_names(title))), default="")
    names = column_names(header) if header else []
    roles = roles_of(names)
    if not box_roles(roles) and len(roles) < max(len(names) / 2, 3):
        roles = {}  # a title, or a header in words that we do not know
    last_title = next((title for title in table.titles[::-1] if not title.startswith("#")), None)
    if not table.rows and last_title and not (roles and last_title == header):
        raise LayoutError(f"{table.path} holds no rows of numbers.")
    if box_roles(roles) and not (_is_in_mot_order(roles) and table.starts_with_numbers):
        cells = table.cells(header, set(roles.values()))
        rows = rows_of(table.path, {role: cells[column] for role, column in roles.items()}, table.place, images)
        return replace(rows, first_frame=1) if header.startswith(BOXES_HEADER) else rows
    if not _is_in_mot_order(roles) or (not box_roles(roles) and roles.keys() & MOT_ORDER[2:6]):
        raise LayoutError(f"{table.path}: its header, {header.strip()[:80]!r}, does not name a box's four columns.")
    values = table.numbers(min_columns=6).values
    if not box_roles(roles):
        _refuse_lookalikes(table.path, values)
        return BoxRows(table.path, values, table.place)
    values = _without_strangers(table.path, values, names, roles)
    return BoxRows(table.path, values, table.place, first_of(values[:, 0]), has_classes="class" in roles)


def _without_strangers(path: Path, values: np.ndarray, names: list[str], roles: dict[str, int]) -> np.ndarray:
    """A header begins as MOT's does. What it goes on to call by other names is no score, class or position."""
    if names[6:] and "score" not in roles and (np.abs(values[:, 6:7]) > 1).any():
        values[:, 6] = 1
    if names[7:] and "class" not in roles and names[7] != "x":
        if (values[:, 7:8] % 1 == 0).all() and (values[:, 7:8] > 1).any():
            message = f"{path}: passed over its column {names[7]!r}. If that holds the classes, head it class."
            warnings.warn(message, InputWarning, stacklevel=2)
        return values[:, :7]
    return values[:, :9] if len(names) == 12 and "".join(name[-1:] for name in names[9:]) != "xyz" else values


def _is_in_mot_order(roles: dict[str, int]) -> bool:
    """Whether columns of unknown names can be told by their place."""
    return all(
        column == MOT_ORDER.index(role) if role in MOT_ORDER else column > 8 and role not in ("name", "sequence")
        for role, column in roles.items()
    )


def _refuse_lookalikes(path: Path, values: np.ndarray) -> None:
    """Without a header, other layouts show only in their numbers."""
    values = values[np.isfinite(values[:, :6]).all(1)]
    if not len(values):
        return
    frames, ids, corners, sizes = values[:, 0], values[:, 1], values[:, 2:4], values[:, 4:6]
    if _mostly(ids % 1 != 0):
        raise LayoutError(f"{path}: its second column holds no ids.")
    # Sides this short, among pixels, are scores or classes.
    is_flat = _mostly((sizes <= (1, 3)).any(1) & (np.abs(values[:, 2:6]) > 8).any(1))
    if ids.max() > 1 and (is_flat or (values.shape[1] < 8 and _are_positions(frames, ids))):
        raise LayoutError(f"{path}: its second column seems to belong to the box, and not to hold ids.")
    spans = sizes - corners
    moves_with_left = _mostly(spans[:, 0] < np.ptp(corners[:, 0])) and spans[:, 0].std() < sizes[:, 0].std() / 2
    if len(values) >= 10 and (spans > 0).all() and moves_with_left:
        raise LayoutError(f"{path}: its fifth and sixth columns seem to be corners. If so, head them x2 and y2.")


def _mostly(holds: np.ndarray) -> bool:
    return bool(holds.mean() > 0.5)


def _are_positions(frames: np.ndarray, ids: np.ndarray) -> bool:
    """Whether `ids` are in the range of pixels, and neither count up from 0 or 1 nor last from frame to frame."""
    steps = np.unique(frames, return_inverse=True)[1]
    if steps.max() < 9 or ids.min() <= 1 or ids.max() >= WIDEST or (np.diff(ids) == 1).all():
        return False
    keys = steps * WIDEST + ids
    return bool(np.isin(keys - WIDEST, keys).mean() < 0.2)
