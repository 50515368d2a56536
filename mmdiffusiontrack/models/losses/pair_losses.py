"""Losses on paired boxes and their fused scores."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.models.layers.denoising_stage import PairPredictions
from mmdiffusiontrack.ops.paired_boxes import giou_3d
from mmdiffusiontrack.registry import MODELS


def focal_terms(log_scores: Tensor, alpha: float = 0.25, gamma: float = 2) -> tuple[Tensor, Tensor]:
    """The focal loss of each score if it is a positive, and if it is a negative."""
    misses = _complement(log_scores)
    return -alpha * misses**gamma * log_scores, -(1 - alpha) * (gamma * log_scores).exp() * misses.log()


def quality_focal(logits: Tensor, qualities: Tensor) -> Tensor:
    """The quality focal loss of each logit, for targets from 0 to 1."""
    return (qualities - logits.sigmoid()) ** 2 * F.binary_cross_entropy_with_logits(logits, qualities, reduction="none")


def _complement(log_scores: Tensor) -> Tensor:
    """1 - score, kept above 0 where the score rounds to 1."""
    return -torch.expm1(log_scores - 1e-8)


@MODELS.register_module()
class GIoU3DLoss(nn.Module):
    """1 - 3D GIoU."""

    def __init__(self, loss_weight: float = 2.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, pairs: Tensor, targets: Tensor, avg_factor: Tensor | None = None) -> Tensor:
        """The mean over (M, 2, 4) pairs, or their sum over `avg_factor`; 0 if M is 0."""
        return self.loss_weight * (1 - giou_3d(pairs, targets)).sum() / (avg_factor or max(len(pairs), 1))


@MODELS.register_module()
class FusedFocalLoss(nn.Module):
    """The paper's focal loss on the fused score."""

    def __init__(self, loss_weight: float = 2.0, alpha: float = 0.25, gamma: float = 2.0) -> None:
        super().__init__()
        self.loss_weight, self.alpha, self.gamma = loss_weight, alpha, gamma

    def forward(self, predicted: PairPredictions, positive: Tensor, overlaps: Tensor) -> Tensor:
        """The sum over all scores. `positive` (B, N, 2, classes) marks the true classes; `overlaps` is unused."""
        terms = focal_terms(predicted.log_scores, self.alpha, self.gamma)
        return self.loss_weight * torch.where(positive, *terms).sum()


@MODELS.register_module()
class PairQualityLoss(nn.Module):
    """Each box's class score learns how well that box fits, and the association score how well the worse one does.

    A target rises from 0 to 1 as the IoU with the pair's object crosses `iou_range`.
    """

    def __init__(self, loss_weight: float = 3.0, iou_range: tuple[float, float] = (0.35, 0.85)) -> None:
        super().__init__()
        self.loss_weight, self.iou_range = loss_weight, iou_range

    def forward(self, predicted: PairPredictions, positive: Tensor, overlaps: Tensor) -> Tensor:
        """The sum over all scores, given `positive` (B, N, 2, classes) and the IoUs `overlaps` (B, N, 2)."""
        low, high = self.iou_range
        qualities = positive * ((overlaps[..., None] - low) / (high - low)).clamp(0, 1)
        classes = quality_focal(predicted.class_logits, qualities).sum()
        association = quality_focal(predicted.association_logits, qualities.amax(3).amin(2)).sum()
        return self.loss_weight * (classes + association / 2)
