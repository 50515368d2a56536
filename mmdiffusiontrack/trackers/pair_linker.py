"""DiffusionTrack's Algorithm 1: from paired boxes and detections to tracks."""

from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.structures import Tracks
from mmdiffusiontrack.trackers import kalman
from mmdiffusiontrack.trackers.assignment import assign_by_iou
from mmdiffusiontrack.trackers.boxes import pairwise_iou
from mmdiffusiontrack.trackers.track_table import UNCONFIRMED, TrackTable


class Found(NamedTuple):
    """What one pass of the head found."""

    boxes: np.ndarray  # (N, 4), or (N, 2, 4) for pairs: the previous frame's box, then this frame's
    scores: np.ndarray  # (N,)
    labels: np.ndarray  # (N,)


class PairLinker:
    """Pairs continue the active tracks; detections recover lost ones, by Kalman prediction, and start the rest.

    Args:
        match_iou_thr: Least IoU of a track with a pair's earlier box, or with a detection that recovers it.
        merge_iou_thr: Least IoU for a detection to be the same object as a continued track.
        duplicate_iou_thr: An active and a lost track that overlap more, and move alike, are one object.
        start_score_thr: Least score of a detection that starts a track.
        min_hits: Frames in a row before a new track is reported.
        max_lost_seconds: How long a lost track can be recovered.
    """

    def __init__(
        self,
        match_iou_thr: float = 0.1,
        merge_iou_thr: float = 0.5,
        duplicate_iou_thr: float = 0.85,
        start_score_thr: float = 0.0,
        min_hits: int = 1,
        max_lost_seconds: float = 1.0,
    ) -> None:
        self.match_iou_thr, self.merge_iou_thr, self.duplicate_iou_thr = match_iou_thr, merge_iou_thr, duplicate_iou_thr
        self.start_score_thr, self.min_hits, self.max_lost_seconds = start_score_thr, min_hits, max_lost_seconds
        self.reset()

    def reset(self) -> None:
        self.table = TrackTable(
            boxes=np.empty((0, 4)), scores=np.empty(0), hits=np.empty(0, int), filters=np.empty((0, 5, 4))
        )
        self.time: float | None = None
        self.motion = 0.4  # mean change of the continued boxes over the last frame, as a share of their size

    @property
    def active_boxes(self) -> np.ndarray:
        """(T, 4) boxes of the tracks seen in the last frame."""
        return self.table.boxes[self.table.seen == self.time]

    def update(self, pairs: Found, detections: Found, time: float, fps: float) -> Tracks:
        """Advance to the frame at `time`, in seconds."""
        table, is_first = self.table, self.time is None
        elapsed = 0.0 if self.time is None else time - self.time
        table.expire(time, max(self.max_lost_seconds, 1 / fps), elapsed)
        was_active = table.seen == self.time
        table.filters[~was_active, kalman.VELOCITY, 3] = 0  # a lost box must not shrink away
        table.filters[:] = kalman.predict(table.filters, elapsed * fps)

        unused = self._continue(np.flatnonzero(was_active), pairs, detections, time)
        new = self._recover(Found(*(column[unused] for column in detections)), time)
        boxes, scores, labels = (column[new.scores >= self.start_score_thr] for column in new)
        table.start(time, labels, boxes=boxes, scores=scores, filters=kalman.start(boxes))
        table.hits[table.seen == time] += 1
        self._drop_duplicates(time)
        table.confirm(np.flatnonzero((table.seen == time) & ((table.hits >= self.min_hits) | is_first)))

        self.time = time
        shown = (table.seen == time) & (table.ids != UNCONFIRMED)
        return Tracks(
            table.ids[shown], table.boxes[shown], table.scores[shown], table.labels[shown], np.full(shown.sum(), -1)
        )

    def _continue(self, active: np.ndarray, pairs: Found, detections: Found, time: float) -> np.ndarray:
        """Move tracks along their pairs. Returns the indices of the detections that are other objects."""
        table = self.table
        rows, chosen = assign_by_iou(
            table.boxes[active], table.labels[active], pairs.boxes[:, 0], pairs.labels, self.match_iou_thr
        )
        rows, boxes = active[rows], pairs.boxes[chosen, 1]
        merged, used = assign_by_iou(boxes, table.labels[rows], detections.boxes, detections.labels, self.merge_iou_thr)
        boxes[merged] = detections.boxes[used]
        if len(rows):
            sizes = np.tile(table.boxes[rows, 2:] - table.boxes[rows, :2], 2)
            self.motion = float((np.abs(boxes - table.boxes[rows]) / sizes).mean())
        self._observe(rows, boxes, pairs.scores[chosen], time)
        return np.delete(np.arange(len(detections.boxes)), used)

    def _recover(self, detections: Found, time: float) -> Found:
        """Match every track without a pair, those lost just now included. Returns the detections left."""
        table = self.table
        lost = np.flatnonzero(table.seen < time)
        predicted = kalman.boxes_of(table.filters[lost])
        rows, used = assign_by_iou(
            predicted, table.labels[lost], detections.boxes, detections.labels, self.match_iou_thr
        )
        self._observe(lost[rows], detections.boxes[used], detections.scores[used], time)
        return Found(*(np.delete(column, used, 0) for column in detections))

    def _observe(self, rows: np.ndarray, boxes: np.ndarray, scores: np.ndarray, time: float) -> None:
        table = self.table
        table.boxes[rows], table.scores[rows], table.seen[rows] = boxes, scores, time
        table.filters[rows] = kalman.correct(table.filters[rows], boxes)

    def _drop_duplicates(self, time: float) -> None:
        """Of an active and a lost track that are one object, keep the one seen more often."""
        table = self.table
        active, lost = np.flatnonzero(table.seen == time), np.flatnonzero(table.seen < time)
        boxes, velocities = kalman.boxes_of(table.filters), table.filters[:, kalman.VELOCITY, :2]
        same = pairwise_iou(boxes[active], boxes[lost]) > self.duplicate_iou_thr
        same &= (velocities[active] @ velocities[lost].T >= 0) & (table.labels[active, None] == table.labels[lost])
        rows, columns = same.nonzero()
        active, lost = active[rows], lost[columns]
        kept = np.ones(len(table), bool)
        kept[np.where(table.hits[active] > table.hits[lost], lost, active)] = False
        table.keep(kept)
