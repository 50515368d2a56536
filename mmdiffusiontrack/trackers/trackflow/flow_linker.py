"""Our own tracker: links, births and ends are decided by TrackFlow's probabilities."""

from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.io.limits import MAX_CANDIDATE_PAIRS
from mmdiffusiontrack.structures import Detections, Frame, Tracks
from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.boxes import overlapping
from mmdiffusiontrack.trackers.linker import Linker
from mmdiffusiontrack.trackers.track_table import UNCONFIRMED
from mmdiffusiontrack.trackers.trackflow.layout import BOX, CORNERS, PRESENT, REAL
from mmdiffusiontrack.trackers.trackflow.memory import FlowMemory, Links, Observed
from mmdiffusiontrack.trackers.trackflow.scene_clusters import SceneClusters
from mmdiffusiontrack.trackers.trackflow.settings import (
    RETURN_SECONDS,
    SPARE_TRACKS,
    FlowSettings,
    Thresholds,
    are_returns,
)

COPY_IOU, COPY_SCORE = 0.6, 0.75  # a box that overlaps another this much, with less of its score, starts no id


class FlowLinker(Linker):
    """Each reported row is one of the detections, with its box corrected.

    Args:
        weights: A shipped name or a `.onnx` file.
        match_across_classes: Whether a track may take a detection of another class.
        settings: Any of `FlowSettings`. They replace those in the weights' file, which replace the defaults.
    """

    OPTIONS = (*FlowSettings.names(), "weights", "match_across_classes")

    def __init__(
        self, weights: str | Path | bytes = "trackflow", match_across_classes: bool = False, **settings: Any
    ) -> None:
        self.memory = FlowMemory(weights)
        description = self.memory.graph.description
        self.settings = FlowSettings(**description["settings"] | settings)
        self.least, self.min_score, self.cues = (
            Thresholds.of(self.settings),
            self.settings.min_score,
            self.memory.cue_names,
        )
        self.match_across_classes, self.scene_clusters = match_across_classes, None
        if clusters := description.get("scene_clusters"):
            self.scene_clusters = SceneClusters(clusters["encoder"], np.array(clusters["centroids"]))
            self.needs_images = True
        self.reset()

    def reset(self) -> None:
        self.memory.reset()
        self._has_classes = False
        self._crowd = 0  # the most boxes reported at once, lately

    def update(self, frame: Frame, found: Detections) -> Tracks:
        memory, settings, motion = self.memory, self.settings, frame.camera_motion
        within_class = (self._has_classes or found.is_labelled) and not self.match_across_classes
        observed = memory.observe(frame.clock, found)
        if self.scene_clusters is not None and frame.image is not None:
            memory.cluster = self.scene_clusters.cluster_of(frame.image)
        rows, columns = memory.candidates(observed, within_class, motion, settings.patience(frame.clock.period))
        self._has_classes = within_class  # nothing can be refused any more

        ids, boxes, shown = found.labels, found.rows[:, :4], found.labels
        if len(ids):
            memory.is_compensated = motion is not None or settings.camera_motion is None
            ids, boxes, shown = self._associate(observed, memory.score(observed, rows, columns, frame.size))
        own = found.rows.take(shown, 0)
        boxes = boxes.dot(CORNERS) if settings.correct_boxes else own[:, :4]
        return Tracks(ids, boxes, own[:, 4], found.labels[shown], shown)

    def explain_silence(self, top_score: float) -> str:
        if top_score < self.settings.min_score:
            return (
                f"The detections score {top_score:.2g} at most. To track them, use --set min_score={top_score / 4:.1g}."
            )
        return (
            f"The detections, which score {top_score:.2g} at most, look like clutter. "
            "To track them all the same, use --set confirm_probability=0.05."
        )

    def _link(self, observed: Observed, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """Take links, and start tracks. Returns each detection's row, and the columns of those that continue one."""
        memory, table, least, time = self.memory, self.memory.table, self.least, observed.clock.time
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
        return owners, columns

    def _associate(self, observed: Observed, links: Links) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Link, and end tracks. Returns the ids, boxes and columns of the detections to report."""
        table, least, time = self.memory.table, self.least, observed.clock.time
        before = len(table.ids)
        owners, columns = self._link(observed, links)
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
        if UNCONFIRMED in (ids := table.ids[owners]).tolist():
            is_kept = ids != UNCONFIRMED
            is_kept[~is_kept] = ~_are_copies(observed, shown[~is_kept])
            shown, owners = shown[is_kept], owners[is_kept]
            table.confirm(owners)
            ids = table.ids[owners]
        boxes, self._crowd = table.states.take(owners, 0)[:, BOX], max(len(ids), self._crowd - 1)
        if len(columns) < before:
            presence, is_seen, least_presence = table.states[:, PRESENT], table.seen == time, least.present
            if (excess := before - len(columns) - max(len(observed.rows), self._crowd) - SPARE_TRACKS) > 0:
                least_presence = max(least_presence, np.partition(presence[~is_seen], excess - 1)[excess - 1])
            table.keep((presence > least_presence) | is_seen)
        return ids, boxes, shown


def _are_copies(observed: Observed, columns: np.ndarray) -> np.ndarray:
    """Which of the detections `columns` repeat a stronger one. The network sees that only through their tracks."""
    found, are_copies = observed.rows, np.zeros(len(columns), bool)
    weak = np.flatnonzero(found[columns, 4] < COPY_SCORE * found[:, 4].max())
    block = MAX_CANDIDATE_PAIRS // len(found)  # so that no pile is refused, now that the frame is half done
    for part in (weak[start : start + block] for start in range(0, len(weak), block)):
        rows, others = overlapping(found[columns[part]], found, COPY_IOU)
        own = columns[part[rows]]
        is_weaker = (found[own, 4] < COPY_SCORE * found[others, 4]) & (observed.labels[own] == observed.labels[others])
        are_copies[part[rows[is_weaker]]] = True
    return are_copies
