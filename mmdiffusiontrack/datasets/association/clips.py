"""Random training clips: at mixed frame rates, with varied detectors, cameras and cues."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, log_uniform
from mmdiffusiontrack.datasets.association.labelled import LabelledSequence
from mmdiffusiontrack.datasets.association.restaging import Restaging, camera_moves, leavers_renamed
from mmdiffusiontrack.datasets.association.simulated_cues import noisy_distances
from mmdiffusiontrack.datasets.association.simulated_detector import (
    behind_an_obstacle,
    degraded,
    rescored,
    simulate_detections,
    with_impostors,
)
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.trackers.boxes import areas

LOWEST_FPS = 0.5
CROWD = 32  # boxes a frame: larger scenes are usually cropped, as many small clips teach more than a few large ones


@dataclass(frozen=True)
class Clip:
    """T frames, numbered from 0 in the order of play."""

    times: np.ndarray  # (T,) seconds
    truth: Boxes
    detections: Boxes  # their `ids` are those of the objects that they cover, or NOBODY
    cues: dict[str, np.ndarray]  # a row per detection
    camera_motion: np.ndarray | None  # (T, 2, 3)
    image_size: tuple[float, float] | None
    first_image: Any = None  # its path, if the sequence has images


@dataclass(frozen=True)
class ClipSampler:
    """Each field but `length` is the probability of a change to a clip."""

    length: int = 160  # frames, at most
    skip_frames: float = 0.55  # a lower or uneven frame rate
    retime: float = 0.3  # faster or slower motion
    reverse: float = 0.3
    stretch: float = 0.1  # other shapes of object
    shake: float = 0.25  # a camera that shakes, pans, zooms or cuts
    crop: float = 0.15  # a smaller view, which objects enter and leave
    forget_leavers: float = 0.7  # an object that leaves a restaged view is another when it comes back
    hide: float = 0.2  # something stands in front of a part of the scene
    degrade: float = 0.2  # more jitter and misses for real detections
    rescore: float = 0.35  # another calibration of the scores
    any_detector: float = 0.85  # a simulated one is anything from perfect to cluttered, and not a good one
    compensate: float = 0.25  # camera motion is given, if known
    hide_border: float = 0.45  # the image's size is not given
    distance: float = 0.12  # the cue is present: true where labelled, or else from the box's size

    def __call__(self, source: Any, random: Random) -> Clip | None:
        """A clip from one of the source's sequences. None if it came out empty."""
        sequence, frames = source.draw(random, partial(self._stride_and_length, random))
        if len(frames) > 8 and random.random() < 0.25 * self.skip_frames:
            frames = frames[_after_drops(len(frames), sequence.fps / (frames[1] - frames[0]), random)]
        is_compensated = sequence.camera_motion is not None and random.random() < self.compensate
        if not is_compensated and random.random() < self.reverse:
            frames = frames[::-1]
        times = np.abs(frames - frames[0]) / sequence.fps
        times *= log_uniform(random, 0.4, 2) if random.random() < self.retime else 1
        truth = _excerpt(sequence.truth, frames)
        found = sequence.detections and _excerpt(sequence.detections, frames)
        if len(truth) and random.random() < 0.6 * self.any_detector:  # many users track one class
            kept = random.choice(truth.classes)
            truth, found = truth[truth.classes == kept], found and found[np.isin(found.classes, (kept, -1))]
        if len(frames) < 3 or not len(truth):
            return None

        size: Any = sequence.image_size
        motion = None
        if is_compensated:
            motion = _motion_between(sequence.camera_motion, frames)
        else:
            camera = self._camera(sequence, truth, times, random)
            truth, found, size = camera.film(truth), found and camera.film(found), camera.image_size
            has_new_border = camera.clips_boxes or not sequence.is_cut_by_border
            if random.random() < self.forget_leavers and has_new_border and len(truth):
                truth, found = leavers_renamed(truth, found, times, size)
        if not len(truth) or (found is not None and not len(found)):
            return None
        truth, found = self._detected(truth, found, (len(times) - 1) / times[-1], random)
        if not is_compensated:
            found = camera.within_view(found)
        if not len(found) or not len(truth):
            return None
        # A real detection's `visibility` holds its row in the sequence, by which a user's own cues are found.
        cues = {name: values[found.visibility.astype(int)] for name, values in sequence.cues.items()}
        if random.random() < self.distance * (3 if sequence.detections and np.isfinite(truth.distances).any() else 1):
            cues.setdefault("distance", noisy_distances(found, random))
        size = None if random.random() < self.hide_border else size
        return Clip(times, truth, found, cues, motion, size, sequence.images and sequence.images[frames[0] - 1])

    def _stride_and_length(self, random: Random, fps: float) -> tuple[int, int]:
        rate = log_uniform(random, random.choice([LOWEST_FPS, 1, 1.5]), max(fps / 2, 2))
        stride = max(round(fps / rate), 1) if random.random() < self.skip_frames else 1
        length = self.length * min((fps / stride / 20) ** 0.4, 1) * random.uniform(0.5, 1)
        return stride, max(round(length * (3 if random.random() < 0.04 else 1)), 4)

    def _camera(self, sequence: LabelledSequence, truth: Boxes, times: np.ndarray, random: Random) -> Restaging:
        size = np.array(sequence.image_size or truth.bboxes[:, 2:].max(0), float)
        scales, offsets = np.ones((len(times), 2)), np.zeros((len(times), 2))
        is_cut = sequence.is_cut_by_border
        per_frame = len(sequence.detections or sequence.truth) / len(sequence.frames)
        share = min(CROWD / per_frame * random.uniform(0.5, 1.2), 1) if random.random() < 0.85 else 1
        share *= random.uniform(0.25, 0.9) if random.random() < self.crop else 1
        view = size * share ** np.array([0.65, 0.35])
        middle = truth.bboxes[random.integers(len(truth))].reshape(2, 2).mean(0)
        middle = np.clip(middle + view * random.uniform(-0.3, 0.3, 2), view / 2, size - view / 2)
        renewal = len(times)
        if random.random() < self.shake:
            scales, offsets = camera_moves(times, np.sqrt(np.median(areas(truth.bboxes))), view, random)
            renewal = int(random.integers(len(times))) if random.random() < 0.08 else renewal
        scales[:, 0] *= random.choice([-1, 1])
        scales[renewal:, 0] *= -1
        if random.random() < self.stretch:
            stretch = np.array([log_uniform(random, 0.5, 3), 1])
            scales, offsets, view = scales * stretch, offsets * stretch, view * stretch
        clips_boxes = random.random() < 0.7 and (share < 1 or not is_cut or bool(offsets.any()))
        is_turned = random.random() < 0.4 * self.stretch  # as seen from above
        offsets = offsets + view / 2 - scales * middle
        return Restaging(scales, offsets, view, renewal, clips_boxes, random.uniform(0.1, 0.5), is_turned)

    def _detected(self, truth: Boxes, found: Boxes | None, fps: float, random: Random) -> tuple[Boxes, Boxes]:
        if found is None:
            found = simulate_detections(truth, fps, random, self.any_detector)
            if (found.scores < 0.5).any() and random.random() < 0.4 * self.any_detector:
                truth, found = with_impostors(truth, found, random)
        elif random.random() < self.degrade:
            found = degraded(found, fps, random)
        if (found.scores < 1).any() and random.random() < self.hide:
            found = behind_an_obstacle(found, random)
        if random.random() < self.rescore:
            found = replace(found, scores=rescored(found.scores, random))
        return truth, found[found.scores >= 0.05]


def _excerpt(boxes: Boxes, frames: np.ndarray) -> Boxes:
    """The boxes of `frames`, which are renumbered from 0. `visibility` becomes each one's row in `boxes`."""
    starts = np.searchsorted(boxes.frames, frames)
    counts = np.searchsorted(boxes.frames, frames, "right") - starts
    rows = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
    return replace(boxes[rows], frames=np.repeat(np.arange(len(frames)), counts), visibility=rows)


def _after_drops(length: int, fps: float, random: Random) -> np.ndarray:
    """A mask of the frames that are left when single ones, or one run of up to 2.5 seconds, are dropped."""
    if random.random() < 0.6:
        return (random.random(length) > random.uniform(0.05, 0.4)) | (np.arange(length) == 0)
    start = random.integers(2, length - 2)
    return (np.arange(length) < start) | (np.arange(length) > start + fps * log_uniform(random, 0.15, 2.5))


def _motion_between(motions: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(T, 2, 3) from each of `frames` to the next, by chaining the motions of the frames between."""
    chained = np.tile(np.eye(3), (len(frames), 1, 1))
    for index in range(1, len(frames)):
        for frame in range(frames[index - 1] + 1, frames[index] + 1):
            chained[index, :2] = motions[frame] @ chained[index]
    return chained[:, :2]
