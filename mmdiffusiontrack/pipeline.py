"""The one way from a frame to its tracks: detect, select, add cues, link."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from mmdiffusiontrack.clock import Clock, check_time
from mmdiffusiontrack.cues.cue import Cue
from mmdiffusiontrack.detectors.detector import SKIPPED, Detector
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import DetectionChecker, as_camera_motion, check_fps, per_detection
from mmdiffusiontrack.io.foreign import as_detections, image_in
from mmdiffusiontrack.offline.journal import Journal
from mmdiffusiontrack.structures import ClassNames, Detections, Frame, Tracks
from mmdiffusiontrack.trackers.class_rules import ClassRules
from mmdiffusiontrack.trackers.coasting import Coaster
from mmdiffusiontrack.trackers.extrapolation import Extrapolator
from mmdiffusiontrack.trackers.linker import Linker
from mmdiffusiontrack.trackers.locator import Locator
from mmdiffusiontrack.trackers.recogniser import Recogniser

NOT_GIVEN: Any = object()  # unlike None, which is a frame in which nothing was detected


class Tracker:
    """Tracks one video at a time, frame by frame. `create_tracker` makes one."""

    image_size: tuple[float, float] | None = None  # width and height, in place of the frames' own
    _size: tuple[float, float] | None = None  # the last frame's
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
        recogniser: Recogniser | None = None,
        detect_every: int = 1,
        offline: bool = False,
        locator: Locator | None = None,
    ) -> None:
        if not isinstance(detect_every, int | np.integer) or detect_every < 1:
            raise InputError(f"detect_every must be a whole number from 1, not {detect_every!r}.")
        self.detector, self.cues, self.linker, self.coaster = detector, list(cues), linker, coaster
        self.fps, self.class_rules, self.names = check_fps(fps), class_rules or ClassRules(), names or {}
        self.recogniser, self.detect_every = recogniser, int(detect_every)
        self.extrapolator = Extrapolator() if detect_every > 1 or (detector and detector.may_skip) else None
        self.journal, self.locator = Journal() if offline else None, locator
        self.needs_frames = bool(detector or linker.needs_images or any(not cue.is_optional for cue in cues))
        self.reset()

    def reset(self) -> None:
        """Forget everything but the names of the classes, before another video."""
        self.time: float | None = None  # of the last frame, in seconds
        self.clock, self._check, self._count = Clock(), DetectionChecker(), 0
        self.best_scores: dict[int, float] = {}  # the detector's, by label, to explain a run without tracks
        parts = self.class_rules, self.linker, self.recogniser, self.coaster, self.extrapolator, self.journal
        for part in (self.detector, *self.cues, *parts, self.locator):
            if part is not None:
                part.reset()

    def uses_frames(self) -> bool:
        """Whether it would look at images, if it got them."""
        return self.needs_frames or any(cue.is_usable() for cue in self.cues)

    def finish(self) -> list[Tracks]:
        """With `offline`: the tracks of each frame so far, in the light of them all. The tracker starts afresh."""
        if self.journal is None:
            raise InputError("finish() is for a tracker that was created with offline=True.")
        results, size = self.journal.tracks(self.linker), self._size
        if self.locator:
            self.locator.in_hindsight(results, size, self.journal.are_seen)
        self.reset()
        return [self._clipped(tracks, size) for tracks in results]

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
        deviations: Any = None,
        embeddings: Any = None,
        cues: dict[str, Any] | None = None,
        camera_motion: Any = None,
        prepared: Any = None,
    ) -> Tracks:
        """Track the next frame. Bad input raises InputError and leaves the tracker as it was.

        With `detect_every`, the frames in between are predicted, and need neither detections nor an image.

        Args:
            detections: (N, 5) x1 y1 x2 y2 in pixels and a score from 0 to 1; (N, 6) with a class; or a result of
                supervision, ultralytics, transformers or mmdet. None is the same as no rows.
            labels: (N,) classes, as numbers or names.
            distances: (N,) from the camera, in any one unit; NaN where unknown.
            frame: The image, (H, W, 3) BGR.
            time: In seconds. By default, 1 / fps after the last call.
            deviations: (N,) the standard deviations of `distances`, by which they are weighed.
            embeddings: (N, D) appearance features.
            cues: (N,) numbers for each further cue that the weights were fitted with.
            camera_motion: (2, 3) affine map from the last frame's pixels to this one's.
            prepared: What the detector's `plan` gave for this frame, if it ran ahead.
        """
        if time is None:
            time = 0.0 if self.time is None else self.time + 1 / self.fps
        camera_motion = own_motion = None if camera_motion is None else as_camera_motion(camera_motion)
        if self.extrapolator:
            check_time(time, self.time)
            if self._count % self.detect_every:
                return self._predicted(time, own_motion)
            camera_motion = self.extrapolator.since_detection(camera_motion)
        given = {name: values for name, values in cues.items() if values is not None} if cues else {}
        if distances is not None:
            given["distance"] = distances
        elif deviations is not None:
            raise InputError("deviations are those of distances, so give both.")
        if embeddings is not None:
            given["appearance"] = embeddings
        if self.detector is None:
            if detections is NOT_GIVEN and frame is not None:
                raise InputError("This tracker needs detections. For a frame with none, pass None or an empty array.")
            if frame is None and not isinstance(detections, np.ndarray):
                frame = image_in(detections)
            view = self._view(frame, time, camera_motion)
            found = as_detections(None if detections is NOT_GIVEN else detections, labels, self.names)
            for name, values in given.items():
                found.cues[name] = per_detection(values, len(found.rows), name, 2 if name == "appearance" else 1)
            if deviations is not None:
                found.deviations = per_detection(deviations, len(found.rows), "deviations")
            return self._track(view, found)
        if frame is None or given or not (detections is NOT_GIVEN or detections is None):
            raise InputError("This model finds the objects itself. Call update(frame=image), with no detections.")
        view = self._view(frame, time, camera_motion)
        view.prepared = self.detector.plan(view.image, time)() if prepared is None else prepared
        if view.prepared is SKIPPED:
            return self._predicted(time, own_motion)
        found = self.detector(view, self.coaster.priors(view) if self.coaster else None)
        found.names = self.names if found.names.keys() <= self.names.keys() else {**found.names, **self.names}
        for label, score in zip(found.labels.tolist(), found.rows[:, 4].tolist(), strict=True):
            self.best_scores[label] = max(self.best_scores.get(label, 0.0), score)
        return self._track(view, found)

    def _predicted(self, time: float, camera_motion: np.ndarray | None) -> Tracks:
        assert self.extrapolator is not None
        tracks = self.extrapolator.predict(time, camera_motion)
        if self.locator:
            self.locator.follow(tracks, self._size, is_measured=False)
        return self._reported(tracks, self._size)

    def _view(self, image: Any, time: float, camera_motion: np.ndarray | None) -> Frame:
        frame = Frame(self.clock.at(time, self.fps / self.detect_every), None, self.image_size, camera_motion)
        if image is not None:
            if self.uses_frames():
                from mmdiffusiontrack.io.images import as_bgr  # needs OpenCV, which tracking on boxes does without

                image = frame.image = as_bgr(image)
            if frame.size is None and len(shape := getattr(image, "shape", ())) > 1:
                frame.size = shape[1::-1]  # type: ignore[assignment]
        elif self.needs_frames and (needy := [cue.title for cue in self.cues if not cue.is_optional]):
            raise InputError(f"{needy[0]} needs each frame's image. Pass it as `frame`.")
        if self.clip_boxes and frame.size is None:
            raise InputError("clip_boxes needs the frames, or image_size=(width, height).")
        return frame

    def _track(self, frame: Frame, found: Detections) -> Tracks:
        kept = self.class_rules.select(found, self._check(found.rows, self.linker.min_score))
        if is_subset := len(kept) < len(found.rows):
            found = found.take(kept)
        cues = self.cues
        if frame.image is not None:
            cues = [copy(cue) for cue in cues]  # so that a refusal leaves them as they were
            for cue in cues:
                cue.measure(frame, found)
        labels, found.labels = found.labels, self.class_rules.linked_labels(found.labels)
        tracks = self.linker.update(frame, found)
        self.clock, self.cues, self._size = frame.clock, cues, frame.size
        if found.is_labelled:
            self.names = found.names
        if self.journal:
            self.journal.add(
                frame, found, labels, np.full(len(kept), -1) if self.detector else kept, self.linker, tracks
            )

        if self.recogniser and (self.recogniser.objects or "appearance" in found.cues):
            visits = self.recogniser.follow(frame.clock, tracks.ids, found, tracks.detection_indices)
            tracks.ids = np.array([visit.name for visit in visits], int)
        if labels is not found.labels:
            self.class_rules.vote(tracks, labels)
        if self.coaster:
            tracks = self.coaster.follow(frame, tracks)
            tracks.hidden = tracks.detection_indices < 0
        if "distance" in found.cues:
            indices, tracks.is_metric = tracks.detection_indices, found.is_metric
            tracks.distances = np.append(found.cues["distance"], np.nan)[indices]  # a hidden object has none
            tracks.deviations, tracks.heights = (
                None if values is None else np.append(values, np.nan)[indices]
                for values in (found.deviations, found.heights)
            )
        if self.detector:
            tracks.detection_indices = np.full(len(tracks), -1)
        elif is_subset:
            tracks.detection_indices = kept[tracks.detection_indices]
        tracks.time, tracks.names = frame.clock.time, found.names
        if self.locator:
            self.locator.follow(tracks, frame.size)
        if self.extrapolator:
            self.extrapolator.observe(tracks)
        return self._reported(tracks, frame.size)

    def _reported(self, tracks: Tracks, size: tuple[float, float] | None) -> Tracks:
        self.time, self._count = tracks.time, self._count + 1
        if self.journal:
            self.journal.times.append(tracks.time)
        return self._clipped(tracks, size) if self.clip_boxes else tracks

    def _clipped(self, tracks: Tracks, size: tuple[float, float] | None) -> Tracks:
        if self.clip_boxes and size:
            tracks.bboxes = tracks.bboxes.clip(0, np.tile(size, 2))
        return tracks
