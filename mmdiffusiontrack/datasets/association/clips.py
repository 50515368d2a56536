"""Random training clips: at mixed frame rates, with varied detectors, cameras and cues."""

from dataclasses import dataclass, replace

import numpy as np

from mmdiffusiontrack.datasets.association.detector import (
    Random,
    drifting_noise,
    log_uniform,
    occlusion,
    simulate_detections,
)
from mmdiffusiontrack.datasets.association.sequences import NOBODY, LabelledSequence
from mmdiffusiontrack.io.mot import Boxes


@dataclass(frozen=True)
class Clip:
    frames: np.ndarray  # (T,) the sequence's frame numbers, in the order of play
    times: np.ndarray  # (T,) seconds
    detections: Boxes
    cues: dict[str, np.ndarray]  # a row per detection
    camera_motion: np.ndarray | None  # (T, 2, 3)


@dataclass(frozen=True)
class ClipSampler:
    """Each field but `length` is the probability of a change to a clip."""

    length: int = 120  # frames
    skip_frames: float = 0.3  # a lower or uneven frame rate
    reverse: float = 0.3
    stretch: float = 0.1  # other shapes of object
    shake: float = 0.15  # an unsteady camera
    rescore: float = 0.3  # another calibration of the scores
    visible_only: float = 0.0  # a simulated detector boxes only what is visible
    compensate: float = 0.4  # camera motion is given, if known
    distance: float = 0.2  # the cue is present: true where labelled, or else from the box's size
    appearance: float = 0.12  # simulated embeddings are present

    def __call__(self, sequence: LabelledSequence, random: Random) -> Clip:
        stride = (
            int(random.integers(2, max(round(sequence.fps / 5), 2) + 1)) if random.random() < self.skip_frames else 1
        )
        span = self.length * stride
        # Clips may overhang the ends, so that all frames are drawn equally often.
        earliest = sequence.frames.start - span // 2
        start = int(random.integers(earliest, max(sequence.frames.stop - span // 2, sequence.frames.start)))
        frames = np.arange(max(start, sequence.frames.start), min(start + span, sequence.frames.stop), stride)
        if stride > 1 and random.random() < 0.3:
            frames = frames[random.random(len(frames)) > 0.15]
        truth = sequence.truth[np.isin(sequence.truth.frames, frames)]
        if not len(truth):
            return Clip(frames[:0], np.empty(0), truth, {}, None)

        cues: dict[str, np.ndarray] = {}
        if sequence.detections is None:
            identities = np.unique(truth.ids, return_inverse=True)[1]
            visible_only = self.visible_only > 0 and random.random() < self.visible_only
            objects = replace(truth, ids=identities, distances=_distances(truth))
            found = simulate_detections(objects, sequence.fps / stride, random, visible_only)
            if visible_only and random.random() < 0.5:  # such detectors are often sure of everything that they report
                found = replace(found, scores=np.where(found.scores > 0.3, 1 - (1 - found.scores) ** 3, 0))
        else:
            rows = np.isin(sequence.detections.frames, frames)
            found, cues = sequence.detections[rows], {name: values[rows] for name, values in sequence.cues.items()}
        if len(found):
            cues = self._simulated_cues(found, truth, random) | cues
            if random.random() < self.rescore:
                found = replace(found, scores=_rescored(found.scores, random))

        motion = None
        if sequence.camera_motion is not None and random.random() < self.compensate:
            motion = _motion_between(sequence.camera_motion, frames)
        else:
            found = replace(found, bboxes=self._restaged(found, frames, sequence.fps, random))
            frames = frames[::-1] if random.random() < self.reverse else frames
        return Clip(frames, np.abs(frames - frames[0]) / sequence.fps, found, cues, motion)

    def _restaged(self, found: Boxes, frames: np.ndarray, fps: float, random: Random) -> np.ndarray:
        bboxes = found.bboxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] if random.random() < 0.5 else found.bboxes
        if random.random() < self.stretch:
            bboxes = bboxes * np.tile([log_uniform(random, 0.7, 5), 1], 2)
            bboxes = bboxes[:, [1, 0, 3, 2]] if random.random() < 0.3 else bboxes  # as seen from above
        if len(found) and random.random() < self.shake:
            path = Boxes.of(
                np.arange(frames[-1] - frames[0] + 1),
                np.zeros(frames[-1] - frames[0] + 1),
                np.zeros((frames[-1] - frames[0] + 1, 4)),
            )
            speeds = drifting_noise(random, path, 2, np.exp(-1 / (fps * log_uniform(random, 0.05, 1.5))))
            offsets = (
                speeds.cumsum(0)
                * [1, 0.4]
                * np.median(bboxes[:, 3] - bboxes[:, 1])
                * log_uniform(random, 0.15, 2)
                / fps
            )
            bboxes = bboxes + np.tile(offsets[found.frames - frames[0]], 2)
        return bboxes

    def _simulated_cues(self, found: Boxes, truth: Boxes, random: Random) -> dict[str, np.ndarray]:
        cues = {}
        is_measured = np.isfinite(truth.distances).any()
        if random.random() < (0.6 if is_measured and self.distance else self.distance) and (
            is_measured or np.isfinite(found.distances).any()
        ):
            noise = drifting_noise(random, found, 1, random.uniform(0.3, 0.95))[:, 0] * np.exp(
                0.4 * random.standard_normal(len(found))
            )
            distances = guess_missing_distances(found) * np.exp(
                log_uniform(random, 0.001 if is_measured else 0.01, 0.07) * noise
            )
            cues["distance"] = np.where(random.random(len(found)) < random.choice([0, 0, 0.3]), np.nan, distances)
        if random.random() < self.appearance:
            cues["appearance"] = _embeddings(found, random)
        return cues


def _distances(truth: Boxes) -> np.ndarray:
    """The labelled distances, or else a stand-in: the inverse of each object's height, smoothed over its track."""
    if np.isfinite(truth.distances).any():
        return truth.distances
    distances = np.empty(len(truth))
    for identity in np.unique(truth.ids):
        rows = np.flatnonzero(truth.ids == identity)
        heights = np.pad(np.log(truth.bboxes[rows, 3] - truth.bboxes[rows, 1]), 20, "edge")
        distances[rows] = np.exp(-np.convolve(heights, np.full(41, 1 / 41), "valid"))
    return distances


def guess_missing_distances(found: Boxes) -> np.ndarray:
    """A distance for every box, so that having one says nothing: where unknown, that of its class at its height."""
    heights, distances = found.bboxes[:, 3] - found.bboxes[:, 1], found.distances.copy()
    products, missing = distances * heights, np.isnan(distances)
    for class_id in np.unique(found.classes[missing]) if not missing.all() else ():
        alike = found.classes == class_id
        known = products[alike & ~missing] if (alike & ~missing).any() else products[~missing]
        distances[alike & missing] = np.median(known) / heights[alike & missing]
    return distances


def _embeddings(found: Boxes, random: Random) -> np.ndarray:
    """Each object's own direction, blurred by drift, by what all objects share and by whoever covers it."""
    width = 12
    own = random.standard_normal((found.ids.max() + 2, width))[found.ids]
    own[found.ids == NOBODY] = random.standard_normal(((found.ids == NOBODY).sum(), width))
    hidden, occluders = occlusion(found)
    mixed = own + random.uniform(0.3, 1) * hidden[:, None] * (own[occluders] - own)
    noise = drifting_noise(random, found, width, 0.95) + 0.5 * random.standard_normal(own.shape)
    return mixed + log_uniform(random, 0.15, 1.5) * noise + log_uniform(random, 0.2, 4) * random.standard_normal(width)


def _rescored(scores: np.ndarray, random: Random) -> np.ndarray:
    """Scores as other detectors give them: sharper, flatter, or all 1 past a threshold. 0 drops a box."""
    scores = np.where(scores < random.choice([0.1, 0.25, 0.5]), 0, scores)
    if random.random() < 0.15:
        return (scores > 0.4).astype(float)
    odds = (scores / (1.001 - scores)) ** log_uniform(random, 0.6, 2.2) * np.exp(random.uniform(-1.5, 2))
    return odds / (1 + odds)


def _motion_between(motions: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(T, 2, 3) from each of `frames` to the next, by chaining the motions of the frames between."""
    chained = np.tile(np.eye(3), (len(frames), 1, 1))
    for index in range(1, len(frames)):
        for frame in range(frames[index - 1] + 1, frames[index] + 1):
            chained[index, :2] = motions[frame] @ chained[index]
    return chained[:, :2]
