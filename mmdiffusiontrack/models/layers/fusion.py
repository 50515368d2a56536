"""DiffusionTrack's spatial-temporal fusion (STF)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS

# Numbers held at a time in CPU inference. Blocks under 16 MB are recycled by the allocator, not
# mapped afresh, and the smaller groups keep the per-box products in the cache.
BLOCK_NUMBERS = 3_950_000
GROUP_NUMBERS = 260_000


@MODELS.register_module()
class SpatialTemporalFusion(nn.Module):
    """Each box's query generates two matrices, which filter the RoI features of both boxes of its pair.

    Args:
        channels: Width C of the queries and features.
        dynamic_channels: Width between the two generated matrices.
        roi_size: Bins per side of a RoI.
    """

    def __init__(self, channels: int = 320, dynamic_channels: int = 128, roi_size: int = 7) -> None:
        super().__init__()
        self.matrix_numbers = channels * dynamic_channels
        self.generate_down = nn.Linear(channels, self.matrix_numbers)
        self.generate_up = nn.Linear(channels, self.matrix_numbers)
        self.down_norm = nn.LayerNorm(dynamic_channels)
        self.up_norm = nn.LayerNorm(channels)
        self.output = nn.Linear(2 * roi_size**2 * channels, channels)
        self.output_norm = nn.LayerNorm(channels)

    def forward(self, queries: Tensor, rois: Tensor) -> Tensor:
        """Fuse `queries` (P, 2, C) with `rois` (P, 2, bins, C) of P pairs. Returns (P, 2, C)."""
        block = group = max(len(queries), 1)
        if queries.device.type == "cpu" and not torch.is_grad_enabled():
            block = max(BLOCK_NUMBERS // (2 * self.matrix_numbers), 1)
            group = max(GROUP_NUMBERS // (2 * rois[0].numel()), 1)
        blocks = zip(queries.split(block), rois.split(block), strict=True)
        fused = torch.cat([self._fuse(block_queries, block_rois, group) for block_queries, block_rois in blocks])
        return F.relu(self.output_norm(fused))

    def _fuse(self, queries: Tensor, rois: Tensor, group: int) -> Tensor:
        pairs, _, bins, channels = rois.shape
        down = self.generate_down(queries).view(pairs, 2, channels, -1)
        up = self.generate_up(queries).view(pairs, 2, -1, channels)
        filtered = rois.new_empty(pairs, 2, 2 * bins, channels, dtype=down.dtype)
        for start in range(0, pairs, group):
            part = slice(start, start + group)
            first, second = rois[part].unbind(1)
            tokens = torch.stack([first, second, second, first], 1).view(-1, 2, 2 * bins, channels)  # own bins first
            tokens = self.down_norm(tokens @ down[part]).relu_()
            filtered[part] = self.up_norm(tokens @ up[part]).relu_()
        return self.output(filtered.flatten(2))
