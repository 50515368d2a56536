"""A light dense head that tells the diffusion head where to look. Not in the paper."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss, nms

from mmdiffusiontrack.detectors.diffusion import SEED_NMS_THR
from mmdiffusiontrack.models.layers.denoising_stage import PRIOR_LOGIT, SILENT_LOGIT
from mmdiffusiontrack.models.losses.pair_losses import quality_focal
from mmdiffusiontrack.models.losses.ranks import mean_over_ranks
from mmdiffusiontrack.ops.paired_boxes import box_iou, lie_within, to_corners
from mmdiffusiontrack.registry import MODELS

TYPICAL_CELLS = 5  # an untrained box's side
CELLS_PER_OBJECT = 9
TOP_CELLS = 1000


class Seeds(NamedTuple):
    """A guess from each cell of the pyramid, of any class. Always float32."""

    logits: Tensor  # (B, cells)
    boxes: Tensor  # (B, cells, 4) x1 y1 x2 y2 in canvas pixels, which may pass the border
    points: Tensor  # (cells, 3) the cell's centre and stride

    def top(self) -> Tensor:
        """Each image's best guesses (B, TOP_CELLS, 5), as a box and a score, best first."""
        padded = F.pad(self.logits, (0, TOP_CELLS), value=-100.0)  # a graph's topk needs a fixed number
        logits, cells = padded.topk(TOP_CELLS)
        boxes = F.pad(self.boxes, (0, 0, 0, TOP_CELLS)).gather(1, cells[..., None].expand(-1, -1, 4))
        return torch.cat([boxes, logits.sigmoid()[..., None]], 2).detach()


@MODELS.register_module()
class SeedHead(nn.Module):
    """Each object is learned by the cells that already see it best, and scores learn their box's IoU (as in TOOD)."""

    def __init__(self, channels: int, strides: Sequence[int] = (8, 16, 32)) -> None:
        super().__init__()
        self.strides = strides
        self.tower = nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.GroupNorm(8, channels), nn.ReLU())
        self.output = nn.Conv2d(channels, 5, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        nn.init.zeros_(self.output.get_parameter("bias"))

    def forward(self, pyramid: Sequence[Tensor]) -> Seeds:
        outputs, grids = [], []
        for level, stride in zip(pyramid, self.strides, strict=True):
            outputs.append(self.output(self.tower(level)).flatten(2))
            ones = torch.ones_like(level[0, 0], dtype=torch.float32)
            grids.append(torch.stack([ones.cumsum(1) - 0.5, ones.cumsum(0) - 0.5, ones], -1).flatten(0, 1) * stride)
        raw, points = torch.cat(outputs, 2).transpose(1, 2).float(), torch.cat(grids)
        sizes = TYPICAL_CELLS * points[:, 2:] * raw[..., 3:].clamp(-4, 4).exp()
        return Seeds(raw[..., 0] + PRIOR_LOGIT, to_corners(points[:, :2] + raw[..., 1:3] * sizes / 2, sizes), points)

    def loss(self, seeds: Seeds, targets: Tensor, unknown: Tensor) -> dict[str, Tensor]:
        """`targets` (B, G, 4) and `unknown` (B, R, 4), the regions that may hold other objects, may have empty rows."""
        qualities, goals = _assign(seeds, _packed(targets))
        matched = qualities > 0
        is_unknown = lie_within(seeds.boxes.detach(), _packed(unknown)) & ~matched
        logits = seeds.logits.masked_fill(is_unknown, SILENT_LOGIT)
        total = mean_over_ranks(qualities.sum())
        errors = generalized_box_iou_loss(seeds.boxes[matched], goals[matched])
        return {
            "seed_loss_cls": 2 * quality_focal(logits, qualities).sum() / total,
            "seed_loss_giou": 2 * (errors * qualities[matched]).sum() / total,
        }


def distinct(seeds: Tensor, count: int, min_score: float = 0.0) -> Tensor:
    """Up to `count` boxes (K, 4), on the CPU, of those `seeds` (S, 5) that overlap no better one."""
    seeds = seeds[: 8 * count].cpu()
    seeds = seeds[seeds[:, 4] >= min_score]
    return seeds[nms(seeds[:, :4], seeds[:, 4], SEED_NMS_THR)[:count], :4]


def _packed(boxes: Tensor) -> Tensor:
    """`boxes` (B, G, 4) with as few empty rows as can be, since each is compared with every cell."""
    is_real = boxes.ne(0).any(2)
    order = is_real.byte().argsort(dim=1, descending=True)[:, : max(int(is_real.sum(1).max()), 1)]
    return boxes.take_along_dim(order[..., None], 1)


@torch.no_grad()
def _assign(seeds: Seeds, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's target score (B, cells), which is 0 for the background, and its target box (B, cells, 4)."""
    centres, margins, boxes = seeds.points[:, None, :2], seeds.points[:, None, 2:] / 4, targets[:, None]
    inside = ((centres > boxes[..., :2] - margins) & (centres < boxes[..., 2:] + margins)).all(3)
    overlaps = box_iou(seeds.boxes[:, :, None], boxes) * inside  # (B, cells, G)
    fitness = (F.logsigmoid(seeds.logits[..., None]) / 2).exp() * overlaps**4
    chosen = fitness >= fitness.topk(min(CELLS_PER_OBJECT, len(centres)), 1).values[:, -1:]
    owners = (overlaps * chosen).argmax(2, keepdim=True)
    qualities = chosen * fitness / fitness.amax(1, keepdim=True).clamp(min=1e-12) * overlaps.amax(1, keepdim=True)
    return qualities.gather(2, owners)[..., 0], targets.take_along_dim(owners, 1)
