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
    from scipy.sparse import csr_matrix  # slow to import, and only crowds need it
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    spare = np.arange(height)  # a column of its own lets each row stay unmatched
    weights = np.concatenate([1.0 + gains, np.ones(height)])
    graph = csr_matrix((weights, (np.concatenate([rows, spare]), np.concatenate([columns, width + spare]))))
    return min_weight_full_bipartite_matching(graph, maximize=True)[1][rows] == columns
