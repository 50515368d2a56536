"""Boxes as (..., 4) arrays of x1 y1 x2 y2. Leading axes broadcast."""

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.limits import MAX_CANDIDATE_PAIRS
from mmdiffusiontrack.structures import Detections

ALL_PAIRS_UP_TO = 10_000  # below this, testing every pair is quicker than sorting


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    return sides[..., 0] * sides[..., 1]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = intersections(a, b)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-12)


def pairwise_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(N, M) from (N, 4) and (M, 4)."""
    return iou(a[:, None], b[None])


def overlapping(a: np.ndarray, b: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `a` (N, 4+) and `b` (M, 4+) of the pairs whose IoU is above `least`, which is a half or more."""
    centres = (b[:, :2] + b[:, 2:4]) / 2
    rows, columns = points_between(a[:, [2, 3, 0, 1]] * [1, 1, -1, -1], np.hstack([centres, -centres]))
    is_close = iou(a[rows, :4], b[columns, :4]) > least
    return rows[is_close], columns[is_close]


def cover_of(found: Detections) -> np.ndarray:
    """`hidden_shares` (N,), worked out once."""
    if found.cover is None:
        found.cover = hidden_shares(found.rows)
    return found.cover


def hidden_shares(rows: np.ndarray) -> np.ndarray:
    """The share of each scored box (N, 5) that others hide: those that stand lower, and are not far weaker."""
    shares = np.empty(len(rows))
    for part in (slice(start, start + 200) for start in range(0, len(rows), 200)):
        own = rows[part, None]
        hides = (rows[:, 3] > own[..., 3]) & (rows[:, 4] > 0.4 * own[..., 4])
        shares[part] = (intersections(own[..., :4], rows[:, :4]) * hides).sum(1) / areas(rows[part])
    return shares


def to_corners(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def warp_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The upright boxes around `boxes` (N, 4) after the affine map `matrix` (2, 3)."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    return to_corners(centres, (boxes[:, 2:] - boxes[:, :2]) @ np.abs(matrix[:, :2]).T)


def points_between(bounds: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices (i, j) of each of `points` (M, 2 D) that is below `bounds` (N, 2 D) in every column.

    The last D columns are the negated first D axes, which makes their bounds the lower ones.
    Large inputs are swept along the first axis, so that far pairs are never formed.
    """
    if len(bounds) * len(points) <= ALL_PAIRS_UP_TO:
        # With the short axis first, numpy's inner loops run over the long ones.
        return np.logical_and.reduce(points.T.copy()[:, None] < bounds.T[..., None]).nonzero()  # type: ignore[no-any-return]
    order, axes = points[:, 0].argsort(), points.shape[1] // 2
    swept = points[order].T.copy()
    starts = np.searchsorted(swept[0], -bounds[:, axes], "right")
    counts = np.maximum(np.searchsorted(swept[0], bounds[:, 0]) - starts, 0)
    found, total = [], 0
    for block in np.array_split(np.arange(len(bounds)), counts.sum() // MAX_CANDIDATE_PAIRS + 1):
        rows = np.repeat(block, counts[block])
        columns = np.arange(len(rows)) + np.repeat(
            starts[block] - (counts[block].cumsum() - counts[block]), counts[block]
        )
        for axis in range(1, axes):
            values = swept[axis][columns]
            near = np.flatnonzero((values < bounds[:, axis][rows]) & (-values < bounds[:, axes + axis][rows]))
            rows, columns = rows[near], columns[near]
        found.append((rows, order[columns]))
        if (total := total + len(rows)) > MAX_CANDIDATE_PAIRS:
            raise InputError(
                f"More than {MAX_CANDIDATE_PAIRS:,} pairs of boxes lie close together in one frame. "
                "Apply non-maximum suppression to the detections."
            )
    rows, columns = map(np.concatenate, zip(*found, strict=True))
    return rows, columns
