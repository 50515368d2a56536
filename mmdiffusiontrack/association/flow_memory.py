"""The one TrackFlow cost: what it remembers of each track, and how it scores a frame's detections."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmdiffusiontrack.association.boxes import points_within
from mmdiffusiontrack.association.cues import cue_named, prepare_cues
from mmdiffusiontrack.association.track_table import TrackTable
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.flow_files import find_flow, open_flow

# A track's state starts with its last detection (centre, size, score). The rest is the network's own.
CENTRE, SIZE, SCORE, VELOCITY, CONFIRMED = slice(0, 2), slice(2, 4), 4, slice(5, 7), 7
DETECTION_WIDTH, HEADER_WIDTH = 5, 8
# A scene is the running mean of the last SUMMARY_WIDTH columns of linked tracks' states, then two facts.
SUMMARY_WIDTH = 7
COMPENSATED, CLUSTER = SUMMARY_WIDTH, SUMMARY_WIDTH + 1
SCENE_WIDTH = SUMMARY_WIDTH + 2
SCENE_RATE = 0.03

INPUTS = ("tracks", "gaps", "detections", "rows", "columns", "cues", "scene")
OUTPUTS = ("link_logits", "next_states", "birth_logits")

# Only pairs within this reach are scored: in box sizes, growing with the root of the gap in seconds.
REACH, REACH_GROWTH, MAX_REACH_SECONDS, MAX_LOG_HEIGHT_RATIO = 0.5, 2.4, 1.2, 0.9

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
    next_states: np.ndarray  # (P, S) the track's state if it is taken
    birth_logits: np.ndarray  # (M,) log odds that each detection is a real object with no track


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
        self.reset()

    def reset(self) -> None:
        self.table = TrackTable(states=np.empty((0, self.description["state_width"]), np.float32))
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

    def follow_camera(self, motion: np.ndarray) -> None:
        """Move the tracks by the affine `motion` (2, 3), from the last frame's pixels to this one's."""
        states = self.table.states
        states[:, CENTRE] = states[:, CENTRE].dot(motion[:, :2].T) + motion[:, 2]
        states[:, SIZE] *= np.hypot(*motion[:, :2])
        self.scene[0, COMPENSATED] = 1

    def candidates(self, observed: Observed, within_class: bool) -> Links:
        """Score the plausible links."""
        states, found = self.table.states, observed.rows
        gaps = (observed.time - self.table.seen).astype(np.float32)
        spans = np.minimum(gaps, MAX_REACH_SECONDS)[:, None]
        # On three axes: the centre's two, and the log height.
        expected, points = states[:, :3].copy(), found[:, :3].copy()
        expected[:, :2] += states[:, VELOCITY] * spans
        np.log(states[:, 3], out=expected[:, 2])
        np.log(found[:, 3], out=points[:, 2])
        reaches = np.empty_like(expected)
        reaches[:, :2] = np.sqrt(states[:, 2:3] * states[:, 3:4]) * (REACH + REACH_GROWTH * np.sqrt(spans))
        reaches[:, 2] = MAX_LOG_HEIGHT_RATIO
        rows, columns = points_within(expected, reaches, points)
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
        logits, next_states, birth_logits = open_flow(self._graph, self._name)[0].run(OUTPUTS, self.last_inputs)
        return Links(rows, columns, logits[:count], next_states[:count], birth_logits)

    def take(self, observed: Observed, links: Links, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Update tracks with the `chosen` links. Returns their rows and columns."""
        table, rows, columns = self.table, links.rows[chosen], links.columns[chosen]
        if len(chosen):
            table.states[rows] = states = links.next_states.take(chosen, 0)
            table.seen[rows] = observed.time
            summary = self.scene[0, :SUMMARY_WIDTH]
            summary *= 1 - SCENE_RATE
            summary += np.add.reduce(states[:, -SUMMARY_WIDTH:]) * (SCENE_RATE / len(chosen))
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
