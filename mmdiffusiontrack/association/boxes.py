"""Boxes as (..., 4) arrays of x1 y1 x2 y2. Leading axes broadcast."""

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.limits import MAX_CANDIDATE_PAIRS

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


def to_corners(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def warp_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The upright boxes around `boxes` (N, 4) after the affine map `matrix` (2, 3)."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    return to_corners(centres, (boxes[:, 2:] - boxes[:, :2]) @ np.abs(matrix[:, :2]).T)


def points_within(centres: np.ndarray, reaches: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices (i, j) of each of `points` (M, D) that is within `reaches` (N, D) of `centres` (N, D) on every axis.

    Large inputs are swept along the first axis, so that far pairs are never formed.
    """
    if len(centres) * len(points) <= ALL_PAIRS_UP_TO:
        # With the short axis first, numpy's inner loops run over the long ones.
        near = np.abs(np.ascontiguousarray(points.T)[:, None] - centres.T[..., None]) < reaches.T[..., None]
        return divmod(np.logical_and.reduce(near).ravel().nonzero()[0], len(points) or 1)
    order = points[:, 0].argsort()
    swept = points[order].T
    starts = np.searchsorted(swept[0], centres[:, 0] - reaches[:, 0], "right")
    counts = np.maximum(np.searchsorted(swept[0], centres[:, 0] + reaches[:, 0]) - starts, 0)
    found, total = [], 0
    for block in np.array_split(np.arange(len(centres)), counts.sum() // MAX_CANDIDATE_PAIRS + 1):
        rows = np.repeat(block, counts[block])
        columns = np.arange(len(rows)) + np.repeat(
            starts[block] - (counts[block].cumsum() - counts[block]), counts[block]
        )
        for axis in range(1, centres.shape[1]):
            near = np.flatnonzero(np.abs(swept[axis][columns] - centres[:, axis][rows]) < reaches[:, axis][rows])
            rows, columns = rows[near], columns[near]
        found.append((rows, order[columns]))
        if (total := total + len(rows)) > MAX_CANDIDATE_PAIRS:
            raise InputError(
                f"More than {MAX_CANDIDATE_PAIRS:,} pairs of boxes lie close together in one frame. "
                "Apply non-maximum suppression to the detections."
            )
    rows, columns = map(np.concatenate, zip(*found, strict=True))
    return rows, columns
