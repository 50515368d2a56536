"""What distances with deviations add to the log odds of a link. Each track filters the log of its distance."""

import numpy as np

from mmdiffusiontrack.trackers import kalman
from mmdiffusiontrack.trackers.kalman import VALUE, VALUE_VARIANCE

WIDTH = 5  # of a track's state, which is NaN until it has had a distance
# Fitted to the links of KITTI's training drives, on top of the network's log odds. The boxes have told it much the
# same, so a distance counts only as far as it is surer than RIVALS.
JITTER = 0.75  # the share of a deviation that changes from frame to frame; the rest stays with the object
DRIFT, TURNING, FIRST_RATE = 0.05, 0.3, 0.3  # deviations of the log distance, and of its rate, after a second
RIVALS = 0.04  # how far, in log distance, the objects that a track could be confused with lie from it
OUTLIERS, WEIGHT = 0.4, 6.0


def as_ranges(distances: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """(M, 2) log distances and their variances from frame to frame, NaN where either is unknown."""
    is_known = (distances > 0) & (deviations >= 0) & np.isfinite(distances + deviations)
    distances = np.where(is_known, distances, np.nan)
    return np.column_stack([np.log(distances), (JITTER * deviations / distances) ** 2 + 1e-6])


def range_evidence(states: np.ndarray, gaps: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """(P,) for links from tracks with `states` (P, WIDTH), last seen `gaps` seconds ago, to `ranges` (P, 2)."""
    expected = kalman.moved(states, gaps, DRIFT**2, TURNING**2)
    own, squares = expected[:, VALUE_VARIANCE] + ranges[:, 1], (ranges[:, 0] - expected[:, VALUE]) ** 2
    other = own + RIVALS**2
    ratios = np.sqrt(other / own) * np.exp(squares * (1 / other - 1 / own) / 2)
    return np.nan_to_num(WEIGHT * np.log(OUTLIERS + (1 - OUTLIERS) * ratios))


def first_states(ranges: np.ndarray) -> np.ndarray:
    zeros = np.zeros(len(ranges))
    return np.column_stack([ranges[:, 0], zeros, ranges[:, 1], zeros + FIRST_RATE**2, zeros])


def next_states(states: np.ndarray, gaps: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Of tracks that take detections with these `ranges`."""
    expected = kalman.moved(states, gaps, DRIFT**2, TURNING**2)
    updated = np.where(np.isnan(ranges[:, :1]), expected, kalman.measured(expected, *ranges.T))
    return np.where(np.isnan(states[:, :1]), first_states(ranges), updated)
