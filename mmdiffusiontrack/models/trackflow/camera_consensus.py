"""The camera's motion, from the boxes: the shift that the likely links share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.models.trackflow.membership import Members
from mmdiffusiontrack.models.trackflow.network import Constants, layer

MAX_VOTE = 3.0  # in box sizes, so that a lost track's wild guess cannot drag the others


class CameraConsensus(nn.Module):
    """A weighted mean of the links' residuals, shrunk as far as the scene and their agreement advise."""

    def __init__(self, channels: int, scene_channels: int) -> None:
        super().__init__()
        self.weight = nn.Linear(channels, 1)
        self.judge, self.trust = nn.Linear(5, scene_channels, bias=False), nn.Linear(scene_channels, 4)
        self.fixed = Constants(centre_only=[0, 0, -30, -30], least=[1e-6] * 4 + [0] * 5)

    def forward(
        self, hidden: Tensor, residuals: Tensor, precisions: Tensor, unit: Tensor, scene: Tensor, links: Members
    ) -> Tensor:
        """The shift (B, 4) in pixels, from the links' `residuals` (P, 4), their `precisions` and their `unit`."""
        weights, errors = self.weight(hidden).sigmoid(), residuals.clamp(-MAX_VOTE, MAX_VOTE) * precisions
        pooled = links.weighted_sum(weights, torch.cat([precisions / unit, errors, weights], 1), self.fixed.least)
        resistance, pull, votes = pooled.split(4, 1)
        judged = layer(self.judge, scene, torch.cat([pull.abs(), votes], 1).asinh())
        trust = F.linear(judged, self.trust.weight, self.trust.bias + self.fixed.centre_only).sigmoid()
        return trust * pull / resistance
