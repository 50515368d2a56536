"""Embeddings of boxes, by which the tracker tells look-alikes apart. Not in the paper."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.ops.paired_boxes import to_centre_size, to_corners
from mmdiffusiontrack.registry import MODELS

TEMPERATURE = 0.1
JITTER = 0.06  # of a true box in training, as a share of its size: about a detection's error


@MODELS.register_module()
class LinkHead(nn.Module):
    """Reads the finest level of the pyramid, whatever a box's size, so that an object keeps its looks as it nears."""

    def __init__(self, channels: int, dimensions: int = 64, bins: int = 4, loss_weight: float = 0.5) -> None:
        super().__init__()
        self.bins, self.loss_weight = bins, loss_weight
        hidden = 3 * dimensions
        self.layers = nn.Sequential(
            nn.Linear(bins**2 * channels, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, dimensions)
        )

    def forward(self, features: FeatureTable, frames: Tensor, boxes: Tensor) -> Tensor:
        """Unit embeddings (..., dimensions) of `boxes` (..., 4) in canvas pixels, each in its entry of `frames`."""
        rois = features.pool(boxes, frames, self.bins, finest_scale=math.inf)
        return F.normalize(self.layers(rois.flatten(-2)).float(), dim=-1)

    def loss(self, features: FeatureTable, frames: Tensor, pairs: Tensor, taught: Tensor) -> dict[str, Tensor]:
        """Each of the `pairs` (B, G, 2, 4) that is `taught` (B, G) must pick itself among its neighbours."""
        boxes, clips = pairs[taught], taught.nonzero()[:, 0]
        centres, sizes = to_centre_size(boxes)
        shifts, growths = JITTER * torch.randn(2, *sizes.shape, device=boxes.device)
        boxes = to_corners(centres + sizes * shifts, sizes * growths.exp())
        earlier, later = self(features, frames.to(boxes.device)[clips], boxes).unbind(1)
        # Another clip may show the same object, so only those of one clip are rivals.
        logits = ((earlier @ later.T).float() / TEMPERATURE).masked_fill(clips[:, None] != clips, -100)
        surprise = -(logits.log_softmax(0) + logits.log_softmax(1)).diagonal().sum() / max(2 * len(boxes), 1)
        return {"loss_link": self.loss_weight * surprise}
