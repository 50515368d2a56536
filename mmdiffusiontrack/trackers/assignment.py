"""The one assignment step."""

import lap
import numpy as np

from mmdiffusiontrack.trackers.boxes import pairwise_iou

WHOLE_UP_TO = 32  # rows or columns: so small a problem is solved sooner than it is cut down
DENSE_UP_TO = 300  # rows plus columns


def assign(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Choose among candidate pairs, each row and column at most once, for the largest total gain.

    All three are (P,). Returns the ascending indices of the chosen pairs; none has a gain of 0 or less.
    """
    chosen = (gains > 0).nonzero()[0]
    rows, columns = rows[chosen], columns[chosen]
    distinct_rows, distinct_columns = set(rows.tolist()), set(columns.tolist())
    if len(distinct_rows) == len(chosen) == len(distinct_columns):
        return chosen
    if (side := max(distinct_rows | distinct_columns) + 1) <= WHOLE_UP_TO:
        return chosen[_solve_densely(rows, columns, gains[chosen], side)]
    settled = np.bincount(rows)[rows] + np.bincount(columns)[columns] == 2
    contested = (~settled).nonzero()[0]
    settled[contested] = _solve(_renumber(rows[contested]), _renumber(columns[contested]), gains[chosen[contested]])
    return chosen[settled]


def assign_by_iou(
    boxes: np.ndarray, labels: np.ndarray, others: np.ndarray, other_labels: np.ndarray, min_iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `boxes` (N, 4) and `others` (M, 4) of the best matches within a class."""
    gains = (pairwise_iou(boxes, others) - min_iou) * (labels[:, None] == other_labels)
    rows, columns = (gains > 0).nonzero()
    chosen = assign(rows, columns, gains[rows, columns])
    return rows[chosen], columns[chosen]


def _renumber(indices: np.ndarray) -> np.ndarray:
    return (np.bincount(indices) > 0).cumsum()[indices] - 1


def _solve_densely(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, side: int) -> np.ndarray:
    costs = np.zeros((side, side))
    costs[rows, columns] = -gains
    return lap.lapjv(costs, return_cost=False)[0][rows] == columns


def _solve(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Which pairs the optimal assignment holds, as a mask."""
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    if height + width <= DENSE_UP_TO:
        return _solve_densely(rows, columns, gains, max(height, width))
    # A sparse square problem: each row and column has a stand-in to take, and those of a chosen pair take each other.
    every_row, every_column, top = np.arange(height), np.arange(width), gains.max()
    sources = np.concatenate([rows, every_row, height + every_column, height + columns])
    targets = np.concatenate([columns, width + every_row, every_column, width + rows])
    costs, order = np.append(top - gains, np.full(len(sources) - len(rows), top)), np.lexsort((targets, sources))
    starts = np.searchsorted(sources[order], np.arange(height + width + 1))
    return (
        lap.lapmod(height + width, costs[order].astype(float), starts, targets[order], return_cost=False)[0][rows]
        == columns
    )
