"""Running a tracker over a whole source."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from mmdiffusiontrack.apis import anamorphic
from mmdiffusiontrack.apis.silence import why_no_tracks
from mmdiffusiontrack.clock import WINDOW
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.camera_files import read_camera_motion
from mmdiffusiontrack.io.detections import check_fps
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes, read_detections
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.sources import PATIENCE, Frames, Source
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.structures import Tracks

MAX_EMPTY_RUN = 1000  # frames without detections that are all tracked. No track outlives a longer run

Tick = tuple[int, float, np.ndarray | None, Any]  # a frame's number, time and image, and the detector's work on it


class TrackedFrame(NamedTuple):
    number: int  # from 1
    time: float  # seconds
    image: np.ndarray | None
    tracks: Tracks
    classes: np.ndarray  # (N,) as MOT files number them


@dataclass
class SequenceRun:
    """Iterate over it to track a source frame by frame. Files are opened and checked on creation.

    Args:
        fps: If given, replaces the source's own rate and time stamps.
        camera_motion: A file of camera motion.
        wants_images: Whether to read the frames even if the tracker does not need them.
        every_frame: Whether to yield even the frames of a long run without detections.
        watch: Passes on the frames on their way to the tracker, and may show the progress.
        patience: The seconds for which a silent stream is called again.
        stop: Once set, the run ends after the frame in hand, as if the source had.
    """

    tracker: Tracker
    source: Source
    fps: float | None = None
    camera_motion: Path | None = None
    wants_images: bool = False
    every_frame: bool = False
    watch: Callable[[Iterator[Tick]], Iterator[Tick]] = iter
    patience: float = PATIENCE
    stop: Event = field(default_factory=Event)

    def __post_init__(self) -> None:
        tracker, source, self._frames = self.tracker, self.source, None
        if tracker.journal and source.is_live:
            raise InputError("Tracking offline needs a whole video, but a camera or a stream has no end.")
        if (self.wants_images or tracker.needs_frames) and not source.has_frames:
            raise InputError(f"{source.name} has no frames, which this model or output needs. Give a video or images.")
        looks = source.has_frames and tracker.uses_frames()
        every = 1 if self.wants_images and not tracker.journal else tracker.detect_every * looks
        size = source.image_size
        if every or source.video is not None:  # a video gives its times, whether or not it is drawn
            source, self._frames = source.open(every, self.patience, self.stop)
        elif source.images:
            source = source.open(0)[0]
        self._image_size = (size if looks else source.image_size) if source.detections else None
        self._aspect, self._best_scores = source.pixel_aspect if looks else 1, tracker.best_scores
        self.source, self.is_rate_known = source, bool(self.fps or source.fps or source.drops_frames)
        self.rate = check_fps(self.fps if self.fps is not None else source.fps or DEFAULT_FPS)
        found = read_detections(source.detections, source.length, source.images) if source.detections else None
        self.detections = None if found is None else found.in_pixels(source.image_size)
        self.length = source.length or (self.detections.last_frame if self.detections and not self._frames else None)
        self._motions = read_camera_motion(self.camera_motion, self.length) if self.camera_motion else None

    def __iter__(self) -> Iterator[TrackedFrame]:
        given, names = self.tracker.image_size, self.tracker.names
        self.tracker.image_size = given or self._image_size
        if own_names := self.detections and self.detections.names:
            self.tracker.names = {**own_names, **names}
        try:
            if self._frames is None:
                frames = self._tracked(self._counted(), self.detections, self._motions)
            elif self._aspect == 1:
                frames = self._tracked(self._stamped(self._frames), self.detections, self._motions)
            else:
                frames = self._in_square_pixels(self._frames, self._aspect)
            if self.tracker.journal and self.wants_images:
                images = self.source.open()[1]
                frames = (frame._replace(image=image) for frame, (image, _) in zip(frames, images, strict=True))
            yield from frames
        finally:
            self.tracker.image_size = given
            if own_names:
                self.tracker.names = names

    def why_no_tracks(self) -> str:
        """A sentence for a run that ended with none."""
        return why_no_tracks(self.tracker, self.detections, self._best_scores)

    def _tracked(self, clock: Iterator[Tick], detections: Boxes | None, motions: Any) -> Iterator[TrackedFrame]:
        return track_frames(self.tracker, self.rate, self.watch(clock), detections, motions)

    def _in_square_pixels(self, frames: Frames, aspect: float) -> Iterator[TrackedFrame]:
        originals: deque[Any] = deque(maxlen=0 if self.tracker.journal else None)
        clock = self._stamped(anamorphic.widened_frames(frames, aspect, originals))
        detections = self.detections and anamorphic.widened_boxes(self.detections, aspect)
        motions = None if self._motions is None else anamorphic.widened_motions(self._motions, aspect)
        with anamorphic.widened_tracker(self.tracker, aspect):
            for frame in self._tracked(clock, detections, motions):
                image = originals.popleft() if originals else None
                yield frame._replace(image=image, tracks=anamorphic.widened_boxes(frame.tracks, 1 / aspect))

    def _counted(self) -> Iterator[Tick]:
        assert self.detections is not None
        skips_frames = not self.every_frame and self._motions is None and self.tracker.detect_every == 1
        return frames_of(self.detections, self.rate, None if skips_frames else self.length)

    def _stamped(self, frames: Frames) -> Iterator[Tick]:
        number, timed, detector = 0, self._timed(frames), self.tracker.detector
        self._best_scores = self.tracker.best_scores  # which an offline tracker forgets at the end
        if detector and detector.runs_ahead and not self.source.is_live:
            ticks = detector.looking_ahead(timed, self.tracker.detect_every)
        else:
            ticks = ((image, time, None) for image, time in timed)
        for number, (image, time, prepared) in enumerate(ticks, 1):
            yield number, time, image, prepared
            if self.stop.is_set():
                return
        if self.detections is not None and self.detections.last_frame > number and not self.source.drops_frames:
            read_detections(self.source.detections, number)  # type: ignore[arg-type]  # raises, naming the line

    def _timed(self, frames: Frames) -> Iterator[tuple[Any, float]]:
        """With seconds from the first frame in place of their stamps. The detector plans its work by them."""
        time, last_stamp, uses_stamps = 0.0, None, self.fps is None or self.source.drops_frames
        for index, (image, stamp) in enumerate(frames):
            if index:  # joined files may restart their clocks
                has_stamps = uses_stamps and stamp is not None and last_stamp is not None
                time += stamp - last_stamp if has_stamps and stamp > last_stamp else 1 / self.rate  # type: ignore[operator]
            last_stamp = stamp
            yield image, time


def frames_of(detections: Boxes, fps: float, length: int | None = None) -> Iterator[Tick]:
    """Each frame's number and time, up to `length`. Without one, the middle of a long empty run is left out."""
    numbers: Iterable[int] = range(1, (length or 0) + 1)
    if not length:
        runs = pairwise([0, *dict.fromkeys(detections.frames.tolist())])
        numbers = chain.from_iterable(
            range(last + 1, next_ + 1)
            if next_ - last <= MAX_EMPTY_RUN
            else [*range(last + 1, last + WINDOW), *range(next_ - 2 * WINDOW, next_ + 1)]
            for last, next_ in runs
        )
    return ((number, (number - 1) / fps, None, None) for number in numbers)


def track_frames(
    tracker: Tracker,
    fps: float,
    clock: Iterator[Tick],
    detections: Boxes | None,
    camera_motion: np.ndarray | None = None,
) -> Iterator[TrackedFrame]:
    """Track one sequence from its start. Offline, nothing comes until its end, and then without the images."""
    tracker.reset()
    tracker.fps = fps
    has_classes = has_distances = False
    if detections is not None:
        if tracker.names and 0 not in tracker.names and (detections.classes == NO_CLASS).all():  # all are the first
            detections = replace(detections, classes=np.full(len(detections), min(tracker.names)))
        rows = np.column_stack([detections.bboxes, detections.scores])
        has_classes, has_distances = _has_classes(detections, tracker), bool(np.isfinite(detections.distances).any())
        only_class = detections.classes.max(initial=NO_CLASS)

    def tracked(number: int, image: np.ndarray | None, tracks: Tracks) -> TrackedFrame:
        classes = tracks.labels if has_classes else tracks.labels + (1 if detections is None else only_class)
        return TrackedFrame(number, tracks.time, image, tracks, classes)

    numbers = []
    for number, time, image, prepared in clock:
        motion = camera_motion[number] if camera_motion is not None and number < len(camera_motion) else None
        if detections is None:
            tracks = tracker.update(frame=image, time=time, camera_motion=motion, prepared=prepared)
        else:
            part = slice(*detections.frames.searchsorted((number, number + 1)))
            labels = detections.classes[part] if has_classes else None
            distances = detections.distances[part] if has_distances else None
            tracks = tracker.update(rows[part], labels, distances, image, time, camera_motion=motion)
        if tracker.journal:
            numbers.append(number)
        else:
            yield tracked(number, image, tracks)
    if tracker.journal:
        yield from (tracked(number, None, tracks) for number, tracks in zip(numbers, tracker.finish(), strict=True))


def _has_classes(detections: Boxes, tracker: Tracker) -> bool:
    """A column of nothing but 1 names no class, as many programs write that for any object."""
    numbers = set(detections.classes.tolist()) - {NO_CLASS}
    if 0 in numbers and tracker.names and 0 not in tracker.names:
        raise InputError("The detections count their classes from 0, but the names count from 1. Begin with 0=NAME.")
    return bool(numbers) and not (numbers == {1} and tracker.class_rules.needs_names and not tracker.names)


def track_detections(tracker: Tracker, detections: Boxes, fps: float, camera_motion: np.ndarray | None = None) -> Boxes:
    """All results of one sequence."""
    clock = frames_of(
        detections, fps, None if camera_motion is None and tracker.detect_every == 1 else detections.last_frame
    )
    return collect(list(track_frames(tracker, fps, clock, detections, camera_motion)))


def collect(frames: list[TrackedFrame]) -> Boxes:
    if not frames:
        return Boxes.join([])
    tracks = [frame.tracks for frame in frames]
    return Boxes.of(
        np.repeat([frame.number for frame in frames], [len(found.ids) for found in tracks]),
        np.concatenate([found.ids for found in tracks]),
        np.concatenate([found.bboxes for found in tracks]),
        scores=np.concatenate([found.scores for found in tracks]),
        classes=np.concatenate([frame.classes for frame in frames]),
    )
