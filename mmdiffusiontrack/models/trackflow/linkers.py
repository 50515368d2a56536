"""From the likelihood of each candidate link to the log odds that it is right, given its rivals."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS


class Evidence(NamedTuple):
    """P candidate links between N tracks and M detections."""

    rows: Tensor  # (P,) tracks
    columns: Tensor  # (P,) detections
    track_count: int
    log_likelihoods: Tensor  # (P, 1)
    residuals: Tensor  # (P, D) displacements from the prediction; 0 for an absent cue
    overlaps: Tensor  # (P, 1) IoU with the predicted box
    features: Tensor  # (P, F) all else that the flow saw
    scores: Tensor  # (M, 1) of the detections
    scenes: Tensor  # (M, G) each detection's scene

    def row_totals(self, values: Tensor) -> Tensor:
        """(N, V) sums of `values` (P, V) over each track's links."""
        return _totals(values, self.rows, self.track_count)

    def column_totals(self, values: Tensor) -> Tensor:
        return _totals(values, self.columns, self.scores.shape[0])


def _totals(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).scatter_add(0, groups[:, None].expand_as(values), values)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


@MODELS.register_module()
class RivalLinker(nn.Module):
    """Ours: a small network weighs each link alone, then against the others in its row and column."""

    MESSAGES = 4

    def __init__(self, feature_width: int, scene_width: int, channels: int = 48) -> None:
        super().__init__()
        self.alone = nn.Sequential(_mlp(feature_width + 2, channels, channels), nn.ReLU())
        self.messages = nn.Linear(channels, self.MESSAGES)
        self.against = _mlp(channels + 3 * self.MESSAGES + 2, channels, 1)
        self.birth = _mlp(1 + self.MESSAGES + scene_width, 24, 1)

    def forward(self, evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
        """Log odds of each link (P,), of each link before rivals count (P,), and of each detection's birth (M,)."""
        rows, columns = evidence.rows, evidence.columns
        hidden = self.alone(
            torch.cat([evidence.log_likelihoods.clamp(min=-30) * 0.2, evidence.overlaps, evidence.features], 1)
        )
        messages = self.messages(hidden).clamp(-12, 9)  # the first is the link's own log odds
        strengths = messages.exp()
        column_totals = evidence.column_totals(strengths)
        # Each link's rivals, plus 1 for taking none of them.
        rivals = torch.cat(
            [evidence.row_totals(strengths).index_select(0, rows), column_totals.index_select(0, columns)], 1
        )
        rivals = (rivals - strengths.repeat(1, 2) + 1).clamp(min=1)
        # One round of belief propagation: a rival counts for less if it has a better choice elsewhere.
        for_row, for_column = (strengths[:, :1] / rivals[:, side : side + 1] for side in (self.MESSAGES, 0))
        weighed = [
            evidence.row_totals(for_row).index_select(0, rows) - for_row,
            evidence.column_totals(for_column).index_select(0, columns) - for_column,
        ]
        contest = torch.cat([rivals, (torch.cat(weighed, 1) + 1).clamp(min=1)], 1).log()
        logits = self.against(torch.cat([hidden, messages, contest], 1))
        births = self.birth(torch.cat([evidence.scores * 4, (column_totals + 1).log(), evidence.scenes], 1))
        return logits[:, 0], messages[:, 0], births[:, 0]


def _births_by_score(evidence: Evidence) -> Tensor:
    return 10 * (evidence.scores[:, 0] - 0.7)


@MODELS.register_module()
class SoftmaxLinker(nn.Module):
    """The paper's: the smaller of a softmax over the row and one over the column.

    The softmax is of the log likelihood, not of the cost as printed, and a learned constant stands for
    "no match", so that a lone, unlikely link can be refused.
    """

    def __init__(self, feature_width: int, scene_width: int, temperature: float = 2.0) -> None:
        super().__init__()
        self.temperature = temperature
        self.no_match = nn.Parameter(torch.zeros(()))

    def forward(self, evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
        alone = (evidence.log_likelihoods.detach() / self.temperature - self.no_match).clamp(-30, 15)
        strengths = alone.exp()
        totals = torch.maximum(
            evidence.row_totals(strengths).index_select(0, evidence.rows),
            evidence.column_totals(strengths).index_select(0, evidence.columns),
        )
        logits = (alone - ((totals - strengths).clamp(min=0) + 1).log())[:, 0]
        return logits, logits, _births_by_score(evidence)


@MODELS.register_module()
class WeightedSumLinker(nn.Module):
    """What the paper argues against: one fixed weight for each displacement's size, for every track and scene.

    The weights and the threshold are fitted, which gives the sum its best chance.
    """

    def __init__(self, feature_width: int, scene_width: int, weights: Sequence[float] = (10, 10, 5, 5, 5, 5)) -> None:
        super().__init__()
        self.log_weights = nn.Parameter(torch.tensor(weights, dtype=torch.float32).log())
        self.rest = nn.Parameter(torch.tensor([0.3, 0.3, -0.1]))  # in tens: of IoU, of the score, and the offset

    def forward(self, evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
        scores = evidence.scores.index_select(0, evidence.columns)[:, 0]
        gain = 10 * (self.rest[0] * evidence.overlaps[:, 0].detach() + self.rest[1] * scores + self.rest[2])
        logits = gain - evidence.residuals.detach().abs() @ self.log_weights.exp()
        return logits, logits, _births_by_score(evidence)
