"""Constant-velocity Kalman filters for all tracks at once, and ByteTrack's on boxes.

Centre x, centre y, aspect ratio and height are independent, so each has a filter of two states.
A state is (N, 5, 4): value, velocity per frame, their two variances and their covariance.
"""

from typing import Any

import numpy as np

from mmdiffusiontrack.trackers.boxes import to_corners

VALUE, VELOCITY, VALUE_VARIANCE, VELOCITY_VARIANCE, COVARIANCE = range(5)
POSITION_NOISE, VELOCITY_NOISE = 1 / 20, 1 / 160  # in box heights


def _measure(boxes: np.ndarray) -> np.ndarray:
    sizes = boxes[:, 2:] - boxes[:, :2]
    return np.column_stack([boxes[:, :2] + sizes / 2, sizes[:, 0] / sizes[:, 1], sizes[:, 1]])


def _variances(values: np.ndarray, share_of_height: float, aspect_deviation: float) -> np.ndarray:
    return np.where([1, 1, 0, 1], share_of_height * values[:, 3:], aspect_deviation) ** 2


def start(boxes: np.ndarray) -> np.ndarray:
    values = _measure(boxes)
    zeros = np.zeros_like(values)
    variances = _variances(values, 2 * POSITION_NOISE, 1e-2), _variances(values, 10 * VELOCITY_NOISE, 1e-5)
    return np.stack([values, zeros, *variances, zeros], 1)


def predict(states: np.ndarray, frames: float) -> np.ndarray:
    values = states[:, VALUE]
    return moved(states, frames, _variances(values, POSITION_NOISE, 1e-2), _variances(values, VELOCITY_NOISE, 1e-5))


def correct(states: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return measured(states, _measure(boxes), _variances(states[:, VALUE], POSITION_NOISE, 1e-1))


def moved(states: np.ndarray, elapsed: Any, value_noise: Any, velocity_noise: Any) -> np.ndarray:
    """Any `states` (N, 5, ...), a while later. The noises are the variances that a unit of time adds."""
    value, velocity, value_variance, velocity_variance, covariance = states.swapaxes(0, 1)
    columns = [
        value + elapsed * velocity,
        velocity,
        value_variance + elapsed * (2 * covariance + elapsed * velocity_variance + value_noise),
        velocity_variance + elapsed * velocity_noise,
        covariance + elapsed * velocity_variance,
    ]
    return np.stack(columns, 1)


def measured(states: np.ndarray, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Any `states` (N, 5, ...), after a measurement of their `values`."""
    value, velocity, value_variance, velocity_variance, covariance = states.swapaxes(0, 1)
    total = value_variance + variances
    value_gain, velocity_gain, surprise = value_variance / total, covariance / total, values - value
    columns = [
        value + value_gain * surprise,
        velocity + velocity_gain * surprise,
        value_variance * (1 - value_gain),
        velocity_variance - velocity_gain * covariance,
        covariance * (1 - value_gain),
    ]
    return np.stack(columns, 1)


def boxes_of(states: np.ndarray) -> np.ndarray:
    values = states[:, VALUE]
    return to_corners(values[:, :2], np.column_stack([values[:, 2] * values[:, 3], values[:, 3]]))
