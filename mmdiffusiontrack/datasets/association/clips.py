"""Random training clips: at mixed frame rates, with varied detectors, cameras and cues."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mmdiffusiontrack.association.boxes import areas
from mmdiffusiontrack.datasets.association.detector import jittered, simulate_detections, with_impostors
from mmdiffusiontrack.datasets.association.noise import Random, drift_along_tracks, log_uniform, sometimes, sway
from mmdiffusiontrack.datasets.association.sequences import LabelledSequence
from mmdiffusiontrack.datasets.association.simulated_cues import embeddings, noisy_distances
from mmdiffusiontrack.io.mot import Boxes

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
    hide: float = 0.2  # something stands in front of a part of the scene
    degrade: float = 0.2  # more jitter and misses for real detections
    rescore: float = 0.35  # another calibration of the scores
    any_detector: float = 0.85  # a simulated one is anything from perfect to cluttered, and not a good one
    compensate: float = 0.25  # camera motion is given, if known
    hide_border: float = 0.45  # the image's size is not given
    distance: float = 0.12  # the cue is present: true where labelled, or else from the box's size
    appearance: float = 0.15  # simulated embeddings are present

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

        size, motion = sequence.image_size, None
        if is_compensated:
            motion = _motion_between(sequence.camera_motion, frames)
        else:
            camera = self._camera(sequence, truth, times, random)
            truth, found, size = camera.film(truth), found and camera.film(found), camera.image_size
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
        if random.random() < self.appearance:
            cues.setdefault("appearance", embeddings(found, random))
        size = None if random.random() < self.hide_border else size
        return Clip(times, truth, found, cues, motion, size, sequence.images and sequence.images[frames[0] - 1])

    def _stride_and_length(self, random: Random, fps: float) -> tuple[int, int]:
        rate = log_uniform(random, random.choice([LOWEST_FPS, 1, 1.5]), max(fps / 2, 2))
        stride = max(round(fps / rate), 1) if random.random() < self.skip_frames else 1
        length = self.length * min((fps / stride / 20) ** 0.4, 1) * random.uniform(0.5, 1)
        return stride, max(round(length * (3 if random.random() < 0.04 else 1)), 4)

    def _camera(self, sequence: LabelledSequence, truth: Boxes, times: np.ndarray, random: Random) -> "_Camera":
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
            scales, offsets = _camera_moves(times, np.sqrt(np.median(areas(truth.bboxes))), view, random)
            renewal = random.integers(len(times)) if random.random() < 0.08 else renewal
        scales[:, 0] *= random.choice([-1, 1])
        scales[renewal:, 0] *= -1
        if random.random() < self.stretch:
            stretch = np.array([log_uniform(random, 0.5, 3), 1])
            scales, offsets, view = scales * stretch, offsets * stretch, view * stretch
        clips_boxes = random.random() < 0.7 and (share < 1 or not is_cut or bool(offsets.any()))
        is_turned = random.random() < 0.4 * self.stretch  # as seen from above
        offsets = offsets + view / 2 - scales * middle
        return _Camera(scales, offsets, view, renewal, clips_boxes, random.uniform(0.1, 0.5), is_turned)

    def _detected(self, truth: Boxes, found: Boxes | None, fps: float, random: Random) -> tuple[Boxes, Boxes]:
        if found is None:
            found = simulate_detections(truth, fps, random, self.any_detector)
            if (found.scores < 0.5).any() and random.random() < 0.4 * self.any_detector:
                truth, found = with_impostors(truth, found, random)
        elif random.random() < self.degrade:
            found = jittered(found, random, log_uniform(random, 0.005, 0.06))
            found = found[drift_along_tracks(random, found, 1, fps * log_uniform(random, 0.01, 1))[:, 0] < random.uniform(0.8, 3)]
        if len(found) and (found.scores < 1).any() and random.random() < self.hide:
            centres = (found.bboxes[:, :2] + found.bboxes[:, 2:]) / 2
            row = random.integers(len(found))
            reach = (found.bboxes[row, 2:] - found.bboxes[row, :2]) * [log_uniform(random, 0.3, 1.5), log_uniform(random, 0.5, 5)]
            found = found[(np.abs(centres - centres[row]) > reach).any(1)]
        if random.random() < self.rescore:
            found = replace(found, scores=_rescored(found.scores, random))
        return truth, found[found.scores >= 0.05]


@dataclass(frozen=True)
class _Camera:
    """Films a sequence's boxes anew: a point goes to `scales * point + offsets`, both (T, 2)."""

    scales: np.ndarray
    offsets: np.ndarray
    view: np.ndarray  # width and height
    renewal: int  # the frame of a cut, after which all objects are others
    clips_boxes: bool
    least_inside: float  # share of a box
    is_turned: bool

    @property
    def image_size(self) -> tuple[float, float]:
        width, height = self.view.tolist()
        return (height, width) if self.is_turned else (width, height)

    def film(self, boxes: Boxes) -> Boxes:
        corners = boxes.bboxes.reshape(-1, 2, 2) * self.scales[boxes.frames, None] + self.offsets[boxes.frames, None]
        bboxes = np.hstack([np.minimum(corners[:, 0], corners[:, 1]), np.maximum(corners[:, 0], corners[:, 1])])
        ids = np.where(boxes.ids < 0, boxes.ids, 2 * boxes.ids + (boxes.frames >= self.renewal))
        bboxes = bboxes[:, [1, 0, 3, 2]] if self.is_turned else bboxes
        return self.within_view(replace(boxes, bboxes=bboxes, ids=ids), self.least_inside)

    def within_view(self, boxes: Boxes, least_inside: float = 0.02) -> Boxes:
        inside = boxes.bboxes.clip(0, self.image_size * 2)
        is_seen = (areas(inside) >= least_inside * areas(boxes.bboxes)) & (inside[:, 2:] - inside[:, :2] > 2).all(1)
        return (replace(boxes, bboxes=inside) if self.clips_boxes else boxes)[is_seen]


def _excerpt(boxes: Boxes, frames: np.ndarray) -> Boxes:
    """The boxes of `frames`, which are renumbered from 0. `visibility` becomes each one's row in `boxes`."""
    starts = np.searchsorted(boxes.frames, frames)
    counts = np.searchsorted(boxes.frames, frames, "right") - starts
    rows = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
    return replace(boxes[rows], frames=np.repeat(np.arange(len(frames)), counts), visibility=rows)


def _after_drops(length: int, fps: float, random: Random) -> np.ndarray:
    """A mask of the frames that are left when single ones, or one run of up to 2.5 seconds, are dropped."""
    if random.random() < 0.6:
        return random.random(length) > random.uniform(0.05, 0.4)
    start = random.integers(2, length - 2)
    return (np.arange(length) < start) | (np.arange(length) > start + fps * log_uniform(random, 0.15, 2.5))


def _camera_moves(times: np.ndarray, box_size: float, view: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """Zooms and shifts (T, 2): any of a tremor, a slow pan, a slow zoom and a few sudden pans."""
    length, fps = len(times), (len(times) - 1) / times[-1]
    offsets = sway(random, (length, 2), fps * log_uniform(random, 0.03, 0.4)) * sometimes(random, 0.6, 0.01, 0.25) * box_size
    offsets += sway(random, (length, 2), fps * log_uniform(random, 1, 5)) * sometimes(random, 0.5, 0.02, 0.25) * view * [1, 0.4]
    for _ in range(random.poisson(0.6)):
        seconds = log_uniform(random, 0.1, 1)
        travel = min(log_uniform(random, 0.15, 0.9) * box_size * max(seconds * fps, 1), 0.3 * view[0])
        progress = np.clip((times - random.uniform(0, times[-1])) / seconds, 0, 1)[:, None]
        offsets += (progress - 0.5) * travel * np.clip(random.normal(0, [2, 0.4]), -1, 1)
    zooms = np.exp(sway(random, (length, 1), fps * log_uniform(random, 1, 5)) * sometimes(random, 0.25, 0.03, 0.3))
    return np.tile(zooms, 2), offsets


def _rescored(scores: np.ndarray, random: Random) -> np.ndarray:
    """Scores as other detectors give them: cut off, sharper, flatter, scaled, or all 1. 0 drops a box."""
    scores = np.where(scores < random.choice([0.05, 0.05, 0.1, 0.25, 0.5]), 0, scores)
    kind = random.random()
    if kind < 0.15:
        return (scores > random.uniform(0.2, 0.5)).astype(float)
    if kind < 0.3:
        return scores * random.uniform(0.2, 0.8)
    odds = (scores / (1.001 - scores)) ** log_uniform(random, 0.6, 2.2) * np.exp(random.uniform(-1.5, 2))
    return odds / (1 + odds) if kind < 0.8 else scores


def _motion_between(motions: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(T, 2, 3) from each of `frames` to the next, by chaining the motions of the frames between."""
    chained = np.tile(np.eye(3), (len(frames), 1, 1))
    for index in range(1, len(frames)):
        for frame in range(frames[index - 1] + 1, frames[index] + 1):
            chained[index, :2] = motions[frame] @ chained[index]
    return chained[:, :2]
