"""Which object each track follows in training, and so which links are right.

The table's `ids` are objects' ids. `votes` is that object's lead over others, `hits` counts the track's boxes,
`usurped` those of its object that other tracks have taken since, and `stays` the frames that the object has left.
"""

import numpy as np

from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.boxes import iou
from mmdiffusiontrack.trackers.track_table import TrackTable

NOBODY = -1
LOYALTY_SECONDS, MAX_VOTES = 0.3, 8  # a track that takes others' boxes for this long follows them
SUCCESSION_SECONDS = 0.25  # a track whose object another has had for this long follows nobody
CLUTTER_IOU = 0.3


def right_links(
    table: TrackTable, owners: np.ndarray, boxes: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Masks (P,) of the links that keep an object's id, and of those that continue a track of clutter.

    Of several tracks on one object, the one with the most boxes is right.
    """
    is_right, is_clutter = np.zeros((2, len(rows)), bool)
    matches = np.flatnonzero((table.ids[rows] == owners[columns]) & (owners[columns] != NOBODY))
    matches = matches[np.argsort(-table.hits[rows[matches]], kind="stable")]
    is_right[matches[np.unique(columns[matches], return_index=True)[1]]] = True
    # What is left is joined by overlap, so that steady clutter gets a history by which to know it.
    is_taken = np.bincount(columns[is_right], minlength=len(owners)) > 0
    free = np.flatnonzero((table.ids[rows] == NOBODY) & ~is_taken[columns])
    gains = iou(table.boxes[rows[free]], boxes[columns[free]]) - CLUTTER_IOU
    is_clutter[free[assign(rows[free], columns[free], gains)]] = True
    return is_right, is_clutter


def vote(table: TrackTable, rows: np.ndarray, owners: np.ndarray, stays: np.ndarray, periods: np.ndarray) -> None:
    """The tracks `rows` have taken boxes of `owners`. `periods` (N,) are the seconds between each track's frames."""
    agrees, is_real = table.ids[rows] == owners, owners != NOBODY
    most = np.clip(np.round(LOYALTY_SECONDS / periods[rows]), 1, MAX_VOTES)
    votes = np.minimum(table.votes[rows] + np.where(agrees, 1, -1 * is_real), most)
    changes = is_real & ((votes <= 0) | (table.ids[rows] == NOBODY))
    table.ids[rows[changes]], table.hits[rows[changes]] = owners[changes], 0
    table.votes[rows] = np.where(changes, 1, votes)
    table.hits[rows] += 1

    holds = is_real & (table.ids[rows] == owners)
    table.stays[:] -= 1
    table.stays[rows[holds]] = stays[holds]
    table.usurped[:] += np.isin(table.ids, owners[holds])
    table.usurped[rows[holds]] = 0
    table.ids[table.usurped > np.maximum(SUCCESSION_SECONDS / periods, 1)] = NOBODY
