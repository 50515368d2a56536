"""The one TrackFlow cost: what it remembers of each track, and how it scores a frame's detections."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmdiffusiontrack.association.boxes import points_within
from mmdiffusiontrack.association.cues import cue_named, prepare_cues
from mmdiffusiontrack.association.track_table import TrackTable
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.flow_files import find_flow, open_flow

# A track's state is its last detection, a flag, its recent travel and the time that took, and then
# the encoder's slots. A link's entry is its detection, its step (see `TrackFlow`), and a summary.
CENTRE, SIZE, SCORE, CONFIRMED, TRAVEL, TRAVEL_TIME = slice(0, 2), slice(2, 4), 4, 5, slice(6, 8), 8
DETECTION_WIDTH, HEADER_WIDTH, SUMMARY_WIDTH = 5, 9, 7
# A scene is the running mean of the taken links' summaries, and two facts.
COMPENSATED, CLUSTER, SCENE_WIDTH = SUMMARY_WIDTH, SUMMARY_WIDTH + 1, SUMMARY_WIDTH + 2
SCENE_RATE = 0.03

INPUTS = ("tracks", "gaps", "detections", "rows", "columns", "cues", "scene")
OUTPUTS = ("link_logits", "entries", "birth_logits")

# Only pairs within reach are scored. In box sizes, it grows with the root of the gap in seconds,
# and is wider while a track's velocity is unknown.
REACH, REACH_GROWTH, NEWCOMER_REACH, MAX_REACH_SECONDS, MAX_LOG_HEIGHT_RATIO = 0.3, 1.8, 0.6, 1.0, 0.75
TRAVEL_RATE = 0.12
DAMPING_SECONDS = 0.004  # added to the travel time, so that one noisy step gives no great velocity

_TO_CENTRE_SIZE = np.array(
    [[0.5, 0, -1, 0, 0], [0, 0.5, 0, -1, 0], [0.5, 0, 1, 0, 0], [0, 0.5, 0, 1, 0], [0, 0, 0, 0, 1]]
)


class Observed(NamedTuple):
    """M detections in one frame."""

    time: float
    rows: np.ndarray  # (M, 5) float32: centre, size, score
    labels: np.ndarray  # (M,)
    cues: dict[str, np.ndarray]  # (M, width) each


class Links(NamedTuple):
    """P candidate links between tracks (rows) and detections (columns)."""

    rows: np.ndarray
    columns: np.ndarray
    logits: np.ndarray  # (P,) log odds that each is right
    entries: np.ndarray  # (P, E) what each would add to its track's state
    birth_logits: np.ndarray  # (M,) log odds that each detection is a real object with no track


def _update_matrix(description: dict[str, Any]) -> np.ndarray:
    """Maps a track's state, joined to the entry of the link that it takes, to its next state."""
    transition, inflow, step_width = (
        np.array(description["transition"]),
        description["inflow"],
        description["step_width"],
    )
    state_width = HEADER_WIDTH + len(inflow) * step_width
    step_start = state_width + DETECTION_WIDTH
    matrix = np.zeros((step_start + step_width + SUMMARY_WIDTH, state_width), np.float32)
    matrix[state_width:step_start, :DETECTION_WIDTH] = np.eye(DETECTION_WIDTH)
    matrix[CONFIRMED, CONFIRMED] = 1
    for column, source in zip(range(TRAVEL.start, HEADER_WIDTH), (0, 1, step_width - 2), strict=True):
        matrix[column, column], matrix[step_start + source, column] = 1 - TRAVEL_RATE, TRAVEL_RATE
    matrix[HEADER_WIDTH:state_width, HEADER_WIDTH:] = np.kron(transition.T, np.eye(step_width))
    matrix[step_start:-SUMMARY_WIDTH, HEADER_WIDTH:] = np.kron([inflow], np.eye(step_width))
    return matrix


def velocities(states: np.ndarray) -> np.ndarray:
    """(N, 2) in pixels a second."""
    return states[:, TRAVEL] / (states[:, TRAVEL_TIME, None] + DAMPING_SECONDS)


class FlowMemory:
    """A track table with TrackFlow's state. Its owner decides which links to take.

    Args:
        weights: A shipped name, a `.onnx` file, or the file's bytes.
    """

    def __init__(self, weights: str | Path | bytes) -> None:
        self._graph = weights if isinstance(weights, bytes) else find_flow(weights).read_bytes()
        self._name = "The graph" if isinstance(weights, bytes) else str(weights)
        self.description = open_flow(self._graph, self._name)[1]
        self.cues = {name: cue_named(name) for name in self.description["cues"]}
        self._update = _update_matrix(self.description)
        self.reset()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}  # it cannot be copied

    @cached_property
    def _session(self) -> Any:
        return open_flow(self._graph, self._name)[0]

    def reset(self) -> None:
        self.table = TrackTable(states=np.empty((0, self._update.shape[1]), np.float32))
        self.scene = np.zeros((1, SCENE_WIDTH), np.float32)
        self.last_inputs: dict[str, np.ndarray] = {}

    def observe(
        self, time: float, detections: np.ndarray, labels: np.ndarray, cues: dict[str, Any], kept: np.ndarray
    ) -> Observed:
        """Check a frame's cues, and keep the rows `kept` of everything. `detections` is (N, 5), x1 y1 x2 y2 score."""
        prepared = prepare_cues(cues, self.cues, len(detections)) if cues else {}
        prepared = {name: values[kept] for name, values in prepared.items() if len(kept)}
        for name, values in prepared.items():
            width = self.table.column(f"cue_{name}", values.shape[1]).shape[1]
            if width != values.shape[1]:
                raise InputError(f"The cue {name} had {width} values per detection, but now has {values.shape[1]}.")
        return Observed(time, detections.take(kept, 0).dot(_TO_CENTRE_SIZE).astype(np.float32), labels[kept], prepared)

    def follow_camera(self, motion: np.ndarray, is_exact: bool) -> None:
        """Move the tracks by the affine `motion` (2, 3), from the last frame's pixels to this one's."""
        states = self.table.states
        states[:, CENTRE] = states[:, CENTRE].dot(motion[:, :2].T) + motion[:, 2]
        states[:, SIZE] *= np.hypot(*motion[:, :2])
        self.scene[0, COMPENSATED] = is_exact

    def candidates(self, observed: Observed, within_class: bool) -> Links:
        """Score the plausible links."""
        states, found = self.table.states, observed.rows
        gaps = (observed.time - self.table.seen).astype(np.float32)
        spans = np.minimum(gaps, MAX_REACH_SECONDS)
        # On three axes: the centre's two, and the log height.
        expected, points, reaches = states.T[:3].copy(), found.T[:3].copy(), np.empty((3, len(states)), np.float32)
        widths, heights, rates = states[:, 2], states[:, 3], 1 / (states[:, TRAVEL_TIME] + DAMPING_SECONDS)
        expected[:2] += states.T[TRAVEL] * (spans * rates)
        np.log(heights, out=expected[2])
        np.log(found[:, 3], out=points[2])
        in_sizes = REACH_GROWTH * np.sqrt(spans) + NEWCOMER_REACH * DAMPING_SECONDS * rates + REACH
        reaches[:2], reaches[2] = np.sqrt(widths * heights) * in_sizes, MAX_LOG_HEIGHT_RATIO
        rows, columns = points_within(expected.T, reaches.T, points.T)
        if within_class:
            alike = self.table.labels[rows] == observed.labels[columns]
            rows, columns = rows[alike], columns[alike]
        return self.score(observed, rows, columns, gaps)

    def score(self, observed: Observed, rows: np.ndarray, columns: np.ndarray, gaps: np.ndarray) -> Links:
        """Score the given links, against each other. `gaps` (N,) float32 are the seconds since each track was seen."""
        count, states = len(rows), self.table.states
        if not len(observed.rows):
            return Links(rows, columns, gaps[:0], states[:0], gaps[:0])
        cues = np.empty((count or 1, len(self.cues)), np.float32)
        cues.fill(np.nan)
        if count:
            for index, (name, cue) in enumerate(self.cues.items()):
                if name in observed.cues:
                    cues[:, index] = cue.displacement(
                        getattr(self.table, f"cue_{name}")[rows], observed.cues[name][columns]
                    )
            inputs = (states, gaps, observed.rows, rows, columns, cues, self.scene)
        else:  # the graph cannot take empty axes, so births are scored beside one hopeless link
            states = self._first_states(observed.rows[:1])
            states[:, CENTRE] += 100 * states[:, SIZE]
            inputs = (
                states,
                np.full(1, 0.1, np.float32),
                observed.rows,
                np.zeros(1, int),
                np.zeros(1, int),
                cues,
                self.scene,
            )
        self.last_inputs = dict(zip(INPUTS, inputs, strict=True))
        logits, entries, birth_logits = self._session.run(OUTPUTS, self.last_inputs)
        return Links(rows, columns, logits[:count], entries[:count], birth_logits)

    def take(self, observed: Observed, links: Links, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Update tracks with the `chosen` links. Returns their rows and columns."""
        table, rows, columns = self.table, links.rows[chosen], links.columns[chosen]
        if len(chosen):
            entries = links.entries.take(chosen, 0)
            table.states[rows] = np.concatenate([table.states.take(rows, 0), entries], 1).dot(self._update)
            table.seen[rows] = observed.time
            summary = self.scene[0, :SUMMARY_WIDTH]
            summary *= 1 - SCENE_RATE
            summary += np.add.reduce(entries)[-SUMMARY_WIDTH:] * (SCENE_RATE / len(chosen))
            for name, values in observed.cues.items():
                kept = getattr(table, f"cue_{name}")
                kept[rows] = self.cues[name].merge(kept[rows], values[columns])
        return rows, columns

    def start(self, observed: Observed, columns: np.ndarray) -> np.ndarray:
        """Start unconfirmed tracks on some detections. Returns their rows."""
        cues = {f"cue_{name}": values[columns] for name, values in observed.cues.items()}
        states = self._first_states(observed.rows[columns])
        return self.table.start(observed.time, observed.labels[columns], states=states, **cues)

    def confirm(self, rows: np.ndarray) -> None:
        self.table.confirm(rows)
        self.table.states[rows, CONFIRMED] = 1

    def _first_states(self, found: np.ndarray) -> np.ndarray:
        states = np.zeros((len(found), self.table.states.shape[1]), np.float32)
        states[:, :DETECTION_WIDTH] = found
        return states
