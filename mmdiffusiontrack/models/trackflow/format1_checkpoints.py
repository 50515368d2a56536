"""Release 0.1.0's TrackFlow, only so that its checkpoints can be exported. `association.format1_graph` runs the result.

The network's parts are told from the checkpoint's tensors.
"""

import json
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.models.trackflow.encoders import TemporalFusionEncoder
from mmdiffusiontrack.models.trackflow.flows import ConditionalFlow, normal_log_density
from mmdiffusiontrack.models.trackflow.rivals import ends_of
from mmdiffusiontrack.runtime.tracing import to_onnx
from mmdiffusiontrack.trackers.trackflow.flow_files import METADATA_KEY
from mmdiffusiontrack.trackers.trackflow.format1_graph import HEADER_WIDTH, INPUTS, SUMMARY_WIDTH

TYPICAL_STEP, CONTEXT_WIDTH = 0.03, 24
LAYER_MARKS = {"transform": "autoregressive", "log_scale": "actnorm", "gain": "residual"}


def is_format1(weights: dict[str, Tensor]) -> bool:
    return "encoder.transition" in weights


def export_format1(weights: dict[str, Tensor], model: dict[str, Any]) -> bytes:
    """The content of a `.onnx` file of format 1. `model` is the config's entry, for the cues and the settings."""
    network = _Network(weights, list(model.get("cues", ("distance", "appearance"))), model.get("use_scores", True))
    links = torch.zeros(11, dtype=torch.long)
    example = [torch.ones(3, network.state_width), torch.ones(3), torch.ones(7, 5), links, links.clone()]
    example += [torch.zeros(11, len(network.cues)), torch.zeros(1, SUMMARY_WIDTH + 2)]
    axes = {name: {0: axis} for name, axis in zip(INPUTS, "NNMPPP", strict=False)}
    outputs = ("link_logits", "entries", "birth_logits")
    graph = to_onnx(_Network.forward, network, dict(zip(INPUTS, example, strict=True)), outputs, axes)
    description = {"format": 1, "cues": network.cues, "step_width": network.step_width}
    description |= {name: weights[f"encoder.{name}"].tolist() for name in ("transition", "inflow")}
    graph.metadata_props.add(key=METADATA_KEY, value=json.dumps(description | {"settings": model.get("settings", {})}))
    return graph.SerializeToString()


def _part(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}


class _Network(nn.Module):
    def __init__(self, weights: dict[str, Tensor], cues: list[str], use_scores: bool) -> None:
        super().__init__()
        self.weights, self.cues, self.use_scores, self.dims = weights, cues, use_scores, 4 + len(cues)
        if len(weights["offsets.bias"]) != self.dims:
            raise InputError(
                f"The checkpoint has {len(weights['offsets.bias']) - 4} cues, but the config names {cues}."
            )
        self.slots, self.step_width = len(weights["encoder.inflow"]), 2 * self.dims + len(cues) + 3
        self.state_width = HEADER_WIDTH + self.slots * self.step_width
        parts = sorted({(int(name.split(".")[0]), name.split(".")[1]) for name in _part(weights, "flow.layers.")})
        layers = [LAYER_MARKS[mark] for _, mark in parts if mark in LAYER_MARKS]
        hidden = next(
            (len(value) for name, value in weights.items() if name.endswith(("hyper.0.bias", "inner.bias"))), 1
        )
        self.flow = ConditionalFlow(self.dims, CONTEXT_WIDTH + len(cues) + 1, 1, layers, hidden)
        self.flow.load_state_dict(_part(weights, "flow."))
        self.fusion = None
        if "encoder.lstm.weight_ih" in weights:
            channels, static = weights["encoder.static.0.weight"].shape
            self.fusion = TemporalFusionEncoder(self.step_width + self.dims, static, channels)
            self.fusion.load_state_dict(_part(weights, "encoder."), strict=False)

    def _mlp(self, inputs: Tensor, *names: str) -> Tensor:
        for index, name in enumerate(names):
            inputs = F.linear(
                inputs.relu() if index else inputs, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
            )
        return inputs

    def forward(
        self, tracks: Tensor, gaps: Tensor, found: Tensor, rows: Tensor, columns: Tensor, cues: Tensor, scene: Tensor
    ) -> Sequence[Tensor]:
        if not self.use_scores:
            found, tracks = (torch.cat([x[:, :4], x[:, 4:5] * 0 + 1, x[:, 5:]], 1) for x in (found, tracks))
        facts, gaps = scene[:, :-1], gaps[:, None]
        if "cluster_embedding.weight" in self.weights:
            facts = torch.cat([facts, F.embedding(scene[:, -1].long(), self.weights["cluster_embedding.weight"])], 1)
        units, expected, log_spreads, context = (x[rows] for x in self._predict(tracks, gaps, facts))
        last, taken, gaps = tracks[rows, :4], found[columns], gaps[rows]
        step = torch.cat([taken[:, :2] - last[:, :2], (taken[:, 2:4] / last[:, 2:]).log(), cues], 1)
        is_known, scores = ~step.isnan(), taken[:, 4:] * 4
        step, known = torch.where(is_known, step, 0), is_known.float()
        residuals = (step * units - expected) * known
        magnitudes = (residuals.abs() / log_spreads.exp() + 1).log()
        squashed, context = residuals.sign() * magnitudes, torch.cat([context, known[:, 4:], scores], 1)
        terms = self.flow(squashed, context) - torch.where(
            is_known, log_spreads + magnitudes, normal_log_density(step * 0)
        )
        sizes, others = last[:, 2:] * expected[:, 2:4].clamp(-2, 2).exp(), taken[:, 2:4]
        sides = sizes.minimum(others).minimum((sizes + others) / 2 - (residuals[:, :2] * last[:, 3:]).abs()).relu()
        shared, area, other_area = (x[:, :1] * x[:, 1:] for x in (sides, sizes, others))
        likelihoods, overlaps = terms.sum(1, keepdim=True), shared / (area + other_area - shared)
        ends, ones = ends_of(rows, columns, tracks.shape[0]), tracks.new_ones(tracks.shape[0] + found.shape[0], 1)

        def rivalry(logits: Tensor) -> tuple[Tensor, Tensor]:
            strengths = logits.clamp(-20, 9).exp().view(-1, logits.shape[1] // 2)
            totals = ones.repeat(1, strengths.shape[1]).index_add(0, ends, strengths)
            return (totals[ends] - strengths).log().view(-1, logits.shape[1]), totals[tracks.shape[0] :].log()

        if "linker.first.weight" in self.weights:
            evidence = torch.cat([likelihoods.clamp(min=-30) * 0.2, overlaps, context, squashed, magnitudes], 1)
            hidden = self._mlp(evidence, "linker.alone.0.0", "linker.alone.0.2").relu()
            rivals, claims = rivalry(self._mlp(hidden, "linker.first"))
            better, better_claims = rivalry(self._mlp(torch.cat([hidden, rivals], 1), "linker.second"))
            logits = self._mlp(torch.cat([hidden, rivals, better], 1), "linker.against.0", "linker.against.2")
            evidence = torch.cat([found[:, 4:] * 4, claims, better_claims, facts.expand(found.shape[0], -1)], 1)
            births = self._mlp(evidence, "linker.birth.0", "linker.birth.2")
        else:
            if "linker.no_match" in self.weights:
                alone = (likelihoods / 2 - self.weights["linker.no_match"]).clamp(max=9)
                logits = (alone - rivalry(alone.repeat(1, 2))[0]).amin(1, keepdim=True)
            else:
                gain = torch.cat([overlaps, scores / 4, known[:, :1]], 1) @ self.weights["linker.rest"][:, None]
                logits = 10 * gain - residuals.abs() @ self.weights["linker.log_weights"].exp()[:, None]
            births = 10 * (found[:, 4:] - 0.7) - 5 * rivalry(logits.repeat(1, 2))[1]
        summary = (torch.cat([(step * units)[:, :4].abs(), gaps], 1) * 10).tanh() * 4
        entries = [taken, step, step.abs(), known[:, 4:], scores, gaps, known[:, :1], summary, scores, known[:, :1]]
        return logits.view(-1), torch.cat(entries, 1), births.view(-1)

    def _predict(self, tracks: Tensor, gaps: Tensor, facts: Tensor) -> Sequence[Tensor]:
        """Each track's units, expected displacements, log spreads and context."""
        dims, others = self.dims, len(self.cues) + 3
        in_pixels = torch.tensor(([True] * 2 + [False] * (dims - 2)) * 2 + [False] * others)
        gains = (
            [0.35 / TYPICAL_STEP] * 2 * dims + [1.0] * len(self.cues) + [0.3, 4.0, 1.0] + [0.07 / TYPICAL_STEP] * dims
        )
        units, slots = (
            torch.where(in_pixels, 1 / tracks[:, 3:4], 1),
            tracks[:, HEADER_WIDTH:].unflatten(1, (self.slots, -1)),
        )
        means = slots * units[:, None] / (slots[..., -1:] + 1e-6)
        drifts = means[..., :dims] * (gaps[:, None] / (means[..., -2:-1] + 1e-3))
        logs = torch.cat([gaps, tracks[:, 2:3] / tracks[:, 3:4]], 1).log()
        static = [facts.expand(gaps.shape[0], -1), logs, gaps.clamp(max=3), tracks[:, 4:6] * 3, slots[:, -1, -1:] * 3]
        past = (torch.cat([means, drifts], 2) * torch.tensor(gains)).tanh() * 2
        if self.fusion is None:
            hidden = self._mlp(torch.cat([past.flatten(1), *static], 1), "encoder.mlp.0", "encoder.mlp.2").relu()
        else:
            hidden = self.fusion(past, torch.cat(static, 1))
        bases = self._mlp(hidden, "mixture") * torch.cat([means[..., :dims], drifts], 2).flatten(1)
        expected = self._mlp(hidden, "offsets") * TYPICAL_STEP + 0.3 * bases.unflatten(1, (-1, dims)).sum(1)
        log_spreads, context = self._mlp(hidden, "outputs").split([dims, CONTEXT_WIDTH], 1)
        return units[:, :dims], expected, log_spreads.clamp(-3, 5) - 3.5, context
