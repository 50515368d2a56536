"""Tracking with and without distances, for the benchmarks that ask what those add."""

import numpy as np

from mmdiffusiontrack import Tracker
from mmdiffusiontrack.datasets.association.simulated_cues import guess_missing_distances
from mmdiffusiontrack.io.mot import Boxes

TRACKERS = ("sort-trackflow", "bytetrack-trackflow", "ocsort-trackflow", "trackflow")
TRUE_SPREAD, GUESSED_SPREAD = 0.02, 0.15


def true_ranges(found: Boxes) -> np.ndarray:
    """Distances and deviations (2, N) as from a sensor. A false box gets its class's distance at its height."""
    distances = guess_missing_distances(found)
    return np.stack([distances, distances * np.where(np.isnan(found.distances), GUESSED_SPREAD, TRUE_SPREAD)])


def track_with(tracker: Tracker, found: Boxes, fps: float, ranges: np.ndarray | None) -> Boxes:
    """`ranges` (2, N) are the detections' distances and deviations."""
    tracker.reset()
    tracker.fps, rows, results = fps, np.column_stack([found.bboxes, found.scores]), []
    for index, part in enumerate(found.slices(np.arange(found.last_frame) + 1)):
        distances, deviations = (None, None) if ranges is None else ranges[:, part]
        tracks = tracker.update(rows[part], found.classes[part], distances, time=index / fps, deviations=deviations)
        results.append(Boxes.of(np.full(len(tracks), index + 1), tracks.ids, tracks.bboxes, classes=tracks.labels))
    return Boxes.join(results)
