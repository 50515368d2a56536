"""RoIAlign as a weighted sum of rows of one channels-last table, several times faster on a CPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class FeatureTable:
    """The feature pyramids of several frames."""

    cells: Tensor  # (frames, cells of all levels, channels)
    levels: Tensor  # (levels, 4): first cell, width, height, stride

    @classmethod
    def of(cls, pyramid: Sequence[Tensor], strides: Sequence[int]) -> "FeatureTable":
        """`pyramid` holds one (frames, channels, H, W) map per stride, finest first."""
        # Sizes are counted by tensors, so that an exported graph takes any.
        ones = [torch.ones_like(level[0, 0], dtype=torch.long) for level in pyramid]
        sizes = torch.stack([torch.stack([grid[0].sum(), grid[:, 0].sum()]) for grid in ones])
        counts = sizes[:, :1] * sizes[:, 1:]
        levels = torch.cat([counts.cumsum(0) - counts, sizes, sizes.new_tensor(strides)[:, None]], 1)
        assert len(pyramid) == len(strides), "a stride for each level"
        return cls(torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in pyramid], 1), levels)

    def followed_by(self, other: "FeatureTable") -> "FeatureTable":
        return replace(self, cells=torch.cat([self.cells, other.cells]))

    def pool(self, boxes: Tensor, frames: Tensor, bins: int, finest_scale: float, samples: int = 2) -> Tensor:
        """Aligned RoIAlign of `boxes` (..., 4) in pixels, each from its entry of `frames` (...).

        A box whose side is below `2 * finest_scale` reads the finest level, and each doubling the next.
        Each bin averages `samples` points an axis. Returns (..., bins * bins, channels), the bins in row-major order.
        """
        shape = boxes.shape[:-1]
        boxes, frames = boxes.reshape(-1, 4), frames.expand(shape).reshape(-1)
        sizes = boxes[:, 2:] - boxes[:, :2]
        level = (sizes.prod(1).sqrt() / finest_scale + 1e-6).log2().nan_to_num().clamp(0, len(self.levels) - 1)
        layout = self.levels[level.long()]
        extent, stride = layout[:, 1:3, None], layout[:, 3:, None]

        steps = (torch.arange(bins * samples, device=boxes.device) + 0.5) / (bins * samples)
        points = (boxes[:, :2, None] + sizes[..., None] * steps) / stride - 0.5  # (boxes, xy, samples)
        inside = (points >= -1) & (points <= extent)
        points = torch.minimum(points.nan_to_num().clamp(min=0), extent - 1)
        low = points.long()
        share = points - low
        taps = torch.stack([low, torch.minimum(low + 1, extent - 1)], -1).view(-1, 2, bins, 2 * samples)
        weights = (torch.stack([1 - share, share], -1) * inside[..., None] / samples).view(taps.shape)

        row_starts = (frames * self.cells.shape[1] + layout[:, 0])[:, None, None] + taps[:, 1] * extent[:, :1]
        rows = row_starts[:, :, None, :, None] + taps[:, 0, None, :, None, :]  # (boxes, y, x, y taps, x taps)
        products = weights[:, 1, :, None, :, None] * weights[:, 0, None, :, None, :]
        taps_per_bin = (2 * samples) ** 2
        rows, products = rows.reshape(-1, taps_per_bin), products.reshape(-1, taps_per_bin).to(self.cells.dtype)
        if torch.onnx.is_in_onnx_export():  # where a bag would become a loop
            pooled = products[:, None] @ F.embedding(rows, self.cells.flatten(0, 1))
        else:
            pooled = F.embedding_bag(rows, self.cells.flatten(0, 1), mode="sum", per_sample_weights=products)
        return pooled.view(*shape, bins * bins, self.cells.shape[2])
