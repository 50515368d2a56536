"""How closely, and how often, DiffusionTrack looks at a scene: small objects need many pixels, but seldom move far."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mmdiffusiontrack.errors import InputError

SIZES = range(32, 8193)
SURVEY_SECONDS = 4.0  # between two choices of a gear
SURVEYED_SCORE = 0.3  # of a seed that counts as an object
SMALL_PIXELS, SMALL_SHARE = 30, 0.2  # a gear will do if fewer of the objects have a shorter mean side on its canvas
MAX_ZOOM = 2.0  # enlarging a frame further shows nothing new


class Gear(NamedTuple):
    size: int  # the longer side of a 16:9 frame on the canvas. A frame of another shape gets as many pixels
    period: float  # seconds from one detection to the next, to the nearest frame

    def scale(self, image: np.ndarray) -> float:
        return self.size * math.sqrt(9 / 16 / (image.shape[0] * image.shape[1]))

    def canvas(self, image: np.ndarray) -> tuple[int, int]:
        """Width and height."""
        width, height = (max(round(side * self.scale(image)), 1) for side in image.shape[1::-1])
        return width, height


def as_gears(given: Any) -> list[Gear]:
    """Coarsest first."""
    try:
        gears = sorted(Gear(size, float(period)) for size, period in given)
    except (TypeError, ValueError):
        gears = [Gear(0, 0)]
    if not all(gear.size in SIZES and 0 <= gear.period <= 60 for gear in gears):
        raise InputError(f"gears must be pairs of a size in pixels and a period in seconds, not {given!r}.")
    return gears


def suitable(gears: Sequence[Gear], image: np.ndarray) -> list[Gear]:
    """The coarsest, and those that the image has the pixels for."""
    return [gears[0], *(gear for gear in gears[1:] if gear.scale(image) <= MAX_ZOOM)]


def gear_for(gears: Sequence[Gear], image: np.ndarray, objects: np.ndarray) -> Gear:
    """The coarsest that still shows the `objects` (N, 4), in the image's pixels."""
    sides = np.sqrt((objects[:, 2:] - objects[:, :2]).prod(1))
    enough = (gear for gear in gears if (sides * gear.scale(image) < SMALL_PIXELS).sum() <= SMALL_SHARE * len(sides))
    return next(enough, gears[-1])
