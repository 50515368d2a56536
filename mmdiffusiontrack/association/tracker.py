"""What every tracker of `create_tracker` offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import check_fps, check_time

Frame = tuple[np.ndarray, float | None]  # a BGR image and its time stamp


class Tracker(ABC):
    """Tracks one video at a time, frame by frame."""

    needs_frames = False
    class_names: tuple[str, ...] | None = None  # of a tracker that finds objects itself

    def __init__(self, fps: float) -> None:
        self.fps = check_fps(fps)
        self.reset()

    def reset(self) -> None:
        """Forget everything, before another video."""
        self.time: float | None = None

    def looking_ahead(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """The `frames` of a file, which `update` will get in turn. A tracker may start work on the next few."""
        return frames

    def update(
        self,
        detections: Any = None,
        labels: Any = None,
        distances: Any = None,
        frame: Any = None,
        time: float | None = None,
        *,
        embeddings: Any = None,
        cues: dict[str, Any] | None = None,
        camera_motion: Any = None,
    ) -> Tracks:
        """Track the next frame. Bad input raises InputError and leaves the tracker as it was.

        Args:
            detections: (N, 5) x1 y1 x2 y2 in pixels, and a score from 0 to 1.
            labels: (N,) classes.
            distances: (N,) from the camera, in any one unit; NaN where unknown.
            frame: The image, (H, W, 3) BGR.
            time: In seconds. By default, 1 / fps after the last call.
            embeddings: (N, D) appearance features.
            cues: (N,) numbers for each further cue that the weights were fitted with.
            camera_motion: (2, 3) affine map from the last frame's pixels to this one's.
        """
        if time is None:
            time = 0.0 if self.time is None else self.time + 1 / self.fps
        check_time(time, self.time)
        cues = {name: values for name, values in cues.items() if values is not None} if cues else {}
        if distances is not None:
            cues["distance"] = distances
        if embeddings is not None:
            cues["appearance"] = embeddings
        tracks = self._track(time, detections, labels, cues, frame, camera_motion)
        self.time = time
        return tracks

    @abstractmethod
    def _track(
        self, time: float, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks: ...


def only_frame(frame: Any, detections: Any, cues: dict[str, Any]) -> np.ndarray:
    """The BGR image for a tracker that finds the objects itself."""
    from mmdiffusiontrack.io.images import as_bgr  # slow to import, and tracking on boxes does without

    if frame is None or detections is not None or cues:
        raise InputError("This model finds the objects itself. Call update(frame=image), with no detections.")
    return as_bgr(frame)
