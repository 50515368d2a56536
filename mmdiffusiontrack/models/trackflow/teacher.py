"""Training by tracking: the network runs on many labelled clips at once, and learns from its own decisions."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmdiffusiontrack.models.losses.ranks import mean_over_ranks
from mmdiffusiontrack.models.trackflow.identities import NOBODY, right_links, vote
from mmdiffusiontrack.models.trackflow.membership import BatchedMembers, Membership
from mmdiffusiontrack.models.trackflow.network import FlowInputs, FlowNetwork
from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.boxes import iou
from mmdiffusiontrack.trackers.track_table import TrackTable
from mmdiffusiontrack.trackers.trackflow import layout
from mmdiffusiontrack.trackers.trackflow.cue_inputs import cue_inputs, cue_named
from mmdiffusiontrack.trackers.trackflow.settings import SPARE_TRACKS, FlowSettings, Thresholds, are_returns

WEIGHTS = {"link": 1.0, "early": 0.05, "likelihood": 0.03, "real": 0.5, "present": 0.25, "box": 2.0, "spread": 0.06}
GOOD_IOU = 0.75  # a box that fits its object less well is that much less real
LONE_RETURN_WEIGHT = 8  # added for a return to an empty view, which is rare, but decides a whole track
CLUTTER_WEIGHT = 0.2  # of the links between false boxes
PATIENCE_PER_LIFE = 4
LOST_REACH = 0.4  # share of a lost track's error that counts: far returns are seldom sure enough to take
NEWCOMER_SPREAD = 0.9  # in box sizes: an object may be fast, until its second box shows otherwise. Less in crowds


class Step(NamedTuple):
    """A frame from each of B clips, with M detections in all, in the order of the clips."""

    is_first: np.ndarray  # (B,) of its clip
    facts: np.ndarray  # (B, F)
    motions: np.ndarray  # (B, 2, 3) the camera's, where the facts say that it is given
    counts: np.ndarray  # (B,) of detections
    detections: np.ndarray  # (M, 5)
    classes: np.ndarray  # (M,)
    owners: np.ndarray  # (M,) ids of the objects that they cover, unique among all clips, or NOBODY
    truths: np.ndarray  # (M, 4) those objects' boxes
    stays: np.ndarray  # (M,) for how many more of the clip's frames those objects are there
    cues: dict[str, np.ndarray]  # (M, width) each, as prepared; NaN where unknown


@dataclass
class _Run:
    """The tracks of B clips, between two steps. The table's `ids` are those of the objects that they follow."""

    states: Tensor
    scene: dict[str, Tensor]
    table: TrackTable
    sums: dict[str, Any] = field(default_factory=lambda: defaultdict(float))


class Teacher:
    """Keeps the tracks from one batch to the next. Gradients flow back through the steps of one batch.

    Args:
        weights: Of the losses, in place of some of WEIGHTS.
        only: In place of all. The labels then take the decisions throughout.
    """

    WARM_UP = 300  # batches, over which the labels' help fades. An untrained network's decisions would teach little

    def __init__(self, weights: dict[str, float] | None = None, only: dict[str, float] | None = None) -> None:
        self.weights = only or WEIGHTS | (weights or {})
        self.always_guided, self.batches_done = only is not None, 0
        self._runs: dict[bool, _Run] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runs": {}}

    def losses(self, network: FlowNetwork, steps: list[Step]) -> dict[str, Tensor]:
        self.batches_done += 1
        sums = self._follow(network, steps, 1 if self.always_guided else max(1 - self.batches_done / self.WARM_UP, 0))
        count = mean_over_ranks(sums["likelihood"].new_tensor(sums["weight"]))
        return {f"loss_{name}": weight * sums[name] / count for name, weight in self.weights.items()}

    def totals(self, network: FlowNetwork, steps: list[Step]) -> dict[str, float]:
        """Each loss's sum, and the `weight` of the right links."""
        return {name: float(total) for name, total in self._follow(network, steps, 1).items()}

    def _follow(self, network: FlowNetwork, steps: list[Step], guidance: float) -> dict[str, Any]:
        if steps[0].is_first.all() or network.training not in self._runs:
            device, clips = next(network.parameters()).device, len(steps[0].counts)
            scene = {name: part.to(device).repeat(clips, 1) for name, part in network.first_scene().items()}
            columns = {name: np.empty(0, int) for name in ("clips", "votes", "hits", "usurped", "stays")}
            table = TrackTable(**columns, ages=np.empty(0), boxes=np.empty((0, 4)))
            self._runs[network.training] = _Run(torch.zeros(0, network.state_width, device=device), scene, table)
        run = self._runs[network.training]
        run.sums = defaultdict(float)
        for step in steps:
            _Lesson(network, run, step).give(guidance)
        run.states, run.scene = run.states.detach(), {name: part.detach() for name, part in run.scene.items()}
        return run.sums


class _Lesson:
    """One step of a run."""

    def __init__(self, network: FlowNetwork, run: _Run, step: Step) -> None:
        self.network, self.run, self.step, self.table = network, run, step, run.table
        self.settings = FlowSettings(**network.settings)
        self.clips = np.repeat(np.arange(len(step.counts)), step.counts)
        self.importance = np.minimum((10 / step.counts) ** 0.5, 1.5)  # of each clip's boxes, so that crowds do not rule

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32) if values.dtype == float else values).to(
            self.run.states.device
        )

    def add(self, name: str, losses: Tensor, weights: np.ndarray) -> None:
        self.run.sums[name] += (losses * self.tensor(weights)).sum()

    def give(self, guidance: float) -> None:
        network, run, step, table = self.network, self.run, self.step, self.table
        public = self._begin()
        rows, columns = self._candidates(public)
        self._teach_spreads(public)
        cues = {name: cue_named(name) for name in network.cues}
        kept = {name: table.column(f"cue_{name}", values.shape[1]) for name, values in step.cues.items()}
        arrays = step.detections, rows, columns, cue_inputs(cues, kept, step.cues, rows, columns), step.facts
        groups = (table.clips, self.clips, table.clips[rows])
        members = Membership(*(BatchedMembers(self.tensor(group), len(step.counts)) for group in groups))
        scored = network.score(FlowInputs(run.states, *map(self.tensor, arrays)), run.scene, members)

        is_right, is_clutter = right_links(table, step.owners, step.detections[:, :4], rows, columns)
        importance, truth = self.importance[table.clips[rows]], self.tensor((is_right | is_clutter) * 1.0)
        is_false = (table.ids[rows] == NOBODY) & (is_clutter | (step.owners[columns] == NOBODY))
        weights = importance * np.where(is_false, CLUTTER_WEIGHT, 1)
        is_return = are_returns(table.ages[rows], step.facts[table.clips[rows], layout.PERIOD])
        weights *= 1 + is_return * LONE_RETURN_WEIGHT / step.counts[table.clips[rows]] ** 2
        self.add("link", _entropy(scored.link_logits, truth), weights)
        if scored.early_logits:
            early = torch.cat(list(scored.early_logits), 1)
            self.add("early", _entropy(early, truth[:, None].expand_as(early)), weights[:, None])
        self.add("likelihood", scored.costs.sum(1), importance * is_right)
        run.sums["weight"] += importance.dot(is_right)

        least = Thresholds.of(self.settings).of_links(is_return)
        gains = _guided(scored.link_logits, is_right | is_clutter, guidance) - least
        chosen = assign(rows, columns, gains)
        missed, born = _others(rows[chosen], len(table)), _others(columns[chosen], len(self.clips))
        run.scene = scored.scene
        run.states = network.outcomes(scored.workings, *map(self.tensor, (chosen, missed, born)))
        self._advance(rows[chosen], columns[chosen], missed, born, guidance)

    def _begin(self) -> np.ndarray:
        """Start new clips afresh, drop the tracks that are over, and follow the camera. Returns the public states."""
        run, step, table = self.run, self.step, self.table
        for name, first in self.network.first_scene().items() if step.is_first.any() else ():
            is_first = self.tensor(step.is_first.repeat(len(first)))[:, None]
            run.scene[name] = torch.where(
                is_first, first.to(is_first.device).repeat(len(step.counts), 1), run.scene[name]
            )
        patience = np.array([self.settings.patience(period) for period in step.facts[:, layout.PERIOD].tolist()])
        table.ages[:] += step.facts[table.clips, layout.ELAPSED]
        lives = ~step.is_first[table.clips] & (table.ages <= patience[table.clips])
        lives &= table.column("alive", 1)[:, 0] != 0
        table.keep(lives)
        run.states = run.states.index_select(0, self.tensor(lives.nonzero()[0]))
        public = run.states[:, : layout.PUBLIC_WIDTH].detach().cpu().numpy()
        moved = public.copy()
        compensated = step.facts[:, layout.COMPENSATED].nonzero()[0]
        for clip in compensated:
            moved[table.clips == clip] = layout.with_camera(public[table.clips == clip], step.motions[clip])
        if len(compensated):
            run.states = run.states + F.pad(self.tensor(moved - public), (0, run.states.shape[1] - public.shape[1]))
        return moved

    def _candidates(self, public: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step, table, pairs = self.step, self.table, []
        order = table.clips.argsort(kind="stable")
        bounds = np.searchsorted(table.clips[order], np.arange(len(step.counts) + 1)).tolist()
        ends, states = step.counts.cumsum().tolist(), public[order]
        for clip, (elapsed, period) in enumerate(step.facts[:, [layout.ELAPSED, layout.PERIOD]].tolist()):
            first, start = bounds[clip], ends[clip - 1] if clip else 0
            boxes = step.detections[start : ends[clip]]
            rows, columns = layout.candidate_links(states[first : bounds[clip + 1]], boxes, elapsed, period)
            pairs.append((rows + first, columns + start))
        rows, columns = map(np.concatenate, zip(*pairs, strict=True))
        alike = table.labels[order[rows]] == step.classes[columns]
        return order[rows[alike]], columns[alike]

    def _teach_spreads(self, public: np.ndarray) -> None:
        """A Laplace fit to how far off each object's next box is, whether or not that was within reach."""
        step, table = self.step, self.table
        order = step.owners.argsort()
        found = order[np.searchsorted(step.owners, table.ids, sorter=order).clip(max=len(order) - 1)]
        is_found = (step.owners[found] == table.ids) & (table.ids != NOBODY)
        elapsed, period = step.facts[table.clips][:, [layout.ELAPSED, layout.PERIOD]].T
        predicted = public[:, layout.BOX] + public[:, layout.VELOCITY] * elapsed[:, None] * [1, 1, 0, 0]
        errors = np.abs(step.detections[found, :4].dot(layout.CENTRE_SIZE) - predicted) * is_found[:, None]
        units = np.abs(public[:, layout.BOX][:, 2:]).mean(1, keepdims=True) + 1e-6
        errors = np.minimum(errors / np.maximum(elapsed / period, 1)[:, None] / units, 1)
        errors[table.ages > 1.5 * elapsed] *= LOST_REACH
        is_newcomer = (table.hits == 1) & (table.ids != NOBODY) & (table.ages < 1.5 * elapsed)
        least = is_newcomer * NEWCOMER_SPREAD / np.maximum(step.counts[table.clips] / 2, 1) ** 0.75
        errors = np.maximum(errors, 0.005 + least[:, None] * [1, 1, 0.1, 0.1])
        spreads = self.run.states[:, layout.SPREAD] / self.tensor(units) + 1e-3
        weights = self.importance[table.clips] * np.where(is_found | (table.ids == NOBODY), 0.25, 0.02)
        self.add("spread", (self.tensor(errors) / spreads).clamp(max=50) + spreads.log(), weights[:, None])

    def _advance(
        self, rows: np.ndarray, columns: np.ndarray, missed: np.ndarray, born: np.ndarray, guidance: float
    ) -> None:
        """Bring the table into the order of the new states, and teach their verdicts and boxes."""
        step, table, states = self.step, self.table, self.run.states
        for name, values in step.cues.items():
            kept = getattr(table, f"cue_{name}")
            kept[rows] = cue_named(name).merge(kept[rows], values[columns])
        new_cues = {f"cue_{name}": values[born] for name, values in step.cues.items()}
        new = table.start(0, step.classes[born], clips=self.clips[born], ids=np.full(len(born), NOBODY), **new_cues)
        table.take(np.concatenate([rows, missed, new]))
        seen = np.concatenate([np.arange(len(rows)), len(rows) + len(missed) + np.arange(len(born))])
        columns = np.concatenate([columns, born])
        table.ages[seen], table.boxes[seen] = 0, step.detections[columns, :4]
        vote(table, seen, step.owners[columns], step.stays[columns], step.facts[table.clips, layout.PERIOD])

        importance, is_present = self.importance[table.clips], (table.ids != NOBODY) & (table.stays >= 0)
        periods = step.facts[table.clips, layout.PERIOD]
        is_present &= table.ages <= PATIENCE_PER_LIFE * table.hits * periods  # a brief track is not worth a long wait
        self.add("present", _entropy(states[:, layout.PRESENT], self.tensor(is_present * 1.0)), importance)
        presence = np.where(table.ages > 0, _guided(states[:, layout.PRESENT], is_present, guidance), -np.inf)
        order = np.lexsort((-presence, table.clips))
        ranks = (np.arange(len(order)) - np.searchsorted(table.clips[order], table.clips[order]))[order.argsort()]
        is_kept = (presence > Thresholds.of(self.settings).present) & (ranks < step.counts[table.clips] + SPARE_TRACKS)
        table.column("alive", 1)[:, 0] = is_kept | (table.ages == 0)

        truths, is_real, quality = step.truths[columns], step.owners[columns] != NOBODY, np.zeros(len(table))
        quality[seen] = is_real * np.minimum(iou(step.detections[columns, :4], truths) / GOOD_IOU, 1)
        self.add(
            "real", _entropy(states[:, layout.REAL], self.tensor(quality)), importance * np.where(table.ages, 0.1, 1)
        )
        boxes = states[:, layout.BOX].index_select(0, self.tensor(seen)) @ self.tensor(layout.CORNERS)
        self.add("box", 1 - _iou(boxes, self.tensor(truths)), importance[seen] * is_real)


def _guided(logits: Tensor, truth: np.ndarray, guidance: float) -> np.ndarray:
    """The network's `logits` at a `guidance` of 0, and the `truth`'s at 1."""
    return (1 - guidance) * logits.detach().cpu().numpy() + guidance * np.where(truth, 10, -10)


def _others(taken: np.ndarray, count: int) -> np.ndarray:
    return np.flatnonzero(np.bincount(taken, minlength=count) == 0)


def _entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none")


def _iou(a: Tensor, b: Tensor) -> Tensor:
    shared = _area(torch.cat([a[:, :2].maximum(b[:, :2]), a[:, 2:].minimum(b[:, 2:])], 1))
    return shared / (_area(a) + _area(b) - shared)


def _area(boxes: Tensor) -> Tensor:
    width, height = (boxes[:, 2:] - boxes[:, :2]).relu().unbind(1)
    return width * height
