"""One stage of the diffusion head, and the time embedding that all stages share."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.ops.paired_boxes import to_centre_size, to_corners

MAX_LOG_GROWTH = math.log(6250)
PRIOR_LOGIT = -math.log(99)
SILENT_LOGIT = -50.0  # put in the place of a score that is to have no loss


class PairPredictions(NamedTuple):
    """N proposals in each of B frame pairs. Always float32."""

    boxes: Tensor  # (B, N, 2, 4) x1 y1 x2 y2 in canvas pixels
    class_logits: Tensor  # (B, N, 2, classes)
    association_logits: Tensor  # (B, N)

    @property
    def log_scores(self) -> Tensor:
        """Log of the fused score sqrt(class * association), shaped as `class_logits`."""
        return (F.logsigmoid(self.class_logits) + F.logsigmoid(self.association_logits)[..., None, None]) / 2


class TimeEmbedding(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.waves = channels // 2
        self.mlp = nn.Sequential(nn.Linear(channels, 4 * channels), nn.GELU(), nn.Linear(4 * channels, 4 * channels))

    def forward(self, steps: Tensor) -> Tensor:
        """Diffusion steps (...) to (..., 4 * channels)."""
        exponents = torch.arange(self.waves, device=steps.device) / (self.waves - 1)
        angles = steps[..., None] * torch.exp(-math.log(10000) * exponents)
        return self.mlp(torch.cat([angles.sin(), angles.cos()], -1).to(next(self.parameters()).dtype))


def _predictor(inputs: int, channels: int, outputs: int, depth: int, bias: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in [inputs] + [channels] * (depth - 1):
        layers += [nn.Linear(width, channels, bias=bias), nn.LayerNorm(channels), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(channels, outputs))


class DenoisingStage(nn.Module):
    """Self-attention, fusion and a feed-forward block, then the class, box and association predictors."""

    def __init__(self, channels: int, num_classes: int, num_heads: int, ffn_channels: int, fusion: nn.Module) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(channels, num_heads, batch_first=True)
        self.attention_norm = nn.LayerNorm(channels)
        self.fusion = fusion
        self.fusion_norm = nn.LayerNorm(channels)
        self.ffn = nn.Sequential(nn.Linear(channels, ffn_channels), nn.ReLU(), nn.Linear(ffn_channels, channels))
        self.ffn_norm = nn.LayerNorm(channels)
        self.modulation = nn.Linear(4 * channels, 2 * channels)
        self.classifier = _predictor(channels, channels, num_classes, depth=1, bias=False)
        self.associator = _predictor(2 * channels, channels, 1, depth=1, bias=False)
        self.regressor = _predictor(channels, channels, 4, depth=3, bias=True)

        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter)
        for predictor in (self.classifier, self.associator):
            nn.init.constant_(predictor[-1].get_parameter("bias"), PRIOR_LOGIT)
        for parameter in self.regressor[-1].parameters():
            nn.init.zeros_(parameter)  # an untrained stage leaves its boxes alone

    def forward(self, queries: Tensor, rois: Tensor, boxes: Tensor, times: Tensor) -> tuple[Tensor, PairPredictions]:
        """Refine `boxes` (B, N, 2, 4) from `queries` (B, N, 2, C), `rois` (B, N, 2, bins, C), `times` (B, 2, 4C).

        Returns the queries for the next stage, and the predictions.
        """
        by_frame = queries.transpose(1, 2).flatten(0, 1)  # boxes attend within their own frame
        attended = self.attention(by_frame, by_frame, by_frame, need_weights=False)[0]
        queries = self.attention_norm(queries + attended.unflatten(0, (-1, 2)).transpose(1, 2))
        queries = self.fusion_norm(queries + self.fusion(queries.flatten(0, 1), rois.flatten(0, 1)).view_as(queries))
        queries = self.ffn_norm(queries + self.ffn(queries))

        scale, shift = self.modulation(F.silu(times))[:, None].chunk(2, -1)
        features = queries * (1 + scale) + shift
        deltas = self.regressor(features).float()
        centres, sizes = to_centre_size(boxes)
        return queries, PairPredictions(
            to_corners(centres + sizes * deltas[..., :2] / 2, sizes * deltas[..., 2:].clamp(max=MAX_LOG_GROWTH).exp()),
            self.classifier(features).float(),
            self.associator(features.flatten(2)).float().squeeze(-1),
        )
