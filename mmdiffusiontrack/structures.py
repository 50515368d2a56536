"""What the parts of a tracker hand to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mmdiffusiontrack.clock import Clock

ClassNames = Mapping[int, str]  # by label
UNKNOWN = -1  # in training, the label of a region that may hold objects, and so teaches no background


@dataclass(slots=True)
class Frame:
    clock: Clock
    image: Any = None  # (H, W, 3) BGR bytes, if any part needs them
    size: tuple[float, float] | None = None  # width and height
    camera_motion: np.ndarray | None = None  # (2, 3) from the last frame's pixels to this one's
    prepared: Any = None  # by `Detector.prepare`


@dataclass(slots=True)
class Detections:
    """N boxes in one frame."""

    rows: np.ndarray  # (N, 5) x1 y1 x2 y2 in pixels, and the score
    labels: np.ndarray  # (N,)
    names: ClassNames
    cues: dict[str, np.ndarray]  # (N,) each, or (N, D) for "appearance"
    is_labelled: bool = True  # if not, all labels are 0
    deviations: np.ndarray | None = None  # (N,) of the cue "distance"
    heights: np.ndarray | None = None  # (N,) of the objects themselves, estimated along with that cue
    is_metric: bool = True
    ids: np.ndarray | None = None  # (N,) from a model that links its own boxes
    cover: np.ndarray | None = None  # (N,) kept by `cover_of`

    def take(self, indices: np.ndarray) -> "Detections":
        cues = {name: values[indices] for name, values in self.cues.items()}
        taken = Detections(self.rows.take(indices, 0), self.labels[indices], self.names, cues, self.is_labelled)
        if self.deviations is not None:
            taken.deviations = self.deviations[indices]
        return taken if self.ids is None else replace(taken, ids=self.ids[indices])


@dataclass(slots=True)
class Tracks:
    """The objects that a tracker reports in one frame."""

    ids: np.ndarray  # (N,) from 1
    bboxes: np.ndarray  # (N, 4) x1 y1 x2 y2 in pixels
    scores: np.ndarray  # (N,)
    labels: np.ndarray  # (N,) classes
    detection_indices: np.ndarray  # (N,) rows of the input; -1 for a box that is not one of them
    distances: np.ndarray | None = field(default=None, kw_only=True)  # (N,) if given or estimated
    deviations: np.ndarray | None = field(default=None, kw_only=True)  # (N,) of estimated distances
    heights: np.ndarray | None = field(default=None, kw_only=True)  # (N,) of the objects themselves, in metres
    # (N, 3) each, if the camera is known: x to its right, y down and z ahead, in metres and in metres a second.
    positions: np.ndarray | None = field(default=None, kw_only=True)
    velocities: np.ndarray | None = field(default=None, kw_only=True)  # NaN at an object's first sighting
    is_metric: bool = field(default=True, kw_only=True)  # if False, only the ratios of the distances hold
    hidden: np.ndarray | None = field(default=None, kw_only=True)  # (N,) reported though not detected; None if none are
    time: float = field(default=0.0, kw_only=True)  # seconds
    names: ClassNames | None = field(default=None, kw_only=True, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def class_names(self) -> np.ndarray | None:
        """(N,) each track's, if the classes have names."""
        if not self.names:
            return None
        return np.array([self.names.get(label, str(label)) for label in self.labels.tolist()], str)

    def to_supervision(self) -> Any:
        """As `supervision.Detections`, whose `data` holds any `class_name`, `distance`, `position` and `velocity`."""
        from supervision import Detections as Theirs

        columns = {"class_name": self.class_names, "distance": self.distances}
        columns |= {"position": self.positions, "velocity": self.velocities}
        data: Any = {name: values for name, values in columns.items() if values is not None}
        return Theirs(self.bboxes, confidence=self.scores, class_id=self.labels, tracker_id=self.ids, data=data)
