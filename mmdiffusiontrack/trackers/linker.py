"""The contract of the part that turns detections into tracks."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np

from mmdiffusiontrack.structures import Detections, Frame, Tracks


class Linker(ABC):
    min_score = 0.0  # it is given no weaker detections
    cues: Collection[str] = ()  # the names of those that it weighs
    needs_images = False

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def update(self, frame: Frame, found: Detections) -> Tracks:
        """Link checked detections. Each track is one of them. A refusal changes nothing."""

    def explain_silence(self, top_score: float) -> str:
        """Why detections that score up to `top_score` may have given no tracks, and what would help."""
        return (
            f"The detections score {top_score:.2g} at most, or do not last. The model trackflow adapts to any scores."
        )


class GivenIds(Linker):
    """For a model that links its own boxes."""

    def reset(self) -> None:
        """It remembers nothing."""

    def update(self, frame: Frame, found: Detections) -> Tracks:
        assert found.ids is not None
        return Tracks(found.ids, found.rows[:, :4], found.rows[:, 4], found.labels, np.arange(len(found.ids)))
