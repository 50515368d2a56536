"""The pairs of boxes that touch, and the best choice among pairs. Neither forms a matrix of all pairs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.limits import MAX_OVERLAPS, OVERLAPS_PER_LABEL
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.boxes import iou

PAIRS_AT_ONCE = 100_000  # few enough to stay in the cache
SOLVED_AT_ONCE = 60  # pairs of independent problems that share one call of the solver
TIE_BREAK = 1e-12


class Overlaps(NamedTuple):
    """P pairs of boxes that share a frame and some area, in order of `rows`."""

    rows: np.ndarray  # (P,) into the first boxes
    columns: np.ndarray  # (P,) into the second
    ious: np.ndarray  # (P,)

    def where(self, kept: np.ndarray | slice) -> "Overlaps":
        return Overlaps(*(values[kept] for values in self))

    def by_frames(self, frames: np.ndarray) -> Iterator["Overlaps"]:
        """In parts of whole frames. `frames` are those of the first boxes."""
        first_rows = np.searchsorted(frames, frames[self.rows[::PAIRS_AT_ONCE]]).astype(self.rows.dtype)
        bounds = np.unique(np.append(np.searchsorted(self.rows, first_rows), len(self.rows)))
        return (self.where(slice(*part)) for part in pairwise(bounds))


def find_overlaps(a: Boxes, b: Boxes, min_iou: float = 0) -> Overlaps:
    """Those with an IoU above 0 and of at least `min_iou`, by a sweep from left to right."""
    parts, total = [Overlaps(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))], 0
    if len(a) and len(b):
        order, starts, counts = _swept(a, b)
        ends, (tops, bottoms) = counts.cumsum(), b.bboxes[order, 1::2].T.copy()
        cuts = np.searchsorted(ends, np.arange(0, ends[-1], PAIRS_AT_ONCE), "right")
        for part in (slice(*bounds) for bounds in pairwise(np.unique(np.append(cuts, len(a))))):
            sizes = counts[part]
            places = np.arange(sizes.sum()) + np.repeat(starts[part] - (sizes.cumsum() - sizes), sizes)
            top, bottom = (np.repeat(a.bboxes[part, side], sizes) for side in (1, 3))
            meet = np.flatnonzero((top < bottoms[places]) & (tops[places] < bottom))
            rows, columns = np.repeat(np.arange(part.start, part.stop), sizes)[meet], order[places[meet]]
            ious = iou(a.bboxes.take(rows, 0), b.bboxes.take(columns, 0))
            found = Overlaps(rows.astype(np.int32), columns.astype(np.int32), ious)
            parts.append(found.where((ious > 0) & (ious >= min_iou)))
            total += len(parts[-1].rows)
            if total > (limit := max(MAX_OVERLAPS, OVERLAPS_PER_LABEL * len(a))):
                raise InputError(
                    f"More than {limit:,} pairs of a label and a result overlap in one sequence. Score it in parts."
                )
    return Overlaps(*map(np.concatenate, zip(*parts, strict=True)))


def _swept(a: Boxes, b: Boxes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order of `b`, and for each of `a` the start and the length of the run in it that may touch that box."""
    span = 1 + 2 * max(np.abs(boxes.bboxes[:, ::2]).max() for boxes in (a, b))
    own, others = (boxes.bboxes[:, ::2] + span * boxes.frames[:, None] for boxes in (a, b))  # the frames side by side
    order = others[:, 0].argsort(kind="stable")
    starts = np.searchsorted(np.maximum.accumulate(others[order, 1]), own[:, 0])
    return order, starts, np.maximum(np.searchsorted(others[order, 0], own[:, 1], "right") - starts, 0)


def best_pairs(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Which pairs give the largest total gain, with each row and column at most once.

    All are (P,), and so is the mask. Gains are positive. `groups` ascend, and share no row or column.
    """
    chosen, left = np.zeros(len(rows), bool), np.arange(len(rows))
    while len(left):
        # A pair that gains more than its row's and its column's next best together is in every best choice.
        sides = [side[left] - side[left].min() for side in (rows, columns)]
        is_sure = gains[left] > _best_rival(sides[0], gains[left]) + _best_rival(sides[1], gains[left])
        chosen[left[is_sure]] = True
        is_taken = np.isin(sides[0], sides[0][is_sure]) | np.isin(sides[1], sides[1][is_sure])
        left = left[~is_taken]
        if is_taken.mean() < 0.1:
            break
    cuts = np.searchsorted(groups[left], groups[left[::SOLVED_AT_ONCE]])
    for start, end in pairwise(np.unique(np.append(cuts, len(left)))):
        part = left[start:end]
        chosen[part[solve(rows[part], columns[part], gains[part])]] = True
    return chosen


def solve(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The indices of the best pairs of one small problem. Of equal boxes the first is chosen, as by TrackEval."""
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (rows, columns))
    return assign(rows, columns, gains * (1 - TIE_BREAK * (rows + columns)))


def _best_rival(keys: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """For each pair, the largest gain of another with its key; 0 if there is none."""
    best, second = np.zeros((2, keys.max() + 1))
    np.maximum.at(best, keys, gains)
    is_best = gains == best[keys]
    is_best &= np.bincount(keys, is_best)[keys] == 1
    np.maximum.at(second, keys, gains * ~is_best)
    return np.where(is_best, second[keys], best[keys])
