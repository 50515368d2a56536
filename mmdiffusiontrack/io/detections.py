"""Arrays that a program hands to a tracker."""

import math
import warnings
from typing import Any

import numpy as np

from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE

MIN_SIDE = 1e-6

# One product gives everything that must lie in a range: width, height, score and the corners.
_RANGED = np.array([[-1, 0, 1, 0, 0], [0, -1, 0, 1, 0], [0, 0, 0, 0, 1], [1, 0, 0, 0, 0], [0, 1, 0, 0, 0]], float).T
_CHECKED = np.hstack([_RANGED, -_RANGED])
_LEAST = np.array([MIN_SIDE, MIN_SIDE, 0, *[-MAX_COORDINATE] * 4, -1, -MAX_COORDINATE, -MAX_COORDINATE])


class SkippedBoxWarning(InputWarning):
    """Boxes with NaN, infinity or no area were left out."""


def to_numpy(values: Any) -> np.ndarray:
    """A network's output, from any device."""
    return values.cpu().numpy() if hasattr(values, "cpu") else values


def as_array(values: Any, name: str) -> np.ndarray:
    """A list, an array or a tensor on any device, as float64."""
    if hasattr(values, "detach"):
        return values.detach().cpu().double().numpy()
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers.") from error


def as_rows(detections: Any) -> np.ndarray:
    """One frame's detections as an (N, 5) array, or (N, 6) with their classes."""
    if detections is None:
        return np.empty((0, 5))
    rows = as_array(detections, "detections")
    if rows.ndim != 2 or rows.shape[1] not in (5, 6):
        if rows.size:
            raise InputError(f"Detections must be (N, 5), x1 y1 x2 y2 score, or (N, 6) with a class, not {rows.shape}.")
        rows = np.empty((0, 5))
    if len(rows) > MAX_BOXES_PER_FRAME:
        raise InputError(f"{len(rows):,} detections in one frame are above the limit of {MAX_BOXES_PER_FRAME:,}.")
    return rows


class DetectionChecker:
    """Checks each frame's detections, and warns of unusable boxes once per video."""

    def __init__(self) -> None:
        self.has_warned = False

    def __call__(self, rows: np.ndarray, min_score: float) -> np.ndarray:
        """The indices of those `rows` (N, 5) that are usable and reach `min_score`."""
        finite, is_strong = np.isfinite(rows), rows[:, 4] >= min_score
        checked = (rows if np.count_nonzero(finite) == rows.size else np.where(finite, rows, np.nan)).dot(_CHECKED)
        in_range = checked >= _LEAST
        if np.count_nonzero(in_range) == in_range.size:
            return is_strong.nonzero()[0]
        scores = rows[finite[:, 4], 4]
        if ((scores < 0) | (scores > 1)).any():
            raise InputError(
                f"Scores must be between 0 and 1, but run from {scores.min():g} to {scores.max():g}. "
                "Pass logits through a sigmoid, and divide percentages by 100."
            )
        if not self.has_warned:
            self.has_warned = True
            message = "Skipping boxes with NaN, infinity or no area. Boxes must be x1 y1 x2 y2."
            warnings.warn(message, SkippedBoxWarning, stacklevel=4)
        return (in_range.all(1) & is_strong).nonzero()[0]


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
    if isinstance(values, np.ndarray) and values.dtype.kind == "i" and values.shape == (count,):
        return values.astype(int)
    labels = per_detection(values, count, "labels")
    if np.count_nonzero(labels != np.floor(labels)) or np.count_nonzero(np.isinf(labels)):
        raise InputError("labels, or a sixth column, must be whole numbers or names.")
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


def as_camera_motion(given: Any) -> np.ndarray:
    matrix = as_array(given, "camera_motion")
    if matrix.shape != (2, 3) or not np.isfinite(matrix).all() or not 0.01 < np.linalg.det(matrix[:, :2]) < 100:
        raise InputError("camera_motion must be a (2, 3) affine matrix of finite numbers, near the identity.")
    return matrix
