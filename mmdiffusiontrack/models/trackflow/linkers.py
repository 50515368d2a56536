"""From the likelihood of each candidate link to the log odds that it is right, given its rivals."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS


class Evidence(NamedTuple):
    """P candidate links between N tracks and M detections."""

    ends: Tensor  # (2P,) each link's track, and then N plus its detection
    track_count: int
    log_likelihoods: Tensor  # (P, 1)
    residuals: Tensor  # (P, D) displacements from the prediction; 0 for an absent cue
    overlaps: Tensor  # (P, 1) IoU with the predicted box
    link_scores: Tensor  # (P, 1) of each link's detection, times 4
    features: list[Tensor]  # (P, ...) all else that the flow saw
    scores: Tensor  # (M, 1) of the detections
    scenes: Tensor  # (M, G) each detection's scene
    no_match: Tensor  # (N + M, V) ones

    def rivalry(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Sum exp(`logits`) (P, 2V) over links: the first V columns by track, and the rest by detection.

        Returns the logs of each link's rivals' sums (P, 2V), and the sums (N + M, V). All start from 1, for no match.
        """
        width = logits.shape[1] // 2
        strengths = logits.clamp(-20, 9).exp().view(-1, width)
        totals = self.no_match.scatter_add(0, torch.cat([self.ends[:, None]] * width, 1), strengths)
        return (totals.index_select(0, self.ends) - strengths).log().view(-1, 2 * width), totals


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


@MODELS.register_module()
class RivalLinker(nn.Module):
    """Ours: a small network weighs each link alone, then against the others in its row and column."""

    MESSAGES = 6
    width = MESSAGES // 2  # the V of `Evidence.rivalry`

    def __init__(self, feature_width: int, scene_width: int, channels: int = 48) -> None:
        super().__init__()
        self.alone = nn.Sequential(_mlp(feature_width + 2, channels, channels // 2), nn.ReLU())
        self.first = nn.Linear(channels // 2, self.MESSAGES)
        self.second = nn.Linear(channels // 2 + self.MESSAGES, self.MESSAGES)
        self.against = _mlp(channels // 2 + 2 * self.MESSAGES, channels, 1)
        self.birth = _mlp(1 + self.MESSAGES + scene_width, 24, 1)
        # Start as belief propagation: a rival counts for less if it has a better choice elsewhere.
        with torch.no_grad():
            for side, other in ((0, self.MESSAGES // 2), (self.MESSAGES // 2, 0)):
                self.second.weight[side, : -self.MESSAGES] = self.first.weight[side]
                self.second.weight[side, other - self.MESSAGES] = -1

    def forward(self, evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
        """Log odds of each link (P,), of each link before rivals count (P,), and of each detection's birth (M,)."""
        hidden = self.alone(
            torch.cat([evidence.log_likelihoods.clamp(min=-30) * 0.2, evidence.overlaps, *evidence.features], 1)
        )
        messages = self.first(hidden)
        rivals, totals = evidence.rivalry(messages)
        better_rivals, better_totals = evidence.rivalry(self.second(torch.cat([hidden, rivals], 1)))
        logits = self.against(torch.cat([hidden, rivals, better_rivals], 1))
        claims = torch.cat([totals, better_totals], 1)[evidence.track_count :].log()
        births = self.birth(torch.cat([evidence.scores * 4, claims, evidence.scenes], 1))
        return logits.view(-1), messages[:, :: self.width].mean(1), births.view(-1)


def _births_by_score(evidence: Evidence, logits: Tensor) -> Tensor:
    """The usual rule: a confident detection that no link, of log odds `logits` (P,), claims."""
    claims = evidence.rivalry(logits.detach()[:, None].repeat(1, 2))[1][evidence.track_count :]
    return (10 * (evidence.scores - 0.7) - 5 * claims.log()).view(-1)


@MODELS.register_module()
class SoftmaxLinker(nn.Module):
    """The paper's: the smaller of a softmax over the row and one over the column.

    The softmax is of the log likelihood, not of the cost as printed, and a learned constant stands for
    "no match", so that a lone, unlikely link can be refused.
    """

    width = 1

    def __init__(self, feature_width: int, scene_width: int, temperature: float = 2.0) -> None:
        super().__init__()
        self.temperature = temperature
        self.no_match = nn.Parameter(torch.zeros(()))

    def forward(self, evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
        alone = (evidence.log_likelihoods.detach() / self.temperature - self.no_match).clamp(max=9)
        logits = (alone - evidence.rivalry(alone.repeat(1, 2))[0]).amin(1)
        return logits, logits, _births_by_score(evidence, logits)


@MODELS.register_module()
class WeightedSumLinker(nn.Module):
    """What the paper argues against: one fixed weight for each displacement's size, for every track and scene.

    The weights and the threshold are fitted, which gives the sum its best chance.
    """

    width = 1

    def __init__(self, feature_width: int, scene_width: int, weights: Sequence[float] = (10, 10, 5, 5, 5, 5)) -> None:
        super().__init__()
        self.log_weights = nn.Parameter(torch.tensor(weights, dtype=torch.float32).log())
        self.rest = nn.Parameter(torch.tensor([0.3, 0.3, -0.1]))  # in tens: of IoU, of the score, and the offset

    def forward(self, evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
        gain = (
            10
            * (self.rest[0] * evidence.overlaps.detach() + self.rest[1] * evidence.link_scores / 4 + self.rest[2])[:, 0]
        )
        logits = gain - evidence.residuals.detach().abs() @ self.log_weights.exp()
        return logits, logits, _births_by_score(evidence, logits)
