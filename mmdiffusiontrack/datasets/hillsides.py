"""Generated scenes in which a box says little of its distance: children and adults on a slope, among walls.

As in a real street, some things have a known size: the paving's tiles, the walls' courses and people's heads.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mmdiffusiontrack.datasets.scenes import BODY_WIDTH, SUBPIXEL_BITS, Scene, draw_figure, fixed_point
from mmdiffusiontrack.trackers.boxes import areas, intersections

# All in metres.
NEAREST, FARTHEST = 4.0, 15.0
HEIGHTS, HEAD = (1.0, 2.05), 0.26
CAMERA_HEIGHTS = (1.0, 2.2)
COURSE = 0.4
PAVED = 40  # tiles of one metre, each way
STEP_SECONDS = 0.1  # of the walkers' paths, whatever the frame rate
WALLS, TEXELS = 3, 8


@dataclass(frozen=True)
class Hillside(Scene):
    """One video from a fixed camera. Hidden people keep their rows, whose position is that of the body's centre."""

    size: tuple[int, int] = (256, 128)
    fps: float = 10
    walkers: int = 12

    def frames(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        random, count = np.random.default_rng(self.seed), self.walkers
        # From (x, z, 1) on the ground to the camera's frame.
        slope = random.uniform(-0.08, 0.08), random.uniform(-0.06, 0.14), random.uniform(*CAMERA_HEIGHTS)
        ground = np.array([[1, 0, 0], slope, [0, 1, 0]])
        backdrop = self._paving(random, ground)
        walls = [_Wall(random, ground) for _ in range(WALLS)]
        heights, clothes = random.uniform(*HEIGHTS, count), random.integers(0, 256, (count, 3, 3)).tolist()
        paths, speeds = _paths(random, count, self.length / self.fps)

        for index in range(self.length):
            time = index / self.fps
            feet = np.column_stack([paths[round(time / STEP_SECONDS)], np.ones(count)]) @ ground.T
            pixels = feet @ self.intrinsics.T
            bases, sizes = pixels[:, :2] / pixels[:, 2:], self.intrinsics[1, 1] * heights / feet[:, 2]
            boxes = np.tile(bases, 2) + np.outer(sizes, [-BODY_WIDTH / 2, -1, BODY_WIDTH / 2, 0])
            image, owners, painted = backdrop.copy(), np.zeros(backdrop.shape[:2], np.uint8), np.ones(count)
            for item in np.argsort([*-feet[:, 2], *(-wall.depth for wall in walls)]).tolist():
                if item >= count:
                    walls[item - count].draw(image, owners, self.intrinsics)
                    continue
                for canvas, colours in ((image, clothes[item]), (owners, [[item + 1]] * 3)):
                    draw_figure(
                        canvas, bases[item], sizes[item], 5 * speeds[item] * time, colours, HEAD / heights[item]
                    )
                painted[item] = np.count_nonzero(owners == item + 1) or 1
            inside = intersections(boxes, np.array([0, 0, *self.size])) / areas(boxes)
            visibility = inside * np.bincount(owners.ravel(), minlength=count + 1)[1:] / painted
            centres = feet - np.outer(heights / 2, [0, 1, 0])
            yield image, np.column_stack([np.arange(1, count + 1), boxes, visibility, centres])[inside > 0.5]

    def _paving(self, random: np.random.Generator, ground: np.ndarray) -> np.ndarray:
        tiles = random.integers(70, 170) + random.integers(-20, 20, 3) + random.integers(-20, 20, (PAVED, PAVED, 1))
        texture = tiles.astype(np.uint8).repeat(TEXELS, 0).repeat(TEXELS, 1)
        to_ground = np.array([[1 / TEXELS, 0, -PAVED / 2], [0, 1 / TEXELS, 0.5], [0, 0, 1]])
        sky = random.integers(150, 256, 3).tolist()
        return cv2.warpPerspective(texture, self.intrinsics @ ground @ to_ground, self.size, borderValue=sky)


class _Wall:
    """It faces the camera."""

    def __init__(self, random: np.random.Generator, ground: np.ndarray) -> None:
        self.depth, width = random.uniform(NEAREST + 1, 10), random.uniform(0.6, 1.4)
        middle = self.depth * random.uniform(-0.45, 0.45)
        self.ends = np.array([[middle + side * width / 2, self.depth, 1] for side in (-1, 1)]) @ ground.T
        self.colours = (random.integers(50, 200, 3) + random.integers(-25, 25, (random.integers(3, 8), 1))).tolist()

    def draw(self, image: np.ndarray, owners: np.ndarray, intrinsics: np.ndarray) -> None:
        for course, colour in enumerate(self.colours):
            corners = self.ends[[0, 1, 1, 0]] - np.outer(course + np.array([0, 0, 1, 1]), [0, COURSE, 0])
            outline = fixed_point((corners @ intrinsics.T)[:, :2] / self.depth)
            cv2.fillConvexPoly(image, outline, colour, cv2.LINE_8, SUBPIXEL_BITS)
            cv2.fillConvexPoly(owners, outline, [0], cv2.LINE_8, SUBPIXEL_BITS)


def _paths(random: np.random.Generator, count: int, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Each walker's x and z (steps, count, 2), and speed (count,). They wander, and turn back before they are lost."""
    depths = random.uniform(NEAREST + 1, FARTHEST - 1, count)
    path = [np.column_stack([depths * random.uniform(-0.5, 0.5, count), depths])]
    headings = random.choice([0, math.pi], count) + random.normal(0, 0.5, count)
    speeds = random.uniform(0.6, 1.5, count)
    for _ in range(math.ceil(seconds / STEP_SECONDS)):
        x, z = path[-1].T
        has_strayed = (abs(x) > 0.45 * z) | (z < NEAREST + 1) | (z > FARTHEST - 1)
        turn = np.sin(np.arctan2(depths - z, -x) - headings) * has_strayed
        headings += (2.5 * turn + random.normal(0, 1.0, count)) * STEP_SECONDS
        path.append(path[-1] + STEP_SECONDS * speeds[:, None] * np.column_stack([np.cos(headings), np.sin(headings)]))
    return np.array(path), speeds
