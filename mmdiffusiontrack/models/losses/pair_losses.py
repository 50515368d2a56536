"""Losses on paired boxes and their fused scores."""

import torch
from torch import Tensor, nn

from mmdiffusiontrack.ops.paired_boxes import giou_3d
from mmdiffusiontrack.registry import MODELS


def focal_terms(log_scores: Tensor, alpha: float = 0.25, gamma: float = 2) -> tuple[Tensor, Tensor]:
    """The focal loss of each score if it is a positive, and if it is a negative."""
    misses = _complement(log_scores)
    return -alpha * misses**gamma * log_scores, -(1 - alpha) * (gamma * log_scores).exp() * misses.log()


def _complement(log_scores: Tensor) -> Tensor:
    """1 - score, kept above 0 where the score rounds to 1."""
    return -torch.expm1(log_scores - 1e-8)


@MODELS.register_module()
class GIoU3DLoss(nn.Module):
    """1 - 3D GIoU."""

    def __init__(self, loss_weight: float = 2.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, pairs: Tensor, targets: Tensor) -> Tensor:
        """The mean over (M, 2, 4) pairs; 0 if M is 0."""
        return self.loss_weight * (1 - giou_3d(pairs, targets)).sum() / max(len(pairs), 1)


@MODELS.register_module()
class FusedFocalLoss(nn.Module):
    """The paper's focal loss on the fused score."""

    def __init__(self, loss_weight: float = 2.0, alpha: float = 0.25, gamma: float = 2.0) -> None:
        super().__init__()
        self.loss_weight, self.alpha, self.gamma = loss_weight, alpha, gamma

    def forward(self, log_scores: Tensor, positive: Tensor, overlaps: Tensor) -> Tensor:
        """The sum over `log_scores`. `positive` marks the true classes; `overlaps` is unused."""
        return self.loss_weight * torch.where(positive, *focal_terms(log_scores, self.alpha, self.gamma)).sum()


@MODELS.register_module()
class FusedQualityLoss(nn.Module):
    """Quality focal loss: the fused score learns how well both boxes fit their object.

    The target rises from 0 to 1 as the worse of the pair's two IoUs crosses `iou_range`.
    """

    def __init__(self, loss_weight: float = 2.0, iou_range: tuple[float, float] = (0.3, 0.8)) -> None:
        super().__init__()
        self.loss_weight, self.iou_range = loss_weight, iou_range

    def forward(self, log_scores: Tensor, positive: Tensor, overlaps: Tensor) -> Tensor:
        """The sum over `log_scores`. `positive` and `overlaps` broadcast to their shape."""
        low, high = self.iou_range
        targets = positive * ((overlaps - low) / (high - low)).clamp(0, 1)
        entropy = -targets * log_scores - (1 - targets) * _complement(log_scores).log()
        return self.loss_weight * ((targets - log_scores.exp()) ** 2 * entropy).sum()
