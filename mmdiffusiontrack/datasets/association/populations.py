"""The kinds of generated scene. Each aims the camera, and gives its objects' paths in metres."""

from collections.abc import Callable

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, log_uniform, sometimes
from mmdiffusiontrack.datasets.association.stage import MAX_OBJECTS, Population, Stage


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
    poses = (gait * speeds[:, leaders] * np.abs(np.cos(angles[:, leaders])))[..., None] * [
        random.uniform(0, 0.2),
        0.005,
    ]
    paths = paths[:, leaders] + beside + 0.08 * stage.noise(2, count, 2)
    return Population(paths, _people(random, count), poses=poses + stage.noise(1, count, 2) * [0.07, 0.01])


def passers(stage: Stage) -> Population:
    """A few people at a time who cross a narrow view at a steady pace, as at a gate."""
    random = stage.random
    stage.aim(stage.focal / stage.image_size[0] * log_uniform(random, 3, 9), random.choice([3, 3, 30, 80]), 1.2)
    count = stage.count(log_uniform(random, 0.3, 2.5), 1.4)
    angles = np.pi * random.integers(2, size=count) + sometimes(random, 0.6, 0.03, 0.6) * random.standard_normal(count)
    speeds = random.normal(1.5, 0.3, count) * (1 + sometimes(random, 0.6, 0.02, 0.15) * stage.noise(1, count))
    paths = stage.paths(speeds[..., None] * _directions(angles), stage.spots(count, 1.3))
    return Population(
        paths, _people(random, count), poses=sometimes(random, 0.6, 0.02, 0.1) * stage.noise(0.3, count, 2) * [1, 0.2]
    )


def players(stage: Stage) -> Population:
    """Dancers, players or penned animals: they stay in view, cross often and change shape."""
    random = stage.random
    is_level = random.random() < 0.7
    stage.aim(
        stage.focal / stage.image_size[1] * log_uniform(random, 3.2, 7 if is_level else 20), 4 if is_level else 25, 1.3
    )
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
    count, lanes = stage.count(log_uniform(random, 1.5, 14 if is_driving else 45), pace / 2), int(random.integers(2, 9))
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
    pace, rows = min(log_uniform(random, 0.5, 25), stage.width * stage.fps / 6), int(random.integers(1, 5))
    travel = (pace * np.clip(stage.noise(3) + random.uniform(0.5, 6), 0, 1)).cumsum() / stage.fps
    spacing = log_uniform(random, 1.3, 8)
    count = min(int((travel[-1] + stage.width) / spacing + 1) * rows, MAX_OBJECTS)
    along = (np.arange(count) // rows + random.uniform(0, 1 - 1.2 / spacing, count)) * spacing - stage.width / 2
    angle = random.choice([0, np.pi / 2, np.pi, random.uniform(0, 7)])
    places = stage.spots(50).mean(0) + 1.4 * (np.arange(count) % rows - rows / 2)[:, None] * _directions(
        angle + np.pi / 2
    )
    paths = places + (travel[:, None] - along)[..., None] * _directions(angle)
    sizes = np.exp(random.normal(0, log_uniform(random, 0.01, 0.2), (count, 3))) * [1, random.uniform(0.5, 1), 0.5]
    return Population(paths, sizes, angle)


def thrown(stage: Stage) -> Population:
    """A few small things that fly several times their size a frame, straight or falling and bouncing."""
    random = stage.random
    _flat(stage, 8, 45)
    pace = log_uniform(random, 0.4, 4.5) * stage.fps
    count = min(stage.count(log_uniform(random, 0.3, 3), pace), 40)
    angles = random.choice([0, np.pi / 2, random.uniform(0, 7)]) + sometimes(random, 0.7, 0.05, 3) * random.normal(
        size=count
    )
    velocities = pace * random.uniform(0.7, 1.2, (count, 1)) * _directions(angles) * np.ones((len(stage.times), 1, 1))
    if random.random() < 0.6:
        flights = stage.times[:, None] * stage.fps / log_uniform(random, 15, 80) + random.random(count)
        velocities[..., 1] = pace * random.uniform(0.3, 1) * (1 - 2 * (flights % 1))
    sizes = np.exp(random.normal(0, 0.1, (count, 1))) * [1, 1, 0.01]
    return Population(stage.paths(velocities, stage.spots(count)), sizes)


KINDS: dict[str, Callable[[Stage], Population]] = {
    kind.__name__: kind for kind in (walkers, passers, players, traffic, swarm, belt, thrown)
}
