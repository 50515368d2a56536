"""What each detection looks like, as an embedding."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.cues.cue import Cue
from mmdiffusiontrack.errors import InputWarning, require
from mmdiffusiontrack.structures import Detections, Frame
from mmdiffusiontrack.trackers.boxes import cover_of, pairwise_iou
from mmdiffusiontrack.trackers.recogniser import VIEW_SECONDS
from mmdiffusiontrack.trackers.trackflow.likeness import HIDDEN

STEADY_IOU, NEIGHBOUR_IOU = 0.6, 0.15
MAX_EMBEDDED = 200  # boxes a frame, the strongest first


class AppearanceCue(Cue):
    """Looks at all clear boxes ten times a second, and in between only at those that are new or meet another.

    Args:
        model: As for `load_embedder`.
        is_optional: Whether frames may come without images. The model is then loaded with the first that has one.
    """

    title = "Appearance"

    def __init__(self, model: str | Path, is_optional: bool, device: str | None = None) -> None:
        self.model, self.is_optional = model, is_optional
        self._embed = None if is_optional else _load(model, device)
        self.reset()

    def reset(self) -> None:
        self._boxes, self._time = np.empty((0, 4)), -np.inf  # of the last frame, and of the last full look

    def is_usable(self) -> bool:
        if self._embed is None and not find_spec("cv2"):
            message = "Tracking without appearance, which needs: pip install '.[video]'"
            warnings.warn(message, InputWarning, stacklevel=1)
            return False
        return True

    def measure(self, frame: Frame, found: Detections) -> None:
        if "appearance" in found.cues or not len(found.rows):
            return
        self._embed = self._embed or _load(self.model, None)
        chosen = np.flatnonzero(cover_of(found) < HIDDEN)
        chosen = chosen[np.argsort(-found.rows[chosen, 4], kind="stable")[:MAX_EMBEDDED]]
        boxes = found.rows[chosen, :4]
        if frame.clock.time - self._time >= VIEW_SECONDS - 1e-6:
            self._time = frame.clock.time
        else:
            is_new = pairwise_iou(boxes, self._boxes).max(1, initial=0) < STEADY_IOU
            chosen = chosen[is_new | ((pairwise_iou(boxes, boxes) > NEIGHBOUR_IOU).sum(1) > 1)]
        embeddings, self._boxes = self._embed(frame.image, found.rows[chosen, :4]), boxes
        found.cues["appearance"] = np.full((len(found.rows), embeddings.shape[1]), np.nan, np.float32)
        found.cues["appearance"][chosen] = embeddings


def _load(model: str | Path, device: str | None) -> Any:
    require("cv2", extra="video")
    from mmdiffusiontrack.cues.embedders import load_embedder  # tracking on boxes does without

    return load_embedder(model, device)
