"""The ground and the camera of a generated scene."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, sometimes, sway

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
