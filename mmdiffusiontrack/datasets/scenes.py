"""Generated scenes for the demo and the tests: figures that walk on a plane, seen by a moving pinhole camera.

The camera's frame has x to the right, y down and z ahead, in metres.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmdiffusiontrack.io.images import write_sequence
from mmdiffusiontrack.trackers.boxes import areas, intersections

CAMERA_HEIGHT = 2.2
SUBPIXEL_BITS = 4
BODY_WIDTH = 0.4  # of the box, in heights


@dataclass(frozen=True)
class Scene:
    """One video, fixed by its seed."""

    seed: int
    length: int = 60
    size: tuple[int, int] = (320, 192)
    fps: float = 15
    walkers: int = 6

    @property
    def intrinsics(self) -> np.ndarray:
        width, height = self.size
        return np.array([[0.9 * width, 0, width / 2], [0, 0.9 * width, 0.3 * height], [0, 0, 1]])

    def frames(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each BGR image, with a row per visible figure: id, x1, y1, x2, y2, visibility, and x, y, z of its feet."""
        random, count = np.random.default_rng(self.seed), self.walkers
        depths = random.uniform(5.5, 13, count)
        positions = np.column_stack([depths * random.uniform(-0.45, 0.45, count), depths])
        headings = random.choice([0, math.pi], count) + random.normal(0, 0.6, count)
        speeds, heights = random.uniform(0.7, 1.5, count), random.uniform(1.55, 1.9, count)
        clothes = random.integers(0, 256, (count, 3, 3)).tolist()
        backdrop = _Backdrop(random)
        phases = random.uniform(0, 2 * math.pi, 2)

        for index in range(self.length):
            time = index / self.fps
            yaw, sideways = 0.06 * math.sin(0.9 * time + phases[0]), 0.5 * math.sin(0.5 * time + phases[1])
            rotation = np.array([[math.cos(yaw), 0, -math.sin(yaw)], [0, 1, 0], [math.sin(yaw), 0, math.cos(yaw)]])
            origin = np.array([sideways, 0, 0])
            image = backdrop.draw(self.intrinsics @ rotation, origin, self.size)
            feet = (np.insert(positions, 1, CAMERA_HEIGHT, axis=1) - origin) @ rotation.T
            yield image, self._draw_walkers(image, feet, heights, clothes, 5 * speeds * time)

            # Walkers wander, and turn back towards the middle when they stray.
            home = np.array([0, 9]) - positions
            turn = np.sin(np.arctan2(home[:, 1], home[:, 0]) - headings) * (np.hypot(*home.T) > 3.5)
            headings += (2 * turn + random.normal(0, 0.5, count)) / self.fps
            positions += speeds[:, None] * np.column_stack([np.cos(headings), np.sin(headings)]) / self.fps
            positions[:, 1] = np.maximum(positions[:, 1], 4)

    def _draw_walkers(
        self, image: np.ndarray, feet: np.ndarray, heights: np.ndarray, clothes: list, strides: np.ndarray
    ) -> np.ndarray:
        pixels = feet @ self.intrinsics.T
        bases, sizes = pixels[:, :2] / pixels[:, 2:], self.intrinsics[1, 1] * heights / feet[:, 2]
        boxes = np.hstack([bases - np.outer(sizes, [BODY_WIDTH / 2, 1]), bases + np.outer(sizes, [BODY_WIDTH / 2, 0])])
        owners, painted = np.zeros(image.shape[:2], np.uint8), np.ones(len(feet))
        for index in np.argsort(-feet[:, 2]).tolist():
            draw_figure(image, bases[index], sizes[index], strides[index], clothes[index])
            draw_figure(owners, bases[index], sizes[index], strides[index], [[index + 1]] * 3)
            painted[index] = np.count_nonzero(owners == index + 1) or 1
        inside = intersections(boxes, np.array([0, 0, *self.size])) / areas(boxes)
        visibility = inside * np.bincount(owners.ravel(), minlength=len(feet) + 1)[1:] / painted
        return np.column_stack([np.arange(1, len(feet) + 1), boxes, visibility, feet])[inside > 0.3]

    def write(self, folder: Path) -> None:
        """Save as a MOTChallenge sequence, with MOTSynth's three columns of position."""
        images, objects = zip(*self.frames(), strict=True)
        write_sequence(folder, images, self.fps)
        rows = [
            (number, identity, x1, y1, x2 - x1, y2 - y1, 1, 1, *rest)
            for number, frame in enumerate(objects, 1)
            for identity, x1, y1, x2, y2, *rest in frame
        ]
        np.savetxt(folder / "gt/gt.txt", np.reshape(rows, (-1, 12)), "%.6g", ",")


class _Backdrop:
    """Sky, a row of buildings and a paved ground."""

    def __init__(self, random: np.random.Generator) -> None:
        self.sky, ground = random.integers(150, 256, 3).tolist(), random.integers(70, 170) + random.integers(-20, 20, 3)
        self.faces = [
            (
                [(-60, CAMERA_HEIGHT, 2), (60, CAMERA_HEIGHT, 2), (60, CAMERA_HEIGHT, 40), (-60, CAMERA_HEIGHT, 40)],
                ground,
            )
        ]
        for left in range(-32, 32, 4):
            top = -random.uniform(1, 9)
            corners = [(left, top, 40), (left + 4, top, 40), (left + 4, CAMERA_HEIGHT, 40), (left, CAMERA_HEIGHT, 40)]
            self.faces.append((corners, random.integers(60, 200) + random.integers(-30, 30, 3)))
        for x, z in random.uniform((-10, 4), (10, 25), (40, 2)).round():
            corners = [(x + dx, CAMERA_HEIGHT, z + dz) for dx, dz in ((0, 0), (1, 0), (1, 1), (0, 1))]
            self.faces.append((corners, ground + random.integers(-25, 25)))

    def draw(self, projection: np.ndarray, origin: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        image = np.full((size[1], size[0], 3), self.sky, np.uint8)
        for corners, colour in self.faces:
            pixels = (np.array(corners) - origin) @ projection.T
            cv2.fillConvexPoly(
                image,
                fixed_point(pixels[:, :2] / np.maximum(pixels[:, 2:], 0.5)),
                colour.tolist(),
                cv2.LINE_AA,
                SUBPIXEL_BITS,
            )
        return image


def fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round((points - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)


def draw_figure(
    image: np.ndarray, base: np.ndarray, height: float, stride: float, colours: list, head: float = 0.14
) -> None:
    """A walker of `height` pixels who stands on `base`. The `head`'s width is a share of that height."""
    skin, shirt, trousers = colours
    swing = math.sin(stride)
    limbs = [((0.0, 0.5), (side * 0.13 * swing, 0.04), 0.09, trousers) for side in (1, -1)]
    limbs += [((side * 0.08, 0.77), (side * (0.13 + 0.03 * swing), 0.5), 0.06, shirt) for side in (1, -1)]
    limbs += [((0, 0.73), (0, 0.55), 0.2, shirt), ((0, 1 - head / 2), (0, 0.98 - head / 2), head, skin)]
    for start, end, width, colour in limbs:
        first, second = fixed_point(base + height * np.array([start, end]) * [1, -1]).tolist()
        cv2.line(image, first, second, colour, max(round(width * height), 1), cv2.LINE_8, SUBPIXEL_BITS)
