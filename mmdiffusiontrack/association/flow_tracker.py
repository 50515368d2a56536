"""Our own tracker: links and births are decided by TrackFlow's probabilities."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.association.assignment import assign
from mmdiffusiontrack.association.camera import CameraFollower
from mmdiffusiontrack.association.flow_memory import CLUSTER, FlowMemory, Links, Observed
from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.association.tracker import Tracker
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import DetectionChecker, as_array, as_labels

# The weights' own file may replace any of these, and keywords replace both.
DEFAULT_SETTINGS: dict[str, Any] = {
    "min_score": 0.05,  # weaker detections are ignored
    "link_probability": 0.3,  # least probability of a link
    "confirm_probability": 0.5,  # of the link that confirms a new track
    "birth_probability": 0.6,  # of a new object, to report it at once
    "max_lost_seconds": 1.5,
    "camera_motion": None,  # "frames" or "boxes", to estimate it from those when `update` is given none
}
TRIAL_SCORE = 0.2  # a weaker detection can continue a track, but not begin one


def _log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


class FlowTracker(Tracker):
    """Online tracking on detections. Reported boxes are the detections' own.

    Args:
        weights: A shipped name or a `.onnx` file.
        fps: Frames per second, for calls that give no `time`.
        match_across_classes: Whether a track may take a detection of another class.
        settings: Any of DEFAULT_SETTINGS.
    """

    def __init__(
        self,
        weights: str | Path | bytes = "trackflow",
        fps: float = 30,
        match_across_classes: bool = False,
        **settings: Any,
    ) -> None:
        if unknown := settings.keys() - DEFAULT_SETTINGS.keys():
            raise InputError(f"TrackFlow has no setting {', '.join(unknown)}, only {', '.join(DEFAULT_SETTINGS)}.")
        self.memory = FlowMemory(weights)
        self.settings = DEFAULT_SETTINGS | self.memory.description["settings"] | settings
        for name, value in self.settings.items():
            is_probability = name.endswith("probability")
            is_valid = isinstance(value, int | float) and (0 < value < 1 if is_probability else value >= 0)
            if not is_valid and name != "camera_motion":
                raise InputError(
                    f"{name} must be a number {'between 0 and 1' if is_probability else 'of 0 or more'}, not {value!r}."
                )
        self.match_across_classes = match_across_classes
        self.camera = CameraFollower(self.settings["camera_motion"])
        self.scene_clusters: Any = None
        if clusters := self.memory.description.get("scene_clusters"):
            from mmdiffusiontrack.association.scene_clusters import SceneClusters

            self.scene_clusters = SceneClusters(clusters["encoder"], np.array(clusters["centroids"]))
        self.needs_frames = self.camera.source == "frames" or self.scene_clusters is not None
        super().__init__(fps)

    def reset(self) -> None:
        super().reset()
        self.memory.reset()
        self.camera.reset()
        self._check = DetectionChecker()
        self._has_classes = False

    def _track(
        self, time: float, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks:
        memory, settings = self.memory, self.settings
        detections, usable = self._check(detections)
        self._has_classes |= labels is not None
        labels = as_labels(labels, len(detections))
        kept = (usable & (detections[:, 4] >= settings["min_score"])).nonzero()[0]
        observed = memory.observe(time, detections, labels, cues, kept)
        motion = self.camera.motion(camera_motion, frame, observed, memory.table, self.time)

        # All input is now checked, so the state may change.
        elapsed = 0.0 if self.time is None else time - self.time
        memory.table.expire(time, max(settings["max_lost_seconds"], 2 / self.fps), min(elapsed, 1 + 2 / self.fps))
        if motion is not None:
            memory.follow_camera(motion, is_exact=camera_motion is not None or self.camera.source == "frames")
        if self.scene_clusters is not None and frame is not None:
            memory.scene[0, CLUSTER] = self.scene_clusters.cluster_of(frame)
        links = memory.candidates(observed, self._has_classes and not self.match_across_classes)
        ids = self._associate(observed, links)

        shown = ids.nonzero()[0]
        indices = kept[shown]
        found = detections.take(indices, 0)
        distances = as_array(cues["distance"], "distances")[indices] if "distance" in cues else None
        return Tracks(ids[shown], found[:, :4], found[:, 4], labels[indices], indices, distances=distances)

    def _associate(self, observed: Observed, links: Links) -> np.ndarray:
        """Take links and start tracks. Returns each detection's id (M,), or 0 where it is not reported."""
        memory, table, settings = self.memory, self.memory.table, self.settings
        # A link must also be likelier than its detection being a new object.
        thresholds = np.maximum(links.birth_logits, _log_odds(settings["link_probability"]))
        chosen = assign(links.rows, links.columns, links.logits - thresholds[links.columns])
        rows, columns = memory.take(observed, links, chosen)
        ids = np.zeros(len(observed.rows), int)
        ids[columns] = table.ids[rows]
        if np.count_nonzero(ids) == len(ids):
            return ids

        if np.count_nonzero(ids) < len(rows):
            memory.confirm(rows[links.logits[chosen] > _log_odds(settings["confirm_probability"])])
            ids[columns] = table.ids[rows]
        is_born = links.birth_logits > _log_odds(settings["birth_probability"])
        is_new = is_born | (observed.rows[:, 4] >= TRIAL_SCORE)
        is_new[columns] = False
        if len(new := is_new.nonzero()[0]):
            rows = memory.start(observed, new)
            if len(born := rows[is_born[new]]):
                memory.confirm(born)
                ids[new] = table.ids[rows]
        return ids
