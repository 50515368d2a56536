"""MOTChallenge text files: `frame, id, left, top, width, height[, score, class, visibility, x, y, z]`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME, MAX_FRAME_NUMBER
from mmdiffusiontrack.io.scores import as_probabilities
from mmdiffusiontrack.io.tables import NumberTable, read_numbers
from mmdiffusiontrack.structures import ClassNames

NO_CLASS = -1
MAX_SHARE = 2  # boxes that reach no further are in shares of the image, not in pixels
_COLUMNS = ("frames", "ids", "bboxes", "scores", "classes", "visibility", "distances")

# Header names that each column may carry. Known names in the wrong place mean another format.
_COLUMN_NAMES = (
    {"frame", "frameid", "framenumber"},
    {"id", "trackid", "objectid"},
    {"x", "x1", "left", "bbleft", "xmin"},
    {"y", "y1", "top", "bbtop", "ymin"},
    {"w", "width", "bbwidth"},
    {"h", "height", "bbheight"},
    {"score", "conf", "confidence"},
    {"class", "classid", "label"},
    {"visibility", "vis"},
)
_OTHER_NAMES = {"x2", "y2", "xmax", "ymax", "right", "bottom", "cx", "cy", "xcenter", "ycenter"}


@dataclass(frozen=True)
class Boxes:
    """The boxes of one sequence, a row each, sorted by frame."""

    frames: np.ndarray  # (N,) from 1
    ids: np.ndarray  # (N,)
    bboxes: np.ndarray  # (N, 4) x1 y1 x2 y2 in pixels
    scores: np.ndarray  # (N,) in labels, 0 marks a box that is not scored
    classes: np.ndarray  # (N,) as in the file, or NO_CLASS
    visibility: np.ndarray  # (N,) 0 to 1
    distances: np.ndarray  # (N,) metres, or NaN
    names: ClassNames | None = None  # by class, where the file has them

    @classmethod
    def of(cls, frames: np.ndarray, ids: np.ndarray, bboxes: np.ndarray, **columns: np.ndarray) -> "Boxes":
        """Sort by frame, and fill in the columns that are not given."""
        count = len(frames)
        defaults = {"scores": 1.0, "classes": NO_CLASS, "visibility": 1.0, "distances": np.nan}
        filled = {name: np.asarray(columns.get(name, np.full(count, value))) for name, value in defaults.items()}
        filled["classes"] = filled["classes"].astype(int)
        bboxes = np.asarray(bboxes, float).reshape(-1, 4)
        boxes = cls(np.asarray(frames, int), np.asarray(ids, int), bboxes, names=None, **filled)
        return boxes[np.argsort(boxes.frames, kind="stable")]

    @classmethod
    def join(cls, parts: list["Boxes"]) -> "Boxes":
        parts = parts or [cls.of(np.empty(0), np.empty(0), np.empty((0, 4)))]
        joined = cls.of(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS})
        return replace(joined, names=parts[0].names)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> "Boxes":
        return Boxes(**{name: getattr(self, name)[rows] for name in _COLUMNS}, names=self.names)

    @property
    def last_frame(self) -> int:
        return int(self.frames[-1]) if len(self) else 0

    @property
    def is_normalised(self) -> bool:
        return are_shares(self.bboxes)

    def in_pixels(self, image_size: tuple[float, float] | None) -> "Boxes":
        """Coordinates from 0 to 1 are scaled to the image's width and height, if those are known."""
        return replace(self, bboxes=self.bboxes * np.tile(image_size, 2)) if image_size and self.is_normalised else self

    def slices(self, frames: np.ndarray) -> Iterator[slice]:
        """The rows of each of `frames`."""
        starts, ends = (np.searchsorted(self.frames, frames, side).tolist() for side in ("left", "right"))  # type: ignore[call-overload]
        return map(slice, starts, ends)


def are_shares(bboxes: np.ndarray) -> bool:
    """Whether `bboxes` (N, 4) run from 0 to 1."""
    return bool(bboxes.size) and not (np.isfinite(bboxes) & (np.abs(bboxes) > MAX_SHARE)).any()


def decimals_for(bboxes: np.ndarray) -> int:
    """How many to write `bboxes` (N, 4) with, to keep a hundredth of a pixel."""
    return 6 if are_shares(bboxes) else 2


def read_detections(path: Path, length: int | None = None, images: Sequence[Path] = ()) -> Boxes:
    """Read a detection file. Unusable boxes stay in, so that trackers can warn of them."""
    table = _read_rows(path, length)
    if table.values.shape[1] > 6:
        table.values[:, 6] = as_probabilities(table, 6)
    return _boxes(table)


def read_tracks(path: Path, length: int | None = None, may_start_at_zero: bool = False) -> Boxes:
    """Read labels or a tracker's results, in which an id appears at most once a frame."""
    table = _read_rows(path, length, may_start_at_zero)
    values = table.values
    for column in range(1, 6):
        table.refuse(~np.isfinite(values[:, column]), column, "{} is not a usable number.")
    table.refuse(values[:, 1] % 1 != 0, 1, "the id {} is not a whole number.")
    order = np.lexsort((values[:, 1], values[:, 0]))
    repeated = np.zeros(len(values), bool)
    repeated[order[1:]] = (np.diff(values[order, :2], axis=0) == 0).all(axis=1)
    table.refuse(repeated, 1, "the id {} appears twice in this frame. Is this a detection file?")
    return _boxes(table)


def read_column(path: Path, column: int) -> np.ndarray:
    """A further column, counted from 1, in the order of `read_detections`' rows."""
    values = read_numbers(path, min_columns=column).values
    return values[np.argsort(values[:, 0], kind="stable"), column - 1]


def check_frames(table: NumberTable, length: int | None, first: int = 1) -> None:
    """Refuse frame numbers (column 0) outside the sequence, and frames that hold too many rows."""
    frames, last = table.values[:, 0], (length or MAX_FRAME_NUMBER) + first - 1
    table.refuse(~np.isfinite(frames), 0, "the frame {} is not a number.")
    table.refuse(frames % 1 != 0, 0, "the frame {} is not a whole number.")
    table.refuse((frames < first) | (frames > last), 0, f"frame {{}} is outside the valid range {first} to {last}.")
    _, inverse, counts = np.unique(frames, return_inverse=True, return_counts=True)
    table.refuse(counts[inverse] > MAX_BOXES_PER_FRAME, 0, f"frame {{}} has more than {MAX_BOXES_PER_FRAME} boxes.")


def format_rows(
    frames: np.ndarray, ids: np.ndarray, bboxes: np.ndarray, scores: np.ndarray, classes: np.ndarray
) -> str:
    """Result lines for N boxes. `bboxes` is (N, 4) x1 y1 x2 y2; the rest are (N,)."""
    rows = np.column_stack([frames, ids, bboxes[:, :2], bboxes[:, 2:] - bboxes[:, :2], scores, classes])
    line = "%d,%d," + f"%.{decimals_for(bboxes)}f," * 4 + "%.4f,%d,-1,-1\n"
    return (line * len(rows)) % tuple(rows.ravel().tolist())


def format_boxes(boxes: Boxes) -> str:
    return format_rows(boxes.frames, boxes.ids, boxes.bboxes, boxes.scores, boxes.classes)


def _read_rows(path: Path, length: int | None, may_start_at_zero: bool = False) -> NumberTable:
    table = read_numbers(path, min_columns=6)
    known = _OTHER_NAMES.union(*_COLUMN_NAMES)
    for column, (name, expected) in enumerate(zip(table.header, _COLUMN_NAMES, strict=False)):
        is_world_position = column > 6 and name in ("x", "y")
        if name in known and name not in expected and not is_world_position:
            raise InputError(
                f"{path}: column {column + 1} is headed {name!r}, but the columns must be "
                "frame, id, left, top, width, height, score, class, visibility."
            )
    if may_start_at_zero and (table.values[:, 0] == 0).any():
        table.values[:, 0] += 1
    check_frames(table, length)
    return table


def _boxes(table: NumberTable) -> Boxes:
    values = table.values
    width = values.shape[1]
    columns = {}
    if width > 6:
        columns["scores"] = values[:, 6]
    # In ten columns, the last three are a world position (MOT15), unless they are `class, -1, -1`.
    if width > 7 and (width != 10 or ((values[:, 8:] == -1).all() and (values[:, 7] % 1 == 0).all())):
        table.refuse(values[:, 7] % 1 != 0, 7, "the class {} is not a whole number.")
        columns["classes"] = values[:, 7]
    if width in (9, 12):
        columns["visibility"] = np.where(values[:, 8] < 0, 1, values[:, 8])
    if width == 12:  # MOTSynth: a position in the camera's frame
        unknown = (values[:, 9:] == -1).all(axis=1) | (values[:, 9:] == 0).all(axis=1)
        columns["distances"] = np.where(unknown, np.nan, np.linalg.norm(values[:, 9:], axis=1))
    corners = np.hstack([values[:, 2:4], values[:, 2:4] + values[:, 4:6]])
    return Boxes.of(values[:, 0], np.nan_to_num(values[:, 1], nan=-1), corners, **columns)
