"""Random numbers and random processes for the simulators."""

from typing import TypeAlias

import numpy as np
from scipy.signal import lfilter

from mmdiffusiontrack.io.mot import Boxes

Random: TypeAlias = np.random.Generator


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def sometimes(random: Random, probability: float, low: float, high: float) -> float:
    """`log_uniform` with that probability, and otherwise 0."""
    return log_uniform(random, low, high) * (random.random() < probability)


def drift(random: Random, shape: tuple[int, ...], frames: float) -> np.ndarray:
    """Standard normal noise that changes along its first axis, forgetting its past over `frames`."""
    persistence, fresh = np.exp(-1 / frames), random.standard_normal(shape, np.float32)
    start = persistence * random.standard_normal((1, *shape[1:]))
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], fresh, axis=0, zi=start)[0]


def sway(random: Random, shape: tuple[int, ...], frames: float) -> np.ndarray:
    """As `drift`, but with inertia: its rate of change is continuous too."""
    slow, quick = np.exp(-1 / frames), np.exp(-2.5 / frames)
    rough = drift(random, (shape[0] + (lead := min(int(frames), 40)), *shape[1:]), frames)
    smooth = lfilter([1 - quick], [1, -quick], rough, axis=0, zi=0.85 * quick * rough[:1])[0][lead:]
    return smooth * np.sqrt((1 + quick) * (1 - slow * quick) / ((1 - quick) * (1 + slow * quick)))


def drift_along_tracks(random: Random, boxes: Boxes, width: int, frames: float) -> np.ndarray:
    """(N, width) `drift` over each object's successive boxes."""
    noise = np.empty((len(boxes), width))
    noise[np.argsort(boxes.ids, kind="stable")] = drift(random, noise.shape, frames)
    return noise
