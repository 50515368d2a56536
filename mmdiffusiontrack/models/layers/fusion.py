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
        if queries.device.type != "cpu" or torch.is_grad_enabled() or torch.onnx.is_in_onnx_export():
            return self._output(self._filter(rois, *self._matrices(queries)))
        block = max(BLOCK_NUMBERS // (2 * self.matrix_numbers), 1)
        return torch.cat([self._in_groups(*part) for part in zip(queries.split(block), rois.split(block), strict=True)])

    def _in_groups(self, queries: Tensor, rois: Tensor) -> Tensor:
        (down, up), (pairs, _, bins, channels) = self._matrices(queries), rois.shape
        group = max(GROUP_NUMBERS // (4 * bins * channels), 1)
        filtered = rois.new_empty(pairs, 2, 2 * bins, channels, dtype=down.dtype)
        for part in (slice(start, start + group) for start in range(0, pairs, group)):
            filtered[part] = self._filter(rois[part], down[part], up[part])
        return self._output(filtered)

    def _matrices(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        channels = queries.shape[2]
        down, up = self.generate_down(queries), self.generate_up(queries)
        return down.unflatten(2, (channels, -1)), up.unflatten(2, (-1, channels))

    def _filter(self, rois: Tensor, down: Tensor, up: Tensor) -> Tensor:
        first, second = rois.split(1, 1)
        tokens = torch.cat([first, second, second, first], 1).view(-1, 2, 2 * rois.shape[2], rois.shape[3])  # own first
        return self.up_norm(self.down_norm(tokens @ down).relu_() @ up).relu_()

    def _output(self, filtered: Tensor) -> Tensor:
        return F.relu(self.output_norm(self.output(filtered.flatten(2))))
