"""TrackFlow: the association cost as a normalizing flow (Mancusi et al., ICCV 2023)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmdiffusiontrack.association import flow_memory as layout
from mmdiffusiontrack.models.losses.ranks import mean_over_ranks
from mmdiffusiontrack.models.trackflow.flows import normal_log_density
from mmdiffusiontrack.models.trackflow.linkers import Evidence
from mmdiffusiontrack.registry import MODELS

Part = dict[str, Any] | None

TYPICAL_STEP = 0.03  # of a displacement, in box heights or log size
CONTEXT_WIDTH = 24
CLUSTER_WIDTH = 8


class Scored(NamedTuple):
    link_logits: Tensor  # (P,)
    entries: Tensor  # (P, E)
    birth_logits: Tensor  # (M,)
    lone_logits: Tensor  # (P,) before rivals count
    costs: Tensor  # (P,) negative log likelihoods, in nats


@MODELS.register_module()
class TrackFlow(BaseModel):
    """The negative log likelihood of a detection's displacement from a track, and from it each link's log odds.

    A displacement is the change of the centre, in box heights, of the log width and log height, and of
    each cue. It is standardised by a prediction from the track's past, given heavy tails, and then
    scored by the flow. `association.flow_memory` gives the layout of the inputs.

    Args:
        cues: Names of the optional cues: "distance", "appearance", or a user's own. Any may be absent.
        encoder: Turns a track's past into a context.
        flow: The density of the standardised displacement.
        linker: Weighs each link against its rivals.
        use_scores: Whether detection scores are a cue.
        scene_clusters: `encoder` (a Hugging Face image model) and `count`, to condition on the kind of scene.
        settings: Of the tracker, to store with the weights.
        likelihood_weight: Of the flow's own loss, beside those of the links and the births.
    """

    units: Tensor
    gains: Tensor
    summing: Tensor

    def __init__(
        self,
        cues: Sequence[str] = ("distance", "appearance"),
        encoder: Part = None,
        flow: Part = None,
        linker: Part = None,
        use_scores: bool = True,
        scene_clusters: Part = None,
        settings: dict[str, float] | None = None,
        likelihood_weight: float = 0.05,
        data_preprocessor: Part = None,
    ) -> None:
        super().__init__(data_preprocessor)
        self.cues, self.use_scores, self.settings = list(cues), use_scores, dict(settings or {})
        self.scene_clusters, self.likelihood_weight = scene_clusters, likelihood_weight
        self.dims = dims = 4 + len(cues)
        # A step is the displacement, its size, which cues it has, the score, the time gap and a 1 to count by.
        self.step_width = 2 * dims + len(cues) + 3
        in_pixels = ([1.0, 1.0] + [0.0] * (dims - 2)) * 2 + [0.0] * (len(cues) + 3)
        self.register_buffer("units", torch.tensor(in_pixels), persistent=False)
        gains = [0.35 / TYPICAL_STEP] * 2 * dims + [1.0] * len(cues) + [0.3, 4.0, 1.0] + [0.07 / TYPICAL_STEP] * dims
        self.register_buffer("gains", torch.tensor(gains), persistent=False)

        self.cluster_embedding = nn.Embedding(scene_clusters["count"] + 1, CLUSTER_WIDTH) if scene_clusters else None
        scene_width = layout.CLUSTER + (CLUSTER_WIDTH if scene_clusters else 0)
        widths = {"slot_width": self.step_width + dims, "static_width": scene_width + 6}
        self.encoder = MODELS.build({"type": "mmdiffusiontrack.AveragingEncoder", **(encoder or {}), **widths})
        self.slots = len(self.encoder.inflow)
        self.register_buffer("summing", 0.3 * torch.eye(dims).repeat(2 * self.slots, 1), persistent=False)
        self.state_width = layout.HEADER_WIDTH + self.slots * self.step_width
        self.mixture = nn.Linear(self.encoder.channels, 2 * self.slots * dims)
        self.outputs = nn.Linear(self.encoder.channels, dims + CONTEXT_WIDTH)
        self.offsets = nn.Linear(self.encoder.channels, dims)
        for parameter in self.mixture.parameters():
            nn.init.zeros_(parameter)
        context_width = CONTEXT_WIDTH + len(cues) + 1
        self.flow = MODELS.build(
            {"type": "mmdiffusiontrack.ConditionalFlow", **(flow or {}), "features": dims, "context": context_width}
        )
        widths = {"feature_width": context_width + 2 * dims, "scene_width": scene_width}
        self.linker = MODELS.build({"type": "mmdiffusiontrack.RivalLinker", **(linker or {}), **widths})

    def forward(self, inputs: dict[str, Tensor], data_samples: dict[str, Tensor], mode: str = "tensor") -> Any:
        """On a batch from `AssociationDataset`: its losses, or for a metric the costs of the right links."""
        scored = self.score(**inputs)
        is_right, is_new = data_samples["links"], data_samples["births"]
        if mode == "predict":
            link_losses = F.binary_cross_entropy_with_logits(scored.link_logits, is_right.float(), reduction="none")
            return [{"costs": scored.costs[is_right], "link_loss": link_losses.sum()}]
        if mode == "tensor":
            return scored
        count = mean_over_ranks(is_right.sum())

        def entropy(logits: Tensor, truth: Tensor) -> Tensor:
            return F.binary_cross_entropy_with_logits(logits, truth.float(), reduction="sum") / count

        return {
            "loss_likelihood": self.likelihood_weight * scored.costs[is_right].sum() / count,
            "loss_link": entropy(scored.link_logits, is_right) + 0.3 * entropy(scored.lone_logits, is_right),
            "loss_birth": entropy(scored.birth_logits, is_new),
        }

    def score(
        self,
        tracks: Tensor,
        gaps: Tensor,
        detections: Tensor,
        rows: Tensor,
        columns: Tensor,
        cues: Tensor,
        scene: Tensor,
        track_frames: Tensor | None = None,
        detection_frames: Tensor | None = None,
    ) -> Scored:
        """Score P links, `rows` and `columns`, between N `tracks` and M `detections`.

        `gaps` (N,) is in seconds, and `cues` (P, cues) holds displacements or NaN. Several frames can be
        joined: `scene` then has a row for each, which `track_frames` (N,) and `detection_frames` (M,) pick.
        """
        if not self.use_scores:
            detections = torch.cat([detections[:, :4], torch.ones_like(detections[:, 4:])], 1)
            tracks = torch.cat([tracks[:, :4], torch.ones_like(tracks[:, 4:5]), tracks[:, 5:]], 1)
        facts = scene[:, : layout.CLUSTER]
        if self.cluster_embedding is not None:
            facts = torch.cat([facts, self.cluster_embedding(scene[:, layout.CLUSTER].long())], 1)
        gaps, all_scores = gaps[:, None], detections[:, 4:]
        no_match = _for_each(facts.new_ones(1, self.linker.width), torch.cat([gaps, all_scores]))
        track_scenes = _for_each(facts, gaps) if track_frames is None else facts[track_frames]
        scenes = _for_each(facts, all_scores) if detection_frames is None else facts[detection_frames]

        dims = self.dims
        per_link = self._predict(tracks, gaps, track_scenes).index_select(0, rows)
        units, expected, log_spreads, context, centres, sizes, heights, gaps = per_link.split(
            [dims, dims, dims, CONTEXT_WIDTH, 2, 2, 2, 1], 1
        )
        found = detections.index_select(0, columns)
        found_centres, found_sizes, scores = found.split([2, 2, 1], 1)

        step = torch.cat([found_centres - centres, (found_sizes / sizes).log(), cues], 1)
        is_present = step == step
        step, mask = torch.where(is_present, step, 0), is_present.float()
        (ones, _, present), scores = mask.split([1, 3, dims - 4], 1), scores * 4
        scaled = step * units
        residuals = (scaled - expected) * mask
        standardised = residuals / log_spreads.exp()
        magnitudes = (standardised.abs() + 1).log()  # a log squash, so that the normal base has heavy tails
        squashed = standardised.sign() * magnitudes

        # An absent cue is filled with the base's own noise, so the flow learns to leave it alone.
        context = torch.cat([context, present, scores], 1)
        filler = torch.randn_like(squashed) * (1 - mask) if self.training else torch.zeros(())
        terms = self.flow(squashed + filler if self.training else squashed, context)
        terms = terms - torch.where(is_present, log_spreads + magnitudes, normal_log_density(filler))
        log_likelihoods = terms.sum(1, keepdim=True)

        overlaps = _iou(residuals[:, :2] * heights, sizes * expected[:, 2:4].clamp(-2, 2).exp(), found_sizes)
        ends = torch.stack([rows, columns + tracks.shape[0]], 1).view(-1)
        features = [context, squashed, magnitudes]
        evidence = Evidence(
            ends, tracks.shape[0], log_likelihoods, residuals, overlaps, scores, features, all_scores, scenes, no_match
        )
        link_logits, lone_logits, birth_logits = self.linker(evidence)

        summary = (torch.cat([scaled[:, :4].abs(), gaps], 1) * 10).tanh() * 4
        entries = torch.cat([found, step, step.abs(), present, scores, gaps, ones, summary, scores, ones], 1)
        return Scored(link_logits, entries, birth_logits, lone_logits, -log_likelihoods[:, 0])

    def _predict(self, tracks: Tensor, gaps: Tensor, scenes: Tensor) -> Tensor:
        """Once per track: its displacements' units, expected values and log spreads, its context, and its box."""
        dims = self.dims
        centres, widths, heights, score_and_flag, _, memory = tracks.split(
            [2, 1, 1, 2, 3, self.slots * self.step_width], 1
        )
        units = (heights.log() @ -self.units[None]).exp()  # 1 / height for lengths, and 1 for the rest
        slots = memory.reshape(-1, self.slots, self.step_width)
        counts = slots[..., -1:]
        means = slots * units[:, None] / (counts + 1e-6)
        steps, _, durations, _ = means.split([dims, self.step_width - dims - 2, 1, 1], 2)
        drifts = steps * (gaps[:, None] / (durations + 1e-3))  # at each slot's velocity
        static = [
            scenes,
            torch.cat([gaps, widths / heights], 1).log(),
            gaps.clamp(max=3),
            torch.cat([score_and_flag, counts[:, -1]], 1) * 3,
        ]
        hidden = self.encoder((torch.cat([means, drifts], 2) * self.gains).tanh() * 2, torch.cat(static, 1))
        bases = torch.cat([steps, drifts], 2).view(-1, len(self.summing))
        expected = torch.addmm(self.offsets(hidden) * TYPICAL_STEP, self.mixture(hidden) * bases, self.summing)
        log_spreads, context = self.outputs(hidden).split([dims, CONTEXT_WIDTH], 1)
        box = [centres, widths, heights, heights, heights]
        return torch.cat([units[:, :dims], expected, log_spreads.clamp(-3, 5) - 3.5, context, *box, gaps], 1)


def _for_each(row: Tensor, column: Tensor) -> Tensor:
    """`row` (1, G) once for each row of `column` (N, 1). This exports as one node, where `expand` takes five."""
    return torch.addmm(row, column, torch.zeros(1, row.shape[1], device=row.device))


def _iou(offsets: Tensor, sizes: Tensor, other_sizes: Tensor) -> Tensor:
    """(P, 1) of boxes whose centres are `offsets` apart. All are (P, 2)."""
    sides = torch.minimum(torch.minimum(sizes, other_sizes), (sizes + other_sizes) * 0.5 - offsets.abs()).relu()
    shared_width, shared_height, width, height, other_width, other_height = torch.cat(
        [sides, sizes, other_sizes], 1
    ).split(1, 1)
    shared = shared_width * shared_height
    return shared / (width * height + other_width * other_height - shared)
