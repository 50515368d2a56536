"""A sequence's boxes, from and to MOT's columns: `frame, id, left, top, width, height[, score, class, ...]`."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputWarning
from mmdiffusiontrack.io.layouts import read_rows
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME, MAX_FRAME_NUMBER
from mmdiffusiontrack.io.named_columns import NO_CLASS, BoxRows, frame_numbers
from mmdiffusiontrack.io.scores import as_probabilities
from mmdiffusiontrack.io.tables import NumberTable, read_numbers
from mmdiffusiontrack.structures import ClassNames

MAX_SHARE = 2  # boxes that reach no further are in shares of the image, not in pixels
_COLUMNS = ("frames", "ids", "bboxes", "scores", "classes", "visibility", "distances")

VISDRONE = (
    *("ignored region", "pedestrian", "people", "bicycle", "car", "van", "truck"),
    *("tricycle", "awning-tricycle", "bus", "motor", "others"),
)
VISDRONE_NAMES = dict(enumerate(VISDRONE))
VISDRONE_REGIONS = (0, 11)  # the classes that mark where nothing is scored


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
    """Read detections in any layout. Unusable boxes stay in, so that trackers can warn of them."""
    table = _counted_from_one(read_rows(path, frame_numbers(images)), length)
    if table.names == VISDRONE_NAMES:  # labels, whose regions are no objects
        boxes = _boxes(table)
        return boxes[boxes.scores != 0]
    if table.values.shape[1] > 6:
        table.values[:, 6] = as_probabilities(table, 6)
    return _boxes(table)


def read_tracks(path: Path, length: int | None = None, may_start_at_zero: bool = False) -> Boxes:
    """Read labels or a tracker's results in any layout."""
    table = read_rows(path)
    if may_start_at_zero and (table.values[:, 0] == 0).any():
        table.values[:, 0] += 1
    return as_tracks(table, length)


def as_tracks(table: BoxRows, length: int | None = None) -> Boxes:
    """Check that each box is usable, and that an id appears at most once a frame."""
    table = _counted_from_one(table, length)
    values = table.values
    table.refuse(np.isnan(values[:, 1]), 1, "this box has no id.")
    for column in range(1, 6):
        table.refuse(~np.isfinite(values[:, column]), column, "{} is not a usable number.")
    table.refuse(values[:, 1] % 1 != 0, 1, "the id {} is not a whole number.")
    order = np.flatnonzero(values[:, 7] != 0) if table.names == VISDRONE_NAMES else np.arange(len(values))
    order = order[np.lexsort((values[order, 1], values[order, 0]))]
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


def format_with_distances(boxes: Boxes) -> str:
    """In twelve columns, with each box straight ahead of the camera."""
    rows = zip(format_boxes(boxes).splitlines(), np.nan_to_num(boxes.distances).tolist(), strict=True)
    return "".join(f"{line.removesuffix('-1')}0,0,{distance:g}\n" for line, distance in rows)


def _counted_from_one(table: BoxRows, length: int | None) -> BoxRows:
    check_frames(table, length, 0 if table.first_frame == 0 else 1)
    if table.first_frame == 0:
        table.values[:, 0] += 1
        warnings.warn(f"{table.path}: its frames count from 0, so 1 was added to each.", InputWarning, stacklevel=3)
    return replace(table, names=VISDRONE_NAMES) if _is_visdrone(table.values) else table


def _is_visdrone(values: np.ndarray) -> bool:
    """Its labels end in `0 or 1, class, truncation, occlusion`, and its class 0 is not scored."""
    if values.shape[1] != 10 or (values[:, 7] == 1).all():
        return False
    flags, classes = values[:, 6], values[:, 7]
    fits = np.isin(flags, (0, 1)) & np.isin(classes, range(len(VISDRONE))) & np.isin(values[:, 8:], (0, 1, 2)).all(1)
    return bool(fits.all() and classes.any() and not flags[classes == 0].any())


def _has_classes(values: np.ndarray) -> bool:
    """In ten columns, the last three may be a world position (MOT15), or unused."""
    if values.shape[1] != 10:
        return values.shape[1] > 7
    classes, tail = values[:, 7], values[:, 8:]
    are_levels = np.isin(tail, (-1, 0, 1, 2, 3)).all() and (classes.any() or (tail == -1).all())
    is_visibility = (tail[:, 1] == -1).all() and (np.abs(tail[:, 0]) <= 1).all()
    return bool((classes % 1 == 0).all() and (are_levels or is_visibility))


def _boxes(table: BoxRows) -> Boxes:
    values = table.values
    width = values.shape[1]
    columns = {}
    if width > 6:
        columns["scores"] = values[:, 6]
    if _has_classes(values) or (table.has_classes and width > 7):
        table.refuse(values[:, 7] % 1 != 0, 7, "the class {} is not a whole number.")
        columns["classes"] = values[:, 7]
    if width in (9, 12):
        columns["visibility"] = np.where(values[:, 8] < 0, 1, values[:, 8])
    if width == 12:  # MOTSynth: a position in the camera's frame
        unknown = (values[:, 9:] == -1).all(axis=1) | (values[:, 9:] == 0).all(axis=1)
        columns["distances"] = np.where(unknown, np.nan, np.linalg.norm(values[:, 9:], axis=1))
    corners = np.hstack([values[:, 2:4], values[:, 2:4] + values[:, 4:6]])
    return replace(Boxes.of(values[:, 0], np.nan_to_num(values[:, 1], nan=-1), corners, **columns), names=table.names)
