"""Overlap and suppression of paired boxes.

A pair is (..., 2, 4): one box in the earlier frame and one in the later, each x1 y1 x2 y2.
Leading axes broadcast, so `f(a[:, None], b[None])` compares all pairs.
"""

import torch
from torch import Tensor

EPS = 1e-7


def _area(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def _intersection_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    intersection = _area(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))
    return intersection, _area(a[..., :2], a[..., 2:]) + _area(b[..., :2], b[..., 2:]) - intersection


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """Ordinary IoU of boxes (..., 4); on pairs, one value per frame."""
    intersection, union = _intersection_and_union(a, b)
    return intersection / union.clamp(min=EPS)


def lie_within(boxes: Tensor, regions: Tensor, share: float = 0.6) -> Tensor:
    """Whether one of `regions` (..., R, 4) covers that `share` of each of `boxes` (..., N, 4)."""
    intersections = _intersection_and_union(boxes[..., None, :], regions[..., None, :, :])[0]
    return (intersections > share * _area(boxes[..., :2], boxes[..., 2:])[..., None]).any(-1)


def giou_3d(a: Tensor, b: Tensor) -> Tensor:
    """The paper's 3D GIoU, in -1 to 1: GIoU with each area summed over the two frames."""
    intersection, union = (area.sum(-1) for area in _intersection_and_union(a, b))
    hull = _area(torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:])).sum(-1)
    return intersection / union.clamp(min=EPS) - (hull - union) / hull.clamp(min=EPS)


def paired_nms(pairs: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    """Greedy suppression by 3D GIoU within each class. Returns the kept indices, best first."""
    order = scores.argsort(descending=True, stable=True)
    pairs, labels = pairs[order], labels[order]
    beats = ((giou_3d(pairs[:, None], pairs[None]) > threshold) & (labels[:, None] == labels)).triu(1)
    kept = torch.ones_like(order, dtype=torch.bool)
    # The fixed point of "kept unless beaten by a kept pair" is the greedy result.
    while not torch.equal(update := ~beats[kept].any(0), kept):
        kept = update
    return order[kept]


def to_centre_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def to_corners(centres: Tensor, sizes: Tensor) -> Tensor:
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)
