"""Our own tracker: links, births and ends are decided by TrackFlow's probabilities."""

from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.association.assignment import assign
from mmdiffusiontrack.association.boxes import iou, points_between
from mmdiffusiontrack.association.camera import CameraFollower
from mmdiffusiontrack.association.clock import Clock
from mmdiffusiontrack.association.flow_layout import BOX, CORNERS, PRESENT, REAL
from mmdiffusiontrack.association.flow_memory import FlowMemory, Links, Observed
from mmdiffusiontrack.association.flow_settings import (
    RETURN_SECONDS,
    SPARE_TRACKS,
    FlowSettings,
    Thresholds,
    are_returns,
)
from mmdiffusiontrack.association.scene_clusters import SceneClusters
from mmdiffusiontrack.association.track_table import UNCONFIRMED, Tracks
from mmdiffusiontrack.association.tracker import Tracker
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import DetectionChecker, as_array, as_labels

COPY_IOU, COPY_SCORE = 0.6, 0.75  # a box that overlaps another this much, with less of its score, starts no id


class FlowTracker(Tracker):
    """Online tracking on detections. Each reported row is one of them, with its box corrected.

    Args:
        weights: A shipped name or a `.onnx` file.
        fps: Frames per second, for calls that give no `time`.
        match_across_classes: Whether a track may take a detection of another class.
        settings: Any of `FlowSettings`. They replace those in the weights' file, which replace the defaults.
    """

    def __init__(
        self,
        weights: str | Path | bytes = "trackflow",
        fps: float = 30,
        match_across_classes: bool = False,
        **settings: Any,
    ) -> None:
        if unknown := settings.keys() - (names := FlowSettings.names()):
            raise InputError(f"TrackFlow has no setting {', '.join(unknown)}, only {', '.join(names)}.")
        self.memory = FlowMemory(weights)
        description = self.memory.graph.description
        self.settings = FlowSettings(**description["settings"] | settings)
        self.least = Thresholds.of(self.settings)
        self.match_across_classes = match_across_classes
        self.camera = CameraFollower(self.settings.camera_motion == "frames")
        self.scene_clusters = None
        if clusters := description.get("scene_clusters"):
            self.scene_clusters = SceneClusters(clusters["encoder"], np.array(clusters["centroids"]))
        self.needs_frames = self.camera.watches_frames or self.scene_clusters is not None
        super().__init__(fps)

    def reset(self) -> None:
        super().reset()
        self.memory.reset()
        self.camera.reset()
        self._check = DetectionChecker()
        self._has_classes = False
        self._crowd = 0  # the most boxes reported at once, lately

    def _track(
        self, clock: Clock, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks:
        memory, settings = self.memory, self.settings
        detections, kept = self._check(detections, settings.min_score)
        within_class = (self._has_classes or labels is not None) and not self.match_across_classes
        observed = memory.observe(clock, detections, as_labels(labels, len(detections)), cues, kept)
        motion, view = self.camera.motion(camera_motion, frame, observed.rows)
        if self.scene_clusters is not None and frame is not None:
            memory.cluster = self.scene_clusters.cluster_of(frame)
        rows, columns = memory.candidates(observed, within_class, motion, settings.patience(clock.period))
        self._has_classes, self.camera.last_view = within_class, view  # nothing can be refused any more

        ids, boxes, shown = kept, detections[:0, :4], kept
        if len(kept):
            memory.is_compensated = motion is not None or settings.camera_motion is None
            links = memory.score(observed, rows, columns, self._image_size(frame))
            ids, boxes, shown = self._associate(observed, links)
        indices = kept[shown]
        found = detections.take(indices, 0)
        distances = as_array(cues["distance"], "distances")[indices] if "distance" in cues else None
        boxes = boxes.dot(CORNERS) if settings.correct_boxes else found[:, :4]
        return Tracks(ids, boxes, found[:, 4], observed.labels[shown], indices, distances=distances)

    def explain_silence(self, top_score: float) -> str:
        if top_score < self.settings.min_score:
            return (
                f"The detections score {top_score:.2g} at most. To track them, use --set min_score={top_score / 4:.1g}."
            )
        return (
            f"The detections, which score {top_score:.2g} at most, look like clutter. "
            "To track them all the same, use --set confirm_probability=0.05."
        )

    def _associate(self, observed: Observed, links: Links) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Take links, and start and end tracks. Returns the ids, boxes and columns of the detections to report."""
        memory, table, least = self.memory, self.memory.table, self.least
        time, before = observed.clock.time, len(table.ids)
        if memory.longest_absence > RETURN_SECONDS:
            gains = links.logits - least.of_links(are_returns(time - table.seen, observed.clock.period))[links.rows]
        else:
            gains = links.logits - least.link
        rows, columns = memory.advance(observed, links, assign(links.rows, links.columns, gains))

        owners = np.empty(len(observed.rows), int)
        owners.fill(-1)
        owners[columns] = rows
        if len(rows) < len(owners):
            born = (owners < 0).nonzero()[0]
            owners[born] = memory.start(observed, links, born)
        reals = table.states[:, REAL][owners]
        if min(reals.tolist()) > max(least.birth, least.confirm):
            shown = np.arange(len(owners))
        else:
            is_shown = reals > least.birth
            is_shown[columns] = (reals[columns] > least.confirm) | (
                observed.rows[:, 4][columns] >= self.settings.sure_score
            )
            shown = is_shown.nonzero()[0]
        owners = owners[shown]
        if np.count_nonzero(ids := table.ids[owners]) < len(ids):
            is_kept = ids != UNCONFIRMED
            is_kept[~is_kept] = ~_are_copies(observed, shown[~is_kept])
            shown, owners = shown[is_kept], owners[is_kept]
            table.confirm(owners)
            ids = table.ids[owners]
        boxes, self._crowd = table.states[:, BOX].take(owners, 0), max(len(ids), self._crowd - 1)
        if len(rows) < before:
            presence, is_seen, least_presence = table.states[:, PRESENT], table.seen == time, least.present
            if (excess := before - len(rows) - max(len(observed.rows), self._crowd) - SPARE_TRACKS) > 0:
                least_presence = max(least_presence, np.partition(presence[~is_seen], excess - 1)[excess - 1])
            table.keep((presence > least_presence) | is_seen)
        return ids, boxes, shown


def _are_copies(observed: Observed, columns: np.ndarray) -> np.ndarray:
    """Which of the detections `columns` repeat a stronger one. The network sees that only through their tracks."""
    found, are_copies = observed.rows, np.zeros(len(columns), bool)
    centres = (found[:, :2] + found[:, 2:4]) / 2
    rows, others = points_between(found[columns][:, [2, 3, 0, 1]] * [1, 1, -1, -1], np.hstack([centres, -centres]))
    own = columns[rows]
    is_weaker = (found[own, 4] < COPY_SCORE * found[others, 4]) & (observed.labels[own] == observed.labels[others])
    are_copies[rows[is_weaker & (iou(found[own, :4], found[others, :4]) > COPY_IOU)]] = True
    return are_copies
