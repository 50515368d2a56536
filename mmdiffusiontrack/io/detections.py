"""Detections and times that a program hands to a tracker."""

import math
import warnings
from typing import Any

import numpy as np

from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE

MIN_SIDE = 1e-6
LATEST_TIME = 1e11  # seconds: Unix time passes this only when it is in milliseconds

# One product gives everything that must lie in a range: width, height, score and the corners.
_RANGED = np.array([[-1, 0, 1, 0, 0], [0, -1, 0, 1, 0], [0, 0, 0, 0, 1], [1, 0, 0, 0, 0], [0, 1, 0, 0, 0]], float).T
_CHECKED = np.hstack([_RANGED, -_RANGED])
_LEAST = np.array([MIN_SIDE, MIN_SIDE, 0, *[-MAX_COORDINATE] * 4, -1, -MAX_COORDINATE, -MAX_COORDINATE])


class SkippedBoxWarning(InputWarning):
    """Boxes with NaN, infinity or no area were left out."""


def as_array(values: Any, name: str) -> np.ndarray:
    """A list, an array or a tensor on any device, as float64."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
        return values.numpy()
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers.") from error


def as_rows(detections: Any) -> np.ndarray:
    """One frame's detections as an (N, 5) array."""
    if detections is None:
        return np.empty((0, 5))
    rows = as_array(detections, "detections")
    if rows.ndim != 2 or rows.shape[1] != 5:
        if rows.size:
            raise InputError(f"Detections must be (N, 5), x1 y1 x2 y2 score, not {rows.shape}. Pass classes as labels.")
        rows = np.empty((0, 5))
    if len(rows) > MAX_BOXES_PER_FRAME:
        raise InputError(f"{len(rows):,} detections in one frame are above the limit of {MAX_BOXES_PER_FRAME:,}.")
    return rows


class DetectionChecker:
    """Checks each frame's detections, and warns of unusable boxes once per video."""

    def __init__(self) -> None:
        self.has_warned = False

    def __call__(self, detections: Any, min_score: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns `detections` as an (N, 5) array, and the indices of the usable ones that reach `min_score`."""
        rows = as_rows(detections)
        finite, is_strong = np.isfinite(rows), rows[:, 4] >= min_score
        checked = (rows if np.count_nonzero(finite) == rows.size else np.where(finite, rows, np.nan)).dot(_CHECKED)
        in_range = checked >= _LEAST
        if np.count_nonzero(in_range) == in_range.size:
            return rows, is_strong.nonzero()[0]
        scores = rows[finite[:, 4], 4]
        if ((scores < 0) | (scores > 1)).any():
            raise InputError(
                f"Scores must be between 0 and 1, but run from {scores.min():g} to {scores.max():g}. "
                "Pass logits through a sigmoid, and divide percentages by 100."
            )
        if not self.has_warned:
            self.has_warned = True
            message = "Skipping boxes with NaN, infinity or no area. Boxes must be x1 y1 x2 y2."
            warnings.warn(message, SkippedBoxWarning, stacklevel=3)
        return rows, (in_range.all(1) & is_strong).nonzero()[0]


def per_detection(values: Any, count: int, name: str, ndim: int = 1) -> np.ndarray:
    """`values` as an array with a row for each of `count` detections."""
    array = as_array(values, name)
    if count == 0 and array.size == 0:
        return array if array.ndim == ndim else np.empty((0,) * ndim)
    if array.ndim != ndim or len(array) != count:
        raise InputError(
            f"{name} must have {ndim} axes and a row for each of the {count} detections, not {array.shape}."
        )
    return array


def as_labels(values: Any, count: int) -> np.ndarray:
    if values is None:
        return np.zeros(count, int)
    labels = per_detection(values, count, "labels")
    if np.count_nonzero(labels != np.floor(labels)) or np.count_nonzero(np.isinf(labels)):
        raise InputError("labels must be whole numbers.")
    return labels.astype(int)


def check_fps(fps: float) -> float:
    if not 0 < fps < math.inf:
        raise InputError(f"fps must be a positive number, not {fps}.")
    return float(fps)


def check_image_size(size: Any) -> tuple[float, float]:
    sides = as_array(size, "image_size")
    if sides.shape != (2,) or not ((sides > 0) & (sides <= MAX_COORDINATE)).all():
        raise InputError(f"image_size must be a positive width and height, not {size}.")
    return float(sides[0]), float(sides[1])


def check_time(time: float, previous: float | None) -> None:
    if not abs(time) < LATEST_TIME:
        advice = " Divide milliseconds by 1000." if math.isfinite(time) else ""
        raise InputError(f"The time must be a finite number of seconds, not {readable(time)}.{advice}")
    if previous is not None and time <= previous:
        raise InputError(
            f"Time must move forwards, but {readable(time)} s follows {readable(previous)} s. "
            "Call reset() between videos."
        )


def readable(time: float) -> str:
    """To the microsecond, however large."""
    return f"{time:.6f}".rstrip("0").rstrip(".")
