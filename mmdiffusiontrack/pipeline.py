"""The one way from a frame to its tracks: detect, select, add cues, link."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.cues.cue import Cue
from mmdiffusiontrack.detectors.detector import Detector
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import DetectionChecker, as_camera_motion, check_fps, per_detection
from mmdiffusiontrack.io.foreign import as_detections, image_in
from mmdiffusiontrack.structures import ClassNames, Detections, Frame, Tracks
from mmdiffusiontrack.trackers.class_rules import ClassRules
from mmdiffusiontrack.trackers.coasting import Coaster
from mmdiffusiontrack.trackers.linker import Linker

NOT_GIVEN: Any = object()  # unlike None, which is a frame in which nothing was detected


class Tracker:
    """Tracks one video at a time, frame by frame. `create_tracker` makes one."""

    image_size: tuple[float, float] | None = None  # width and height, in place of the frames' own
    clip_boxes = False  # whether to report only the part of a box that is in the image

    def __init__(
        self,
        linker: Linker,
        fps: float,
        detector: Detector | None = None,
        cues: Sequence[Cue] = (),
        coaster: Coaster | None = None,
        class_rules: ClassRules | None = None,
        names: ClassNames | None = None,
    ) -> None:
        self.detector, self.cues, self.linker, self.coaster = detector, list(cues), linker, coaster
        self.fps, self.class_rules, self.names = check_fps(fps), class_rules or ClassRules(), names or {}
        self.needs_frames = bool(detector or cues or linker.needs_images)
        self.reset()

    def reset(self) -> None:
        """Forget everything but the names of the classes, before another video."""
        self.clock, self._check = Clock(), DetectionChecker()
        for part in (self.detector, *self.cues, self.class_rules, self.linker, self.coaster):
            if part is not None:
                part.reset()

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """By label, as far as they are known."""
        return tuple(self.names.get(label, str(label)) for label in range(max(self.names) + 1)) if self.names else None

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
        prepared: Any = None,
    ) -> Tracks:
        """Track the next frame. Bad input raises InputError and leaves the tracker as it was.

        Args:
            detections: (N, 5) x1 y1 x2 y2 in pixels and a score from 0 to 1; (N, 6) with a class; or a result of
                supervision, ultralytics, transformers or mmdet. None is the same as no rows.
            labels: (N,) classes, as numbers or names.
            distances: (N,) from the camera, in any one unit; NaN where unknown.
            frame: The image, (H, W, 3) BGR.
            time: In seconds. By default, 1 / fps after the last call.
            embeddings: (N, D) appearance features.
            cues: (N,) numbers for each further cue that the weights were fitted with.
            camera_motion: (2, 3) affine map from the last frame's pixels to this one's.
            prepared: What the detector's `prepare` gave for this frame, if it ran ahead.
        """
        if time is None:
            time = self.clock.time + 1 / self.fps if self.clock.period else 0.0
        given = {name: values for name, values in cues.items() if values is not None} if cues else {}
        if distances is not None:
            given["distance"] = distances
        if embeddings is not None:
            given["appearance"] = embeddings
        if self.detector is None:
            if detections is NOT_GIVEN and frame is not None:
                raise InputError("This tracker needs detections. For a frame with none, pass None or an empty array.")
            view = self._view(image_in(detections) if frame is None else frame, time, camera_motion)
            found = as_detections(None if detections is NOT_GIVEN else detections, labels, self.names)
            for name, values in given.items():
                found.cues[name] = per_detection(values, len(found.rows), name, 2 if name == "appearance" else 1)
            return self._track(view, found)
        if frame is None or given or not (detections is NOT_GIVEN or detections is None):
            raise InputError("This model finds the objects itself. Call update(frame=image), with no detections.")
        view = self._view(frame, time, camera_motion)
        view.prepared = self.detector.prepare(view.image) if prepared is None else prepared
        found = self.detector(view, self.coaster.priors(view) if self.coaster else None)
        found.names = self.names if found.names.keys() <= self.names.keys() else {**found.names, **self.names}
        tracks = self._track(view, found)
        tracks.detection_indices = np.full(len(tracks), -1)
        return tracks

    def _view(self, image: Any, time: float, camera_motion: Any) -> Frame:
        frame = Frame(self.clock.at(time, self.fps), None, self.image_size)
        if image is not None:
            if self.needs_frames:
                from mmdiffusiontrack.io.images import as_bgr  # needs OpenCV, which tracking on boxes does without

                image = frame.image = as_bgr(image)
            if frame.size is None and len(shape := getattr(image, "shape", ())) > 1:
                frame.size = shape[1::-1]  # type: ignore[assignment]
        elif self.cues:
            raise InputError(f"{self.cues[0].title} needs each frame's image. Pass it as `frame`.")
        if self.clip_boxes and frame.size is None:
            raise InputError("clip_boxes needs the frames, or image_size=(width, height).")
        if camera_motion is not None:
            frame.camera_motion = as_camera_motion(camera_motion)
        return frame

    def _track(self, frame: Frame, found: Detections) -> Tracks:
        kept = self.class_rules.select(found, self._check(found.rows, self.linker.min_score))
        if is_subset := len(kept) < len(found.rows):
            found = found.take(kept)
        cues = [copy(cue) for cue in self.cues]  # so that a refusal leaves them as they were
        for cue in cues:
            cue.measure(frame, found)
        labels, found.labels = found.labels, self.class_rules.linked_labels(found.labels)
        tracks = self.linker.update(frame, found)
        self.clock, self.cues = frame.clock, cues
        if found.is_labelled:
            self.names = found.names

        if labels is not found.labels:
            self.class_rules.vote(tracks, labels)
        if self.coaster:
            tracks = self.coaster.follow(frame, tracks)
        if "distance" in found.cues:
            indices, tracks.is_metric = tracks.detection_indices, found.is_metric
            tracks.distances = np.append(found.cues["distance"], np.nan)[indices]  # a hidden object has none
            tracks.deviations = None if found.deviations is None else np.append(found.deviations, np.nan)[indices]
        if is_subset and not self.detector:
            tracks.detection_indices = kept[tracks.detection_indices]
        if self.clip_boxes:
            tracks.bboxes = tracks.bboxes.clip(0, np.tile(frame.size or (), 2))
        tracks.time, tracks.names = frame.clock.time, found.names
        return tracks
