"""TrackFlow files of format 1, which release 0.1.0 wrote, behind today's `layout`.

Their graph scores links and births, and leaves each track's state to a fixed linear update. That state is the last
detection's centre, size and score, whether the track is confirmed, its recent travel and time, and the encoder's slots.
"""

from functools import cached_property

import numpy as np

from mmdiffusiontrack.trackers.trackflow import layout
from mmdiffusiontrack.trackers.trackflow.graph import FlowGraph
from mmdiffusiontrack.trackers.trackflow.settings import log_odds

SETTINGS = {"link_probability": 0.3, "return_probability": 0.3, "confirm_probability": 0.5, "birth_probability": 0.6}
SETTINGS |= {"max_lost_seconds": 1.5, "correct_boxes": False, "sure_score": 2}
INPUTS = ("tracks", "gaps", "detections", "rows", "columns", "cues", "scene")
CONFIRMED, TRAVEL, TRAVEL_TIME, HEADER_WIDTH, SUMMARY_WIDTH = 5, slice(6, 8), 8, 9, 7
SCENE_RATE, TRAVEL_RATE, DAMPING_SECONDS, TRIAL_SCORE, SURE = 0.03, 0.12, 0.004, 0.2, 20.0


class Format1Graph(FlowGraph):
    """After the public columns, a state holds the age, the last link's summary, and the graph's own state."""

    def __init__(self, content: bytes, name: str) -> None:
        super().__init__(content, name)
        slots = len(self.description["inflow"]) * self.description["step_width"]
        self.description = self.description | {
            "settings": SETTINGS | self.description["settings"],
            "state_width": layout.PUBLIC_WIDTH + 1 + SUMMARY_WIDTH + HEADER_WIDTH + slots,
            "scene": {"summary": [[0] * SUMMARY_WIDTH]},
        }

    @cached_property
    def _slot_update(self) -> np.ndarray:
        steps = np.vstack([np.transpose(self.description["transition"]), self.description["inflow"]])
        return np.kron(steps, np.eye(self.description["step_width"])).astype(np.float32)

    def run(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        tracks, detections, rows, columns, cues, (facts,), scene = inputs
        ends = np.cumsum([layout.PUBLIC_WIDTH, 1, SUMMARY_WIDTH])
        public, ages, summaries, states = np.split(tracks.copy(), ends, 1)
        states[:, :4] = public[:, layout.SEEN]
        if (linked := summaries[:, -1] > 0).any():
            scene = scene + SCENE_RATE * (summaries[linked].mean(0) - scene)
        gaps, settings, count = (
            ages[:, 0] + facts[layout.ELAPSED],
            self.description["settings"],
            len(self.description["cues"]),
        )
        sizes = detections[:, 2:4] - detections[:, :2]
        found = np.hstack([detections[:, :2] + sizes / 2, sizes, detections[:, 4:]])
        born = np.pad(found, ((0, 0), (0, states.shape[1] - 5)))
        if settings.get("camera_motion") == "boxes" and not facts[layout.COMPENSATED]:
            states[:, :2] += _shared_shift(states, ages[:, 0], gaps, found, rows, columns)

        values = np.where(cues[:, count + 4 :] > 0, cues[:, :count], np.nan)
        links = [states, gaps, found, rows, columns, values]
        if not len(rows):  # the graph takes no empty axes, so births are scored beside one hopeless link
            far, zero = born[:1].copy(), np.zeros(1, int)
            far[:, :2] += 100 * far[:, 2:4]
            links = [far, np.full(1, 0.1, np.float32), found, zero, zero, np.full((1, count), np.nan, np.float32)]
        links.append(np.hstack([scene, facts[None, [layout.COMPENSATED, layout.CLUSTER]]]))
        logits, entries, births = self.session.run(None, dict(zip(INPUTS, links, strict=True)))
        logits, entries = logits[: len(rows)], entries[: len(rows)]

        steps, before = entries[:, 5:-SUMMARY_WIDTH], states[rows]
        reals = np.where(before[:, CONFIRMED] > 0, SURE, logits)
        travel = (1 - TRAVEL_RATE) * before[:, TRAVEL.start : HEADER_WIDTH] + TRAVEL_RATE * steps[:, [0, 1, -2]]
        slots = np.hstack([before[:, HEADER_WIDTH:], steps]) @ self._slot_update
        taken = np.column_stack([entries[:, :5], reals > log_odds(settings["confirm_probability"]), travel, slots])
        born[:, CONFIRMED] = births > log_odds(settings["birth_probability"])
        states = np.vstack([taken, states, born])
        ages = np.concatenate([np.zeros(len(rows)), gaps, np.zeros(len(born))])
        summaries = np.pad(entries[:, -SUMMARY_WIDTH:], ((0, len(tracks) + len(born)), (0, 0)))
        reals = np.concatenate([reals, gaps * 0, births])
        is_kept = (states[:, CONFIRMED] > 0) | ((ages == 0) & (states[:, 4] >= TRIAL_SCORE))
        public = _public(states, ages, facts[layout.PERIOD], reals, np.where(is_kept, SURE, -SURE))
        outcomes = np.column_stack([public, ages, summaries, states]).astype(np.float32)
        return [np.where(logits > births[columns], logits, -SURE), outcomes, scene]  # a link must beat a birth


def _velocities(states: np.ndarray) -> np.ndarray:
    return states[:, TRAVEL] / (states[:, TRAVEL_TIME, None] + DAMPING_SECONDS)


def _public(
    states: np.ndarray, ages: np.ndarray, period: float, reals: np.ndarray, presences: np.ndarray
) -> np.ndarray:
    centres, sizes, velocities = states[:, :2], states[:, 2:4], _velocities(states)
    predicted = centres + velocities * np.minimum(ages, 1)[:, None]
    in_sizes = 0.3 + 1.8 * np.sqrt(np.minimum(ages + period, 1)) + 0.6 * (states[:, TRAVEL_TIME] == 0)
    reaches = in_sizes[:, None] * np.sqrt(sizes.prod(1, keepdims=True)) - layout.MARGIN * sizes
    spreads = np.hstack([np.maximum(reaches, 0), sizes]) / layout.REACH_PER_SPREAD
    return np.column_stack([predicted, sizes, velocities, sizes * 0, spreads, reals, presences, centres, sizes])


def _shared_shift(
    states: np.ndarray, ages: np.ndarray, gaps: np.ndarray, found: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The median offset of the active tracks' nearest detections, which stood for the camera's motion."""
    expected = np.column_stack([states[:, :2] + _velocities(states) * gaps[:, None], states[:, 3]])[rows]
    offsets = found[columns][:, [0, 1, 3]] - expected
    is_near = (np.abs(offsets) < expected[:, 2:] * [0.7, 0.5, 0.15]).all(1) & (
        (ages == 0) & (states[:, CONFIRMED] > 0)
    )[rows]
    order = np.flatnonzero(is_near)[np.abs(offsets[is_near]).sum(1).argsort()]
    nearest = order[np.unique(rows[order], return_index=True)[1]]
    return np.median(offsets[nearest, :2], axis=0) if len(nearest) >= 4 else np.zeros(2)
