"""Whole scenes, generated: objects that move in metres, and a camera that films them."""

from collections.abc import Callable

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, log_uniform
from mmdiffusiontrack.datasets.association.labelled import LabelledSequence
from mmdiffusiontrack.datasets.association.populations import KINDS
from mmdiffusiontrack.datasets.association.stage import Stage, film
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.registry import DATASETS
from mmdiffusiontrack.trackers.boxes import areas

IMAGE_SIZES = ((1920, 1080), (1280, 720), (640, 480), (1242, 375), (1080, 1920), (1024, 1024))


@DATASETS.register_module()
class SimulatedScenes:
    """A source for `AssociationDataset` that makes a new scene for each clip.

    Args:
        kinds: The share of each of KINDS.
        weight: This source's share of the training clips.
    """

    sequences: tuple[LabelledSequence, ...] = ()

    def __init__(self, kinds: dict[str, float] | None = None, weight: float = 1.0) -> None:
        self.kinds, self.weight = kinds or dict.fromkeys(KINDS, 1.0), weight
        if unknown := self.kinds.keys() - KINDS.keys():
            raise InputError(f"The kinds of scene are {', '.join(KINDS)}, not {', '.join(unknown)}.")

    def draw(
        self, random: Random, frames_at: Callable[[float], tuple[int, int]]
    ) -> tuple[LabelledSequence, np.ndarray]:
        """A scene and its frames. `frames_at` gives a clip's stride and length, for a video of some frame rate."""
        shares = np.array(list(self.kinds.values()))
        kind, rate = random.choice(list(self.kinds), p=shares / shares.sum()), random.choice([10, 15, 25, 30, 30, 60])
        stride, length = frames_at(rate)
        fps = rate / stride if kind in ("walkers", "traffic") else max(rate / stride, 2 if kind == "players" else 5)
        size = IMAGE_SIZES[random.choice(len(IMAGE_SIZES), p=[0.4, 0.25, 0.15, 0.08, 0.06, 0.06])]
        stage = Stage(random, np.arange(length) / fps, fps, size, max(size) * log_uniform(random, 0.55, 1.8))
        crowd = KINDS[kind](stage)
        boxes, depths = film(stage, crowd)
        is_there = (depths > 0.5 * crowd.sizes.max(1)) & (depths < 3.5 * stage.depth) & _lifespans(stage, boxes, kind)
        is_there &= areas(boxes.clip(0, size * 2)) > 0.1 * areas(boxes)
        frames, ids = is_there.nonzero()
        truth = Boxes.of(frames + 1, ids, boxes[is_there], distances=depths[is_there])
        if len(truth) and random.random() < {"players": 0, "passers": 0.9}.get(kind, 0.25):
            truth = _with_successors(truth, stage)
        scene = LabelledSequence(kind, fps, range(1, length + 1), truth, image_size=size, is_cut_by_border=False)
        return scene, np.arange(1, length + 1)


def _with_successors(truth: Boxes, stage: Stage) -> Boxes:
    """Soon after an object has left, one like it comes the other way, as in a corridor."""
    random, count = stage.random, truth.ids.max() + 1
    exits = np.zeros(count, int)
    exits[truth.ids] = truth.frames
    delays = 2 + (2.8 * stage.fps * random.random(count) ** 3).astype(int)
    twins = truth[(random.random(count) < random.uniform(0.5, 1.5))[truth.ids]]
    frames = (2 * exits + delays)[twins.ids] - twins.frames
    changes = random.normal(0, log_uniform(random, 0.003, 0.15), (count, 4))[twins.ids].clip(-0.3, 0.3)
    bboxes = twins.bboxes + changes * np.tile(twins.bboxes[:, 2:] - twins.bboxes[:, :2], 2)
    twins = Boxes.of(frames, twins.ids + count, bboxes, distances=twins.distances)
    return Boxes.join([truth, twins[twins.frames <= len(stage.times)]])


def _lifespans(stage: Stage, boxes: np.ndarray, kind: str) -> np.ndarray:
    """(T, n): in some scenes, objects come and go in mid-image, anywhere or at a few doors."""
    random, (length, count) = stage.random, boxes.shape[:2]
    if kind == "players" or random.random() < (0.4 if kind == "swarm" else 0.65):
        return np.ones((length, count), bool)
    if random.random() < 0.5:
        ends = random.random((length, count)) < 1 / (stage.fps * log_uniform(random, 3, 30))
    else:
        doors = random.random((random.integers(1, 4), 1, 1, 2)) * stage.image_size
        offsets = ((boxes[..., :2] + boxes[..., 2:]) / 2 - doors) / stage.image_size
        ends = (np.abs(offsets) < random.uniform(0.03, [0.25, 0.1])).all(3).any(0)
    spells = ends.cumsum(0)
    return ~ends & (spells == spells[random.integers(length, size=count), np.arange(count)])
