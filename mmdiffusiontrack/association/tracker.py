"""What every tracker of `create_tracker` offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mmdiffusiontrack.association.clock import Clock
from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import check_fps

Frame = tuple[np.ndarray, float | None]  # a BGR image and its time stamp
NOT_GIVEN: Any = object()  # unlike None, which is a frame in which nothing was detected


class Tracker(ABC):
    """Tracks one video at a time, frame by frame."""

    needs_frames = False
    class_names: tuple[str, ...] | None = None  # of a tracker that finds objects itself
    image_size: tuple[float, float] | None = None  # width and height, in place of the frames' own
    clip_boxes = False  # whether to report only the part of a box that is in the image

    def __init__(self, fps: float) -> None:
        self.fps = check_fps(fps)
        self.reset()

    def reset(self) -> None:
        """Forget everything, before another video."""
        self.clock = Clock()

    @property
    def time(self) -> float | None:
        """Of the last frame, in seconds."""
        return self.clock.time if self.clock.period else None

    def looking_ahead(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """The `frames` of a file, which `update` will get in turn. A tracker may start work on the next few."""
        return frames

    def update(
        self,
        detections: Any = NOT_GIVEN,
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
            detections: (N, 5) x1 y1 x2 y2 in pixels, and a score from 0 to 1. None is the same as no rows.
            labels: (N,) classes.
            distances: (N,) from the camera, in any one unit; NaN where unknown.
            frame: The image, (H, W, 3) BGR.
            time: In seconds. By default, 1 / fps after the last call.
            embeddings: (N, D) appearance features.
            cues: (N,) numbers for each further cue that the weights were fitted with.
            camera_motion: (2, 3) affine map from the last frame's pixels to this one's.
        """
        if time is None:
            time = self.clock.time + 1 / self.fps if self.clock.period else 0.0
        clock = self.clock.at(time, self.fps)
        if detections is NOT_GIVEN:
            if frame is not None and self.class_names is None:
                raise InputError("This tracker needs detections. For a frame with none, pass None or an empty array.")
            detections = None
        if self.clip_boxes and self._image_size(frame) is None:
            raise InputError("clip_boxes needs the frames, or image_size=(width, height).")
        cues = {name: values for name, values in cues.items() if values is not None} if cues else {}
        if distances is not None:
            cues["distance"] = distances
        if embeddings is not None:
            cues["appearance"] = embeddings
        tracks = self._track(clock, detections, labels, cues, frame, camera_motion)
        self.clock = clock
        if self.clip_boxes:
            return replace(tracks, bboxes=tracks.bboxes.clip(0, np.tile(self._image_size(frame) or (), 2)))
        return tracks

    def explain_silence(self, top_score: float) -> str:
        """Why detections that score up to `top_score` may have given no tracks, and what would help."""
        return (
            f"The detections score {top_score:.2g} at most, or do not last. The model trackflow adapts to any scores."
        )

    def _image_size(self, frame: Any) -> tuple[float, float] | None:
        shape: tuple[int, ...] = getattr(frame, "shape", ())
        return (shape[1], shape[0]) if self.image_size is None and len(shape) > 1 else self.image_size

    @abstractmethod
    def _track(
        self, clock: Clock, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks: ...


def only_frame(frame: Any, detections: Any, cues: dict[str, Any]) -> np.ndarray:
    """The BGR image for a tracker that finds the objects itself."""
    from mmdiffusiontrack.io.images import as_bgr  # slow to import, and tracking on boxes does without

    if frame is None or detections is not None or cues:
        raise InputError("This model finds the objects itself. Call update(frame=image), with no detections.")
    return as_bgr(frame)
