"""What a detector that works from tracks needs around any linker: their predicted boxes, also while hidden."""

from dataclasses import dataclass

import numpy as np

from mmdiffusiontrack.io.options import Ranged, ranged
from mmdiffusiontrack.structures import Frame, Tracks
from mmdiffusiontrack.trackers import kalman
from mmdiffusiontrack.trackers.boxes import areas, intersections
from mmdiffusiontrack.trackers.track_table import TrackTable

SLACK = 1e-6  # seconds, so that the rounding of a clock decides nothing


@dataclass(frozen=True)
class CoastingSettings(Ranged):
    prior_seconds: float = ranged(0.5, 0, 60)  # how long a lost track is still looked for
    coast_seconds: float = ranged(0.5, 0, 60)  # how long a track that others hide is still reported
    coast_cover: float = ranged(0.6, 0, 1)  # the share of it that they must hide
    smoothing: float = ranged(0.5, 0, 1)  # weight of the Kalman estimate in a reported box


class Coaster:
    """Keeps a Kalman filter on each reported track."""

    def __init__(self, settings: CoastingSettings) -> None:
        self.settings = settings
        self.reset()

    def reset(self) -> None:
        self.table = TrackTable(filters=np.empty((0, 5, 4)), scores=np.empty(0))

    def priors(self, frame: Frame) -> np.ndarray:
        """(T, 2, 4) each recent track's box in the last frame, and its predicted box in this one."""
        table, clock = self.table, frame.clock
        last = table.filters[clock.time - table.seen <= max(self.settings.prior_seconds, clock.elapsed) + SLACK]
        return np.stack([kalman.boxes_of(last), kalman.boxes_of(kalman.predict(last, clock.elapsed / clock.period))], 1)

    def follow(self, frame: Frame, seen: Tracks) -> Tracks:
        """The `seen` tracks with smoothed boxes, and those that they have only just hidden."""
        settings, table, clock = self.settings, self.table, frame.clock
        table.expire(clock.time, max(settings.prior_seconds, settings.coast_seconds, clock.elapsed), 0)
        rows, columns = (table.ids[:, None] == seen.ids).nonzero()
        table.seen[rows], table.scores[rows], table.labels[rows] = (
            clock.time,
            seen.scores[columns],
            seen.labels[columns],
        )
        table.filters[table.seen < clock.time, kalman.VELOCITY, 2:] = 0  # a lost box keeps its shape
        table.filters[:] = kalman.predict(table.filters, clock.elapsed / clock.period)
        table.filters[rows] = kalman.correct(table.filters[rows], seen.bboxes[columns])
        new = np.delete(np.arange(len(seen)), columns)
        facts = {"ids": seen.ids[new], "scores": seen.scores[new], "filters": kalman.start(seen.bboxes[new])}
        rows, columns = np.append(rows, table.start(clock.time, seen.labels[new], **facts)), np.append(columns, new)

        boxes, indices = kalman.boxes_of(table.filters), np.full(len(table), -1)
        boxes[rows] += (1 - settings.smoothing) * (seen.bboxes[columns] - boxes[rows])
        indices[rows] = seen.detection_indices[columns]
        cover = intersections(boxes[:, None], seen.bboxes).sum(1) / areas(boxes)
        is_hidden = (clock.time - table.seen <= settings.coast_seconds + SLACK) & (cover >= settings.coast_cover)
        shown, scores = is_hidden | (indices >= 0), table.scores * np.where(indices < 0, 0.5, 1)
        return Tracks(table.ids[shown], boxes[shown], scores[shown], table.labels[shown], indices[shown])
