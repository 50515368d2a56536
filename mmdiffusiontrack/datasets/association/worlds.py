"""Whole scenes, generated: objects that move in metres, and a camera that films them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.association.boxes import areas
from mmdiffusiontrack.datasets.association.noise import Random, log_uniform, sometimes, sway
from mmdiffusiontrack.datasets.association.sequences import LabelledSequence
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.registry import DATASETS

IMAGE_SIZES = ((1920, 1080), (1280, 720), (640, 480), (1242, 375), (1080, 1920), (1024, 1024))
MAX_OBJECTS = 300


@dataclass
class Stage:
    """A camera above the ground, for T frames. x is to the right, y ahead and z up."""

    random: Random
    times: np.ndarray  # (T,) seconds
    fps: float
    image_size: tuple[int, int]
    focal: float  # pixels
    pitch: float = 0  # downward, in radians
    height: float = 1
    depth: float = 1  # of the typical object
    speed: float = 0  # of the camera, ahead

    def aim(self, depth: float, degrees: float, least_height: float = 0) -> None:
        """Look down by `degrees`, at ground that is `depth` away."""
        self.depth, self.pitch = depth, np.radians(degrees)
        self.height = max(depth * np.sin(self.pitch), least_height)

    @property
    def width(self) -> float:
        """Of the view, in metres, at the typical depth."""
        return self.depth * self.image_size[0] / self.focal

    def count(self, at_once: float, speed: float) -> int:
        """How many objects of that `speed` keep about `at_once` in view."""
        passes = self.times[-1] * (speed + self.speed) / self.width
        return int(np.clip(round(at_once * (1 + passes)), 1, MAX_OBJECTS))

    def noise(self, seconds: float, *shape: int) -> np.ndarray:
        """(T, *shape) smooth and standard normal."""
        return sway(self.random, (len(self.times), *shape), seconds * self.fps)

    def spots(self, count: int, spread: float = 2.2) -> np.ndarray:
        """(count, 2) places on the ground that are in view, up to `spread` times nearer or farther than is typical."""
        half_view = np.arctan(self.image_size[1] / 2 / self.focal)
        near, far = self.height / np.tan(np.maximum(self.pitch + np.array([half_view, -half_view]), 1e-3))
        if self.pitch < 1:
            near, far = max(0.6 * near, self.depth * np.cos(self.pitch) / spread**1.5), min(far, self.depth * spread)
        ys = near + (far - near) * self.random.random(count)
        depths = ys * np.cos(self.pitch) + self.height * np.sin(self.pitch)
        return np.column_stack([self.random.uniform(-0.52, 0.52, count) * depths * self.width / self.depth, ys])

    def paths(self, velocities: np.ndarray, spots: np.ndarray) -> np.ndarray:
        """(T, n, 2) for `velocities` (T, n, 2). Each passes its spot, as the camera sees it, at a time of its own."""
        count, paths = len(spots), velocities.cumsum(0) / self.fps
        frames = self.random.integers(len(self.times), size=count)
        return paths - paths[frames, np.arange(count)] + spots + self.speed * self.times[frames, None] * [0, 1]


class Population(NamedTuple):
    """n objects over T frames, in metres."""

    paths: np.ndarray  # (T, n, 2) on the ground
    sizes: np.ndarray  # (n, 3) length, breadth, height
    headings: np.ndarray | float = 0.0  # of the length, from x; broadcasts to (T, n)
    poses: np.ndarray | float = 0.0  # log factors of the boxes' widths and heights; broadcasts to (T, n, 2)


def _directions(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], -1)


def _people(random: Random, count: int) -> np.ndarray:
    return np.exp(random.normal(0, [0.12, 0.12, 0.07], (count, 3))) * [0.5, 0.45, 1.7]


def walkers(stage: Stage) -> Population:
    """People who pass or stand, alone and in groups, from eye level or from above."""
    random = stage.random
    is_level = random.random() < 0.6
    stage.aim(log_uniform(random, 6, 35), random.uniform(-2, 6) if is_level else random.uniform(12, 80), 1.5)
    stage.speed = sometimes(random, 0.35 * is_level, 0.7, 8)
    count = stage.count(log_uniform(random, 0.7, 35), 1.2)
    angles = random.uniform(0, np.pi) + np.pi * random.integers(2, size=count)
    angles = angles + log_uniform(random, 0.05, 2) * random.standard_normal(count) + 0.25 * stage.noise(3, count)
    speeds = random.normal(1.3, 0.3, count) * np.clip(stage.noise(6, count) + random.uniform(0.5, 3), 0, 1)
    paths = stage.paths(speeds[..., None] * _directions(angles), stage.spots(count))
    leaders = np.maximum.accumulate(np.arange(count) * (random.random(count) > random.uniform(0, 0.5)))
    beside = (np.arange(count) - leaders)[:, None] * 0.7 * _directions(random.uniform(0, 7, count))[leaders]
    gait = np.sin(stage.times[:, None] * random.normal(11, 1, count) + random.uniform(0, 7, count))
    poses = (gait * speeds[:, leaders] * np.abs(np.cos(angles[:, leaders])))[..., None] * [random.uniform(0, 0.2), 0.005]
    paths = paths[:, leaders] + beside + 0.08 * stage.noise(2, count, 2)
    return Population(paths, _people(random, count), poses=poses + stage.noise(1, count, 2) * [0.07, 0.01])


def players(stage: Stage) -> Population:
    """Dancers, players or penned animals: they stay in view, cross often and change shape."""
    random = stage.random
    is_level = random.random() < 0.7
    stage.aim(stage.focal / stage.image_size[1] * log_uniform(random, 3.2, 7 if is_level else 20), 4 if is_level else 25, 1.3)
    count, pace = round(log_uniform(random, 3, 20)), log_uniform(random, 0.8, 4)
    roaming = min(log_uniform(random, 0.4, 2.5), stage.depth / 5) * np.array([1.3, 0.7])
    paths = stage.spots(count, 1.25) * [0.6, 1] + roaming * stage.noise(2 * pace, count, 2)
    paths += 0.12 * stage.noise(0.4, count, 2) + random.uniform(0, 0.5) * stage.noise(pace / 2, 1, 2)
    together, seconds = random.uniform(0, 0.8), log_uniform(random, 0.15, 0.5)
    poses = together * stage.noise(seconds, 1, 2) + (1 - together**2) ** 0.5 * stage.noise(seconds, count, 2)
    poses = (poses + 0.25 * poses**2 * [1, -1] * (poses * [1, -1] > 0)) * [0.27, 0.07] * random.uniform(0.4, 1.2)
    paths[..., 0] += 0.15 * stage.noise(seconds, count) * np.maximum(poses[..., 0] + 0.3, 0)  # an arm on one side
    return Population(paths, _people(random, count) * [1.35, 1, 1], poses=poses)


def traffic(stage: Stage) -> Population:
    """Lanes of vehicles, some parked, from a car, a bridge or a drone."""
    random = stage.random
    is_driving = random.random() < 0.5
    if is_driving:
        stage.aim(log_uniform(random, 18, 40), random.uniform(-2, 3), 1.5)
    else:
        stage.aim(log_uniform(random, 30, 200), random.uniform(12, 90))
    pace = log_uniform(random, 3, 22)
    stage.speed = pace * random.uniform(0, 1.1) if is_driving else sometimes(random, 0.4, 1, 10)
    count, lanes = stage.count(log_uniform(random, 1.5, 14 if is_driving else 45), pace / 2), random.integers(2, 9)
    road = np.pi / 2 + random.normal(0, 0.03) if is_driving else random.uniform(0, np.pi)
    lane = random.integers(lanes, size=count)
    headings = np.full(count, road) + np.pi / 2 * (random.random(count) < random.choice([0, 0.25]))
    lane_speeds = pace * np.where(np.arange(lanes) < lanes // 2, 1, -1) * random.uniform(0.7, 1.2, lanes)
    lane_speeds[[0, -1]] *= random.random(2) < 0.5  # parked
    speeds = (lane_speeds * np.clip(stage.noise(10, lanes) * 0.5 + random.uniform(0.4, 1.5), 0, 1.2))[:, lane]
    turning = 0.6 * stage.noise(4, count) * (random.random(count) < 0.1) * (speeds != 0)
    spots, across = stage.spots(count), _directions(headings - np.pi / 2)
    middle = spots.mean(0) * [not is_driving, 1]
    spots += across * (3.4 * ((lanes - 1) // 2 - lane) - ((spots - middle) * across).sum(1))[:, None]
    velocities = (speeds * (1 + 0.06 * stage.noise(4, count)))[..., None] * _directions(headings + turning)
    paths = stage.paths(velocities, spots)
    gaps = np.linalg.norm(paths[len(paths) // 2, :, None] - paths[len(paths) // 2], axis=2)
    apart = ~np.tril((gaps < 5.5) & (lane[:, None] == lane), -1).any(1)
    sizes = np.exp(random.normal(0, 0.09, (count, 3)) + 0.6 * (random.random((count, 1)) < 0.08)) * [4.3, 1.8, 1.5]
    return Population(paths[:, apart], sizes[apart], (headings + turning)[:, apart])


def _flat(stage: Stage, least_pixels: float, most_pixels: float) -> None:
    """Look straight down, from where a metre is this many pixels in a 1,000 pixel image."""
    pixels = log_uniform(stage.random, least_pixels, most_pixels) * np.sqrt(np.prod(stage.image_size)) / 1000
    stage.aim(stage.focal / pixels, 90)


def swarm(stage: Stage) -> Population:
    """Insects, fish or birds, a metre long: they share a current or none, and dart, rest and flap."""
    random = stage.random
    _flat(stage, 15, 130)
    current, pace = sometimes(random, 0.5, 0.3, 8), log_uniform(random, 0.4, 9)
    count = stage.count(log_uniform(random, 3, 40), current + pace / 4)
    effort = np.exp(random.uniform(0, 1) * (stage.noise(log_uniform(random, 0.3, 4), count) - 0.7))
    velocities = pace * effort[..., None] * stage.noise(log_uniform(random, 0.08, 3), count, 2)
    velocities += current * (_directions(random.uniform(0, 7, 1)) + 0.4 * stage.noise(3, 1, 2))
    sizes = np.exp(random.normal(0, log_uniform(random, 0.04, 0.5), (count, 1))) * [1, random.uniform(0.35, 1), 0.1]
    beats = np.sin(stage.times[:, None] * log_uniform(random, 6, 40) * random.normal(1, 0.1, count) + np.arange(count))
    poses = beats[..., None] * [sometimes(random, 0.3, 0.03, 0.2), sometimes(random, 0.4, 0.05, 0.45)]
    headings = random.uniform(0, 7, count) * (current == 0) + stage.noise(2, count) * random.uniform(0, 1)
    poses = poses + log_uniform(random, 0.01, 0.12) * stage.noise(0.2, count, 2)
    return Population(stage.paths(velocities, stage.spots(count)), sizes, headings, poses)


def belt(stage: Stage) -> Population:
    """Like things in rows, which move and halt together."""
    random = stage.random
    _flat(stage, 30, 200)
    stage.aim(stage.depth, random.uniform(45, 90))
    pace, rows = min(log_uniform(random, 0.5, 25), stage.width * stage.fps / 6), random.integers(1, 5)
    travel = (pace * np.clip(stage.noise(3) + random.uniform(0.5, 6), 0, 1)).cumsum() / stage.fps
    spacing = log_uniform(random, 1.3, 8)
    count = min(int((travel[-1] + stage.width) / spacing + 1) * rows, MAX_OBJECTS)
    along = (np.arange(count) // rows + random.uniform(0, 1 - 1.2 / spacing, count)) * spacing - stage.width / 2
    angle = random.choice([0, np.pi / 2, np.pi, random.uniform(0, 7)])
    places = stage.spots(50).mean(0) + 1.4 * (np.arange(count) % rows - rows / 2)[:, None] * _directions(angle + np.pi / 2)
    paths = places + (travel[:, None] - along)[..., None] * _directions(angle)
    sizes = np.exp(random.normal(0, log_uniform(random, 0.01, 0.2), (count, 3))) * [1, random.uniform(0.5, 1), 0.5]
    return Population(paths, sizes, angle)


def thrown(stage: Stage) -> Population:
    """A few small things that fly several times their size a frame, straight or falling and bouncing."""
    random = stage.random
    _flat(stage, 8, 45)
    pace = log_uniform(random, 0.4, 4.5) * stage.fps
    count = min(stage.count(log_uniform(random, 0.3, 3), pace), 40)
    angles = random.choice([0, np.pi / 2, random.uniform(0, 7)]) + sometimes(random, 0.7, 0.05, 3) * random.normal(size=count)
    velocities = pace * random.uniform(0.7, 1.2, (count, 1)) * _directions(angles) * np.ones((len(stage.times), 1, 1))
    if random.random() < 0.6:
        flights = stage.times[:, None] * stage.fps / log_uniform(random, 15, 80) + random.random(count)
        velocities[..., 1] = pace * random.uniform(0.3, 1) * (1 - 2 * (flights % 1))
    sizes = np.exp(random.normal(0, 0.1, (count, 1))) * [1, 1, 0.01]
    return Population(stage.paths(velocities, stage.spots(count)), sizes)


KINDS: dict[str, Callable[[Stage], Population]] = {
    kind.__name__: kind for kind in (walkers, players, traffic, swarm, belt, thrown)
}


def film(stage: Stage, crowd: Population) -> tuple[np.ndarray, np.ndarray]:
    """The boxes (T, n, 4) of a population, and its depths (T, n). A moving camera also turns and nods."""
    random, (length, breadth, height) = stage.random, crowd.sizes.T
    yaw = stage.noise(4, 1) * sometimes(random, 0.7 * (stage.speed > 0), 0.01, 0.3)
    pitch = stage.pitch + stage.noise(0.2, 1) * sometimes(random, stage.speed > 0, 0.0005, 0.006)
    xs, ys = crowd.paths[..., 0], crowd.paths[..., 1] - stage.speed * stage.times[:, None]
    xs, ys = xs * np.cos(yaw) + ys * np.sin(yaw), ys * np.cos(yaw) - xs * np.sin(yaw)
    drops = stage.height - height / 2
    depths = ys * np.cos(pitch) + drops * np.sin(pitch)
    scales = stage.focal / np.maximum(depths, 0.1)
    right, down = xs * scales / stage.focal, (drops * np.cos(pitch) - ys * np.sin(pitch)) * scales / stage.focal
    # An edge of the cuboid adds to the box as far as it crosses the line of sight.
    cos, sin = np.cos(crowd.headings - yaw), np.sin(crowd.headings - yaw)
    slant, tilt = right * np.cos(pitch), np.sin(pitch) + down * np.cos(pitch)
    widths = length * np.abs(cos - sin * slant) + breadth * np.abs(sin + cos * slant) * (length > 0.8)
    widths = np.maximum(widths, breadth) + height * np.abs(right * np.sin(pitch))
    heights = (length * np.abs(sin) + breadth * np.abs(cos)) * np.abs(tilt)
    heights = heights + height * np.abs(np.cos(pitch) - down * np.sin(pitch))
    halves = np.stack([widths, heights], -1) * scales[..., None] / 2
    stretched = halves * np.exp(crowd.poses)
    centres = np.stack([right, down], -1) * stage.focal + np.divide(stage.image_size, 2)
    centres[..., 1] += (halves - stretched)[..., 1] * (stage.pitch < 1)  # feet stay on the ground
    return np.concatenate([centres - stretched, centres + stretched], -1), depths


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

    def draw(self, random: Random, frames_at: Callable[[float], tuple[int, int]]) -> tuple[LabelledSequence, np.ndarray]:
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
        if kind != "players" and len(truth) and random.random() < 0.3:
            truth = _with_successors(truth, stage)
        scene = LabelledSequence(kind, fps, range(1, length + 1), truth, image_size=size, is_cut_by_border=False)
        return scene, np.arange(1, length + 1)


def _with_successors(truth: Boxes, stage: Stage) -> Boxes:
    """Soon after an object has left, one like it comes the other way, as in a corridor."""
    random, count = stage.random, truth.ids.max() + 1
    exits = np.zeros(count, int)
    exits[truth.ids] = truth.frames
    delays = 2 + (stage.fps * random.uniform(0, 1, count) ** 2).astype(int)
    twins = truth[(random.random(count) < random.uniform(0.3, 1))[truth.ids]]
    frames = (2 * exits + delays)[twins.ids] - twins.frames
    changes = random.normal(0, log_uniform(random, 0.005, 0.15), (count, 4))[twins.ids].clip(-0.3, 0.3)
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
