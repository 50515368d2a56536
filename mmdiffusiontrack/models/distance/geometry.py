"""What boxes alone say of their objects' distances. Not in the paper."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.models.distance.ground import SharedGround
from mmdiffusiontrack.registry import MODELS

BORDER_PIXELS = 2
UNSEEN_FOOT = 1e4  # a variance, in square metres
TYPICAL_SPREAD = 0.06  # of a log range


class SeenBoxes(NamedTuple):
    """N boxes as their cameras saw them, in the original images' pixels."""

    bboxes: Tensor  # (N, 4)
    labels: Tensor  # (N,)
    intrinsics: Tensor  # (N or 1, 3, 3)
    image_sizes: Tensor  # (N or 1, 2) width, height
    firsts: Tensor  # (N,) the index of the first box of the same frame

    def rays(self) -> Tensor:
        """The two corners (N, 2, 2), as x and y at a depth of 1."""
        corners = self.bboxes.unflatten(1, (2, 2))
        return (corners - self.intrinsics[:, None, :2, 2]) / self.intrinsics.diagonal(0, 1, 2)[:, None, :2]

    def are_cut(self) -> Tensor:
        """(N, 2) in width and in height. A box that ends on the border was clipped; one that passes it is whole."""
        starts, ends = self.bboxes[:, :2], self.bboxes[:, 2:] - self.image_sizes
        return (starts.abs() <= BORDER_PIXELS) | (ends.abs() <= BORDER_PIXELS)


@MODELS.register_module()
class BoxGeometry(SharedGround):
    """The pinhole range of an object of its class's usual height, corrected in two ways.

    A small network corrects for the box's shape, angular size and bearing, and for being cut off. Then the
    objects of a frame correct each other, as they stand on one plane, whatever the camera's height and pitch.

    Args:
        heights: Usual height of each class, in metres.
        min_spread: Least deviation, as a share of the range. Objects differ more than any one training set shows.
    """

    heights: Tensor

    def __init__(self, heights: Sequence[float], channels: int = 32, min_spread: float = 0.06) -> None:
        super().__init__()
        self.min_spread = min_spread
        self.register_buffer("heights", torch.tensor(heights, dtype=torch.float32))
        self.mlp = nn.Sequential(
            nn.Linear(5 + len(heights), channels),
            nn.SiLU(),
            nn.Linear(channels, channels),
            nn.SiLU(),
            nn.Linear(channels, 4),
        )

    def forward(self, seen: SeenBoxes) -> Tensor:
        """The mean and log variance (N, 2) of the log of each range in metres."""
        rays, is_cut = seen.rays(), seen.are_cut()
        (widths, heights), bearings = (rays[:, 1] - rays[:, 0]).unbind(1), rays.mean(1)
        shape = [
            heights.log().clamp(-4.2, -0.7) + 2.5,
            (widths / heights).log().clamp(-2.0, 1.5),
            2 * bearings[:, 0].abs().clamp(max=0.9),
        ]
        outputs = self.mlp(torch.cat([torch.stack(shape, 1), is_cut, F.one_hot(seen.labels, len(self.heights))], 1))
        corrections, foot_corrections, own_spreads, spreads = outputs.float().unbind(1)

        log_depths = (self.heights[seen.labels] / heights).log() + (0.2 * corrections).tanh()
        foot_depths = (
            log_depths + 0.3 * (0.3 * foot_corrections).tanh()
        ).exp()  # the nearest corner is what a box ends on
        feet = torch.stack([bearings[:, 0], rays[:, 1, 1], torch.ones_like(heights)], 1) * foot_depths[:, None]
        own_spreads = TYPICAL_SPREAD * own_spreads.exp()
        log_depths = log_depths + self.by_ground(feet, own_spreads, UNSEEN_FOOT * is_cut[:, 1], seen.firsts)
        variances = (TYPICAL_SPREAD * spreads.exp()) ** 2 + self.min_spread**2
        return torch.stack([log_depths + bearings.square().sum(1).log1p() / 2, variances.log()], 1)
