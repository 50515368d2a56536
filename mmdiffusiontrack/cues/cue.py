"""The contract of a part that looks at a frame's pixels for the linker."""

from abc import ABC, abstractmethod

from mmdiffusiontrack.structures import Detections, Frame


class Cue(ABC):
    """It replaces what it remembers, and never changes that in place, so that a shallow copy is a snapshot."""

    title: str  # for messages
    is_optional = False  # whether frames may come without an image

    def reset(self) -> None:  # noqa: B027
        """Forget the earlier frames."""

    def is_usable(self) -> bool:
        """Whether it can work on images in this environment. If not, it says why."""
        return True

    @abstractmethod
    def measure(self, frame: Frame, found: Detections) -> None:
        """Add to `found.cues`, or to `frame`, unless the caller has given the same."""
