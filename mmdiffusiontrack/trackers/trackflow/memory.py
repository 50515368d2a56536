"""The one TrackFlow cost: the tracks' states, and the network that scores a frame's detections against them."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.structures import Detections
from mmdiffusiontrack.trackers.boxes import cover_of
from mmdiffusiontrack.trackers.track_table import TrackTable
from mmdiffusiontrack.trackers.trackflow import layout, ranging
from mmdiffusiontrack.trackers.trackflow.cue_inputs import cue_inputs, cue_named, prepare_cues
from mmdiffusiontrack.trackers.trackflow.flow_files import find_flow, open_flow
from mmdiffusiontrack.trackers.trackflow.format1_graph import Format1Graph
from mmdiffusiontrack.trackers.trackflow.graph import FlowGraph
from mmdiffusiontrack.trackers.trackflow.head_links import head_evidence, remembered
from mmdiffusiontrack.trackers.trackflow.likeness import Likeness, clarity
from mmdiffusiontrack.trackers.trackflow.scene_clusters import UNKNOWN_SCENE

MAX_ELAPSED = 5.0  # seconds, or frames if they are longer. The network knows no longer wait


class Observed(NamedTuple):
    """M detections in one frame."""

    clock: Clock
    rows: np.ndarray  # (M, 5) float32: x1 y1 x2 y2 score
    labels: np.ndarray  # (M,)
    cues: dict[str, np.ndarray]  # (M, 1) each
    looks: np.ndarray | None  # (M, D) see `Likeness`
    pairs: np.ndarray | None  # see `link_cue`
    ranges: np.ndarray | None  # (M, 2) see `as_ranges`


class Links(NamedTuple):
    """P candidate links between N tracks (rows) and M detections (columns)."""

    rows: np.ndarray
    columns: np.ndarray
    logits: np.ndarray  # (P,) log odds that each is right
    outcomes: np.ndarray  # (P + N + M, S) see `layout`
    scene: list[np.ndarray]  # its next state


class FlowMemory:
    """A track table with TrackFlow's state. Its owner decides which links to take.

    Frames without detections never reach the network, which hears only how long they lasted.

    Args:
        weights: A shipped name, a `.onnx` file, or the file's bytes.
    """

    def __init__(self, weights: str | Path | bytes) -> None:
        content, name = (
            (weights, "The graph") if isinstance(weights, bytes) else (find_flow(weights).read_bytes(), str(weights))
        )
        self.graph = (Format1Graph if open_flow(content, name)[1]["format"] == 1 else FlowGraph)(content, name)
        self.cues = {name: cue_named(name) for name in self.graph.description["cues"]}
        self.cue_names = {*self.cues, "appearance"}
        self._no_cues = cue_inputs(self.cues, {}, {}, *np.zeros((2, 1024), int))
        self.reset()

    def reset(self) -> None:
        self.table = TrackTable(states=np.empty((0, self.graph.state_width), np.float32))
        self.scene, self.likeness = self.graph.first_scene, Likeness()
        self.elapsed = 0.0  # seconds since the states' frame
        self.longest_absence = 0.0  # no track has gone unseen for more seconds
        self.is_compensated, self.cluster = False, UNKNOWN_SCENE
        self.is_backward = False

    def observe(self, clock: Clock, found: Detections) -> Observed:
        """Check a frame's cues, and bring it into the network's form."""
        cues, looks, pairs, ranges = {}, None, None, None
        if found.cues and len(found.rows):
            numbers = {name: values for name, values in found.cues.items() if name not in ("appearance", "link")}
            if found.deviations is not None and "distance" in numbers:  # the network takes no deviations
                ranges = ranging.as_ranges(numbers.pop("distance"), found.deviations)
                self.table.column("ranges", ranging.WIDTH)
            cues = prepare_cues(numbers, self.cues, len(found.rows))
            looks = self._looks_of(found) if "appearance" in found.cues else None
            if (pairs := found.cues.get("link")) is not None:
                self.table.column("pairs", pairs.shape[1])
            for name in cues:
                self.table.column(f"cue_{name}", 1)
        return Observed(clock, found.rows.astype(np.float32), found.labels, cues, looks, pairs, ranges)

    def _looks_of(self, found: Detections) -> np.ndarray:
        embeddings = found.cues["appearance"]
        if (width := self.table.column("looks", embeddings.shape[1]).shape[1]) != embeddings.shape[1]:
            raise InputError(f"The cue appearance had {width} values per detection, but now has {embeddings.shape[1]}.")
        lengths = np.linalg.norm(embeddings, axis=1)
        is_known = (lengths > 0) & (lengths < np.inf)
        scales = clarity(cover_of(found)) / np.where(is_known, lengths, 1)
        return np.where(is_known[:, None], embeddings, 0) * scales[:, None]

    def candidates(
        self, observed: Observed, within_class: bool, motion: np.ndarray | None = None, patience: float = math.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move on to a frame, and give the rows and columns of its plausible links. A refusal changes nothing.

        Args:
            motion: (2, 3) the camera's, from the last frame's pixels to this one's.
            patience: Tracks that have gone unseen for more seconds end.
        """
        table, clock = self.table, observed.clock
        states, elapsed, living = table.states, self.elapsed + clock.elapsed, None
        absence = clock.time - min(table.seen.tolist(), default=clock.time)
        if absence > patience:
            living = (clock.time - table.seen <= patience).nonzero()[0]
            states = states.take(living, 0)
        if motion is not None:
            states = layout.with_camera(states, motion)
        rows, columns = layout.candidate_links(states, observed.rows, elapsed, clock.period)
        if living is not None:
            table.take(living)
        table.states, self.longest_absence = states, absence
        self.elapsed = min(elapsed, MAX_ELAPSED * max(clock.period, 1))
        if within_class:
            alike = table.labels[rows] == observed.labels[columns]
            return rows[alike], columns[alike]
        return rows, columns

    def score(
        self, observed: Observed, rows: np.ndarray, columns: np.ndarray, image_size: tuple[float, float] | None
    ) -> Links:
        """Score the given links, against each other. There must be detections."""
        if observed.cues or len(rows) > len(self._no_cues):
            kept = {name: getattr(self.table, f"cue_{name}") for name in observed.cues}
            cues = cue_inputs(self.cues, kept, observed.cues, rows, columns)
        else:
            cues = self._no_cues[: len(rows)]
        if image_size and observed.rows.item(2) < 1.5 and observed.rows.item(3) < 1.5:
            image_size = (1, 1)  # the boxes are shares of the image
        count = len(observed.rows)
        facts = layout.frame_facts(self.elapsed, observed.clock, count, self.is_compensated, image_size, self.cluster)
        inputs = [self.table.states, observed.rows, rows, columns, cues, np.array([facts], np.float32)]
        logits, outcomes, *scene = self.graph.run(inputs + self.scene)
        if observed.looks is not None:
            gaps = observed.clock.time - self.table.seen
            logits = logits + self.likeness.evidence(self.table, observed.looks, gaps, rows, columns)
        if observed.pairs is not None:
            gaps = observed.clock.time - self.table.seen[rows]
            earlier, later = (self.table.pairs[rows], observed.pairs[columns])[:: -1 if self.is_backward else 1]
            logits = logits + head_evidence(earlier, later, gaps, observed.clock.elapsed)
        if observed.ranges is not None:
            gaps = observed.clock.time - self.table.seen[rows]
            logits = logits + ranging.range_evidence(self.table.ranges[rows], gaps, observed.ranges[columns])
        return Links(rows, columns, logits, outcomes, scene)

    def advance(self, observed: Observed, links: Links, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take the `chosen` links, and miss all other tracks. Returns the links' rows and columns."""
        table, rows, columns = self.table, links.rows[chosen], links.columns[chosen]
        picks = np.arange(len(links.rows), len(links.rows) + len(table.ids))
        picks[rows] = chosen
        table.states, self.scene, self.elapsed = links.outcomes.take(picks, 0), links.scene, 0.0
        if observed.ranges is not None:
            gaps = observed.clock.time - table.seen[rows]
            table.ranges[rows] = ranging.next_states(table.ranges[rows], gaps, observed.ranges[columns])
        table.seen[rows] = observed.clock.time
        for name, values in observed.cues.items():
            kept = getattr(table, f"cue_{name}")
            kept[rows] = self.cues[name].merge(kept[rows], values[columns])
        if observed.looks is not None:
            self.likeness.learn(table, observed.looks[columns], rows, observed.clock.elapsed)
        if observed.pairs is not None:
            table.pairs[rows] = remembered(table.pairs[rows], observed.pairs[columns], observed.clock.elapsed)
        return rows, columns

    def start(self, observed: Observed, links: Links, columns: np.ndarray) -> np.ndarray:
        """Start unconfirmed tracks on some detections. Returns their rows."""
        cues = {f"cue_{name}": values[columns] for name, values in observed.cues.items()}
        cues |= {} if observed.looks is None else {"looks": observed.looks[columns]}
        cues |= {} if observed.pairs is None else {"pairs": observed.pairs[columns]}
        cues |= {} if observed.ranges is None else {"ranges": ranging.first_states(observed.ranges[columns])}
        states = links.outcomes.take(columns - len(observed.rows), 0)
        return self.table.start(observed.clock.time, observed.labels[columns], states=states, **cues)
