"""Optional facts about a detection, beside its box and score, that TrackFlow can weigh."""

from typing import Any

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import per_detection


class NumberCue:
    """A user's own cue: a number per detection, NaN where unknown. Its displacement is the difference."""

    def prepare(self, values: Any, count: int, name: str) -> np.ndarray:
        """The `count` detections' values, (count, width), in the form that tracks keep."""
        numbers = per_detection(values, count, name)[:, None]
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def displacement(self, kept: np.ndarray, new: np.ndarray) -> np.ndarray:
        """(P,) from what P tracks keep and their detections' values, both (P, width)."""
        return new[:, 0] - kept[:, 0]

    def merge(self, kept: np.ndarray, new: np.ndarray) -> np.ndarray:
        """What tracks keep after taking their detections."""
        return np.where(np.isnan(new), kept, new)


class DistanceCue(NumberCue):
    """Distance from the camera, in any unit, as only ratios count. Sensors mark unknown ones with 0 or less."""

    def prepare(self, values: Any, count: int, name: str) -> np.ndarray:
        distances = super().prepare(values, count, name)
        return np.log(np.where(distances > 0, distances, np.nan))


def cue_named(name: str) -> NumberCue:
    return DistanceCue() if name == "distance" else NumberCue()


def prepare_cues(given: dict[str, Any], known: dict[str, NumberCue], count: int) -> dict[str, np.ndarray]:
    """Check the cues of `count` detections. Those given as None are left out."""
    given = {name: values for name, values in given.items() if values is not None}
    if unknown := given.keys() - known.keys():
        raise InputError(f"These weights know the cues {list(known)}, but not {sorted(unknown)}. Fit ones that do.")
    return {name: known[name].prepare(values, count, name) for name, values in given.items()}


def cue_inputs(
    cues: dict[str, NumberCue],
    kept: dict[str, np.ndarray],
    new: dict[str, np.ndarray],
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """The network's input `cues`, for links between the tracks that have `kept` values and the `new` detections."""
    count = len(cues)
    inputs = np.zeros((len(rows), 4 + 2 * count), np.float32)
    inputs[:, count : count + 4] = 1
    for index, (name, cue) in enumerate(cues.items()) if new else ():
        if name in new:
            displacements = cue.displacement(kept[name].take(rows, 0), new[name].take(columns, 0))
            inputs[:, count + 4 + index] = is_known = np.isfinite(displacements)
            inputs[:, index] = np.where(is_known, displacements, 0)
    return inputs
