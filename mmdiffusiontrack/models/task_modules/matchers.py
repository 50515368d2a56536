"""Which proposals of one frame pair learn which targets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mmdiffusiontrack.models.losses.pair_losses import focal_terms
from mmdiffusiontrack.ops.paired_boxes import box_iou, giou_3d, to_centre_size
from mmdiffusiontrack.registry import TASK_UTILS


@dataclass(frozen=True)
class MatchInputs:
    """N proposals and G > 0 targets, in canvas pixels."""

    starts: Tensor  # (N, 2, 4) what the stage was given
    boxes: Tensor  # (N, 2, 4) what it predicted
    log_scores: Tensor  # (N, 2, classes)
    targets: Tensor  # (G, 2, 4)
    labels: Tensor  # (G,)
    canvas: Tensor  # (2,) width, height


class Matcher(ABC):
    @abstractmethod
    def __call__(self, inputs: MatchInputs) -> tuple[Tensor, Tensor]:
        """Indices (M,) of the matched proposals, ascending, and (M,) of their targets."""


class CostMatcher(Matcher):
    def __init__(self, class_weight: float = 2.0, l1_weight: float = 5.0, giou_weight: float = 2.0) -> None:
        self.class_weight, self.l1_weight, self.giou_weight = class_weight, l1_weight, giou_weight

    def costs(self, inputs: MatchInputs) -> Tensor:
        """(N, G)"""
        boxes, targets = inputs.boxes[:, None], inputs.targets[None]
        as_positive, as_negative = focal_terms(inputs.log_scores[..., inputs.labels])
        l1 = ((boxes - targets).abs() / inputs.canvas.repeat(2)).sum(-1).mean(-1)
        classes = (as_positive - as_negative).mean(1)
        return self.class_weight * classes + self.l1_weight * l1 - self.giou_weight * giou_3d(boxes, targets)


@TASK_UTILS.register_module()
class HungarianMatcher(CostMatcher):
    """The paper's: one proposal per target."""

    def __call__(self, inputs: MatchInputs) -> tuple[Tensor, Tensor]:
        costs = self.costs(inputs)
        proposals, targets = linear_sum_assignment(costs.cpu())
        return torch.as_tensor(proposals, device=costs.device), torch.as_tensor(targets, device=costs.device)


@TASK_UTILS.register_module()
class DynamicKMatcher(CostMatcher):
    """The authors' code: each target takes up to five proposals, more where they overlap it well."""

    CANDIDATES = 5
    NEAR = 2.5  # in target widths and heights

    def __call__(self, inputs: MatchInputs) -> tuple[Tensor, Tensor]:
        centres, sizes = to_centre_size(inputs.targets)
        offsets = (to_centre_size(inputs.boxes)[0][:, None] - centres).abs()  # (N, G, 2, 2)
        inside = (offsets < sizes / 2).flatten(2).all(2)
        near = (offsets < sizes * self.NEAR).all(3).any(1).all(1)
        costs = self.costs(inputs) + 100.0 * ~inside + 10000.0 * ~near[:, None]

        overlaps = box_iou(inputs.boxes[:, None], inputs.targets[None]).mean(-1)
        candidates = min(self.CANDIDATES, len(costs))
        quotas = overlaps.topk(candidates, dim=0).values.sum(0).floor().clamp(min=1)
        wanted = torch.arange(candidates, device=costs.device)[:, None] < quotas
        claims = torch.zeros_like(inside).scatter_(0, costs.topk(candidates, dim=0, largest=False).indices, wanted)
        owners = torch.where(claims.sum(1) > 1, costs.argmin(1), claims.byte().argmax(1))
        owners[~claims.any(1)] = -1

        # Targets that lost all their proposals share out the free ones.
        free = (owners < 0).nonzero()[:, 0]
        unserved = (torch.bincount(owners + 1, minlength=costs.shape[1] + 1)[1:] == 0).nonzero()[:, 0]
        rows, columns = linear_sum_assignment(costs[free][:, unserved].cpu())
        owners[free[rows]] = unserved[columns]
        proposals = (owners >= 0).nonzero()[:, 0]
        return proposals, owners[proposals]


@TASK_UTILS.register_module()
class AnchoredMatcher(Matcher):
    """Every proposal that starts on an object must end on it, in both frames. Not in the paper.

    The targets do not shift as the head learns, so short trainings get much further.

    Args:
        min_iou: Least mean, over the two frames, of a proposal's IoU with its object.
        later_weight: Of the later frame in that mean. Above a half, a pair on two objects belongs to the later one.
    """

    def __init__(self, min_iou: float = 0.3, later_weight: float = 0.5) -> None:
        self.min_iou, self.later_weight = min_iou, later_weight

    def __call__(self, inputs: MatchInputs) -> tuple[Tensor, Tensor]:
        earlier, later = box_iou(inputs.starts[:, None], inputs.targets[None]).unbind(2)
        overlaps, owners = earlier.lerp(later, self.later_weight).max(1)
        proposals = (overlaps >= self.min_iou).nonzero()[:, 0]
        return proposals, owners[proposals]
