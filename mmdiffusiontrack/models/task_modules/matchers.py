"""Which proposals learn which targets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mmdiffusiontrack.models.losses.pair_losses import focal_terms
from mmdiffusiontrack.ops.paired_boxes import box_iou, giou_3d, to_centre_size
from mmdiffusiontrack.registry import TASK_UTILS
from mmdiffusiontrack.structures import UNKNOWN

UNMATCHED = -1
NEVER = 1e8  # the cost of a target that only pads


@dataclass(frozen=True)
class MatchInputs:
    """N proposals and G > 0 targets for each of B frame pairs, in canvas pixels."""

    starts: Tensor  # (B, N, 2, 4) what the stage was given
    boxes: Tensor  # (B, N, 2, 4) what it predicted
    log_scores: Tensor  # (B, N, 2, classes)
    targets: Tensor  # (B, G, 2, 4)
    labels: Tensor  # (B, G), UNKNOWN for the targets that only pad
    canvas: Tensor  # (2,) width, height


class Matcher(ABC):
    @abstractmethod
    def __call__(self, inputs: MatchInputs) -> Tensor:
        """(B, N) the index of each proposal's target, or UNMATCHED."""


class CostMatcher(Matcher):
    def __init__(self, class_weight: float = 2.0, l1_weight: float = 5.0, giou_weight: float = 2.0) -> None:
        self.class_weight, self.l1_weight, self.giou_weight = class_weight, l1_weight, giou_weight

    def costs(self, inputs: MatchInputs) -> Tensor:
        """(B, N, G)"""
        boxes, targets, labels = inputs.boxes[:, :, None], inputs.targets[:, None], inputs.labels[:, None]
        as_positive, as_negative = focal_terms(inputs.log_scores)
        classes = (as_positive - as_negative).mean(2).take_along_dim(labels.clamp(min=0), 2)
        l1 = ((boxes - targets).abs() / inputs.canvas.repeat(2)).sum(-1).mean(-1)
        costs = self.class_weight * classes + self.l1_weight * l1 - self.giou_weight * giou_3d(boxes, targets)
        return costs.masked_fill(labels == UNKNOWN, NEVER)


def _share_out(costs: Tensor, owners: Tensor, labels: Tensor) -> Tensor:
    """`owners` (B, N), with the cheapest free proposals given to the targets that have none, one each."""
    shared = owners.cpu().numpy().copy()
    for pair_costs, pair_owners, is_unserved in zip(
        costs.detach().cpu().numpy(), shared, (labels != UNKNOWN).cpu().numpy(), strict=True
    ):
        is_unserved[pair_owners[pair_owners != UNMATCHED]] = False
        (free,), (unserved,) = (pair_owners == UNMATCHED).nonzero(), is_unserved.nonzero()
        rows, columns = linear_sum_assignment(pair_costs[free[:, None], unserved])
        pair_owners[free[rows]] = unserved[columns]
    return torch.as_tensor(shared, device=owners.device)


@TASK_UTILS.register_module()
class HungarianMatcher(CostMatcher):
    """The paper's: one proposal per target."""

    def __call__(self, inputs: MatchInputs) -> Tensor:
        return _share_out(self.costs(inputs), inputs.labels.new_full(inputs.boxes.shape[:2], UNMATCHED), inputs.labels)


@TASK_UTILS.register_module()
class DynamicKMatcher(CostMatcher):
    """The authors' code: each target takes up to five proposals, more where they overlap it well."""

    CANDIDATES = 5
    NEAR = 2.5  # in target widths and heights

    def __call__(self, inputs: MatchInputs) -> Tensor:
        boxes, targets = inputs.boxes[:, :, None], inputs.targets[:, None]
        centres, sizes = to_centre_size(targets)
        offsets = (to_centre_size(boxes)[0] - centres).abs()  # (B, N, G, 2, 2)
        inside = (offsets < sizes / 2).flatten(3).all(3)
        near = (offsets < sizes * self.NEAR).all(4).any(2).all(2)
        costs = self.costs(inputs) + 100.0 * ~inside + 10000.0 * ~near[..., None]

        candidates = min(self.CANDIDATES, costs.shape[1])
        quotas = box_iou(boxes, targets).mean(-1).topk(candidates, 1).values.sum(1).floor().clamp(min=1)
        wanted = torch.arange(candidates, device=costs.device)[:, None] < (quotas * (inputs.labels != UNKNOWN))[:, None]
        claims = torch.zeros_like(inside).scatter_(1, costs.topk(candidates, 1, largest=False).indices, wanted)
        owners = torch.where(claims.sum(2) > 1, costs.argmin(2), claims.byte().argmax(2))
        return _share_out(costs, owners.masked_fill(~claims.any(2), UNMATCHED), inputs.labels)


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

    def __call__(self, inputs: MatchInputs) -> Tensor:
        earlier, later = box_iou(inputs.starts[:, :, None], inputs.targets[:, None]).unbind(3)
        overlaps, owners = earlier.lerp(later, self.later_weight).max(2)
        return owners.masked_fill(overlaps < self.min_iou, UNMATCHED)
