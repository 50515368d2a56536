"""The settings of our tracker."""

import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from mmdiffusiontrack.errors import InputError

LEAST_PRESENCE = 0.08  # a missed track that is less likely to be still there ends
SPARE_TRACKS = 12  # only so many more missed tracks are kept than the frame has boxes, which bounds the work
RETURN_SECONDS = 0.45  # a link after a longer absence is a return
MIN_PATIENCE_FRAMES = 3.5  # at low frame rates, a track outlives `max_lost_seconds` by up to this


@dataclass(frozen=True)
class FlowSettings:
    min_score: float = 0.05  # weaker detections are ignored
    link_probability: float = 0.05  # least probability of a link
    return_probability: float = 0.35  # and of one that gives an absent object its id back
    birth_probability: float = 0.6  # a new detection that is this likely to be real is reported at once
    confirm_probability: float = 0.5  # and one that continues a track
    sure_score: float = 0.55  # one that continues a track and scores this much is reported, however it looks
    max_lost_seconds: float = 3.0
    correct_boxes: bool = True  # if False, the reported boxes are the detections' own
    camera_motion: str | None = "boxes"  # or "frames", to measure it there when `update` is given none

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_probability = name.endswith("probability")
            is_valid = isinstance(value, int | float) and (0 < value < 1 if is_probability else value >= 0)
            if not is_valid and name != "camera_motion":
                raise InputError(
                    f"{name} must be a number {'between 0 and 1' if is_probability else 'of 0 or more'}, not {value!r}."
                )
        if self.camera_motion not in (None, "frames", "boxes"):
            raise InputError(f"camera_motion must be 'frames', 'boxes' or None, not {self.camera_motion!r}.")

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def patience(self, period: float) -> float:
        """For how many seconds a track may go unseen, when frames are `period` apart."""
        return max(self.max_lost_seconds, MIN_PATIENCE_FRAMES * period) + 1e-6


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


class Thresholds(NamedTuple):
    """The settings' probabilities, as log odds."""

    link: float
    comeback: float
    birth: float
    confirm: float
    present: float

    @classmethod
    def of(cls, settings: FlowSettings) -> "Thresholds":
        link, comeback = settings.link_probability, max(settings.link_probability, settings.return_probability)
        probabilities = link, comeback, settings.birth_probability, settings.confirm_probability, LEAST_PRESENCE
        return cls(*map(log_odds, probabilities))

    def of_links(self, is_return: np.ndarray) -> np.ndarray:
        return np.where(is_return, self.comeback, self.link)


def are_returns(gaps: np.ndarray, period: Any) -> np.ndarray:
    """For tracks that were last seen `gaps` seconds ago, whether a link would be a return."""
    return gaps > np.maximum(RETURN_SECONDS, 1.5 * period)
