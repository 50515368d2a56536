"""What a box alone says of its object's distance."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS

BORDER_PIXELS = 2
MAX_LOG_CORRECTION = 1.0
TYPICAL_LOG_VARIANCE = -5.0


class SeenBoxes(NamedTuple):
    """N boxes as their cameras saw them, in the original images' pixels."""

    bboxes: Tensor  # (N, 4)
    labels: Tensor  # (N,)
    intrinsics: Tensor  # (N, 3, 3)
    image_sizes: Tensor  # (N, 2) width, height


@MODELS.register_module()
class BoxGeometry(nn.Module):
    """The pinhole range of an object of its class's usual height, with a learned correction. Not in the paper.

    The correction sees the box's angular size, shape and bearing, and whether the image cuts it off. It does
    not see the box's place above the ground, which would tie it to one camera's height and pitch.

    Args:
        heights: Usual height of each class, in metres.
    """

    heights: Tensor

    def __init__(self, heights: Sequence[float], channels: int = 32) -> None:
        super().__init__()
        self.register_buffer("heights", torch.tensor(heights, dtype=torch.float32))
        self.mlp = nn.Sequential(
            nn.Linear(5 + len(heights), channels), nn.SiLU(), nn.Linear(channels, channels), nn.SiLU()
        )
        self.output = nn.Linear(channels, 2)

    def forward(self, seen: SeenBoxes) -> Tensor:
        """The mean and log variance (N, 2) of the log of each range in metres."""
        corners = seen.bboxes.unflatten(1, (2, 2))
        rays = (corners - seen.intrinsics[:, None, :2, 2]) / seen.intrinsics.diagonal(0, 1, 2)[:, None, :2]
        (widths, heights), bearings = (rays[:, 1] - rays[:, 0]).unbind(1), rays.mean(1)
        pinhole = (self.heights[seen.labels] / heights).log() + bearings.square().sum(1).log1p() / 2
        # A box that ends on the border was clipped; one that passes it is whole.
        is_cut = (corners[:, 0].abs() <= BORDER_PIXELS) | ((corners[:, 1] - seen.image_sizes).abs() <= BORDER_PIXELS)
        shape = [
            heights.log().clamp(-4.2, -0.7) + 2.5,
            (widths / heights).log().clamp(-2, 1.5),
            2 * bearings[:, 0].abs().clamp(max=0.9),
        ]
        features = self.mlp(torch.cat([torch.stack(shape, 1), is_cut, F.one_hot(seen.labels, len(self.heights))], 1))
        corrections, log_variances = self.output(features).float().unbind(1)
        means = pinhole + MAX_LOG_CORRECTION * (0.2 * corrections).tanh()
        return torch.stack([means, 2 * log_variances + TYPICAL_LOG_VARIANCE], 1)
