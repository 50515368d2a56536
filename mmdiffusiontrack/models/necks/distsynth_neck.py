"""DistSynth's neck: a ConvLSTM over the clip, and an FPN over its last frame."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, like.shape[2:], mode="bilinear") if maps.shape[2:] != like.shape[2:] else maps


@MODELS.register_module()
class DistSynthNeck(nn.Module):
    """On any backbone. The defaults are the paper's, for ResNet-34.

    Args:
        in_channels: Of the backbone's maps, finest first, at doubling strides. With only one, there is no FPN.
        memory_channels: Of the ConvLSTM. If not the coarsest map's, a 1x1 convolution narrows that first.
        channels: Of the FPN.
        level_channels: That each level adds to the output.
    """

    def __init__(
        self,
        in_channels: Sequence[int] = (64, 128, 256, 512),
        memory_channels: int = 512,
        channels: int = 256,
        level_channels: int = 128,
    ) -> None:
        super().__init__()
        self.narrow = (
            nn.Conv2d(in_channels[-1], memory_channels, 1) if in_channels[-1] != memory_channels else nn.Identity()
        )
        self.input_gates = _conv(memory_channels, 4 * memory_channels)
        self.hidden_gates = nn.Conv2d(memory_channels, 4 * memory_channels, 3, padding=1, bias=False)
        self.laterals = nn.ModuleList(nn.Conv2d(width, channels, 1) for width in [*in_channels[:-1], memory_channels])
        self.smoothers = nn.ModuleList(_conv(channels, channels) for _ in in_channels[:-1])
        self.tails = nn.ModuleList()
        for level in range(len(in_channels)):
            tail = [_conv(channels, channels), nn.ReLU(), _conv(channels, level_channels), nn.ReLU()]
            upsampling = [_conv(level_channels, level_channels * 4**level), nn.PixelShuffle(2**level), nn.ReLU()]
            self.tails.append(nn.Sequential(*tail, *(upsampling if level else [])))
        self.out_channels = level_channels * len(in_channels)

    def remember(self, coarsest: Tensor) -> Tensor:
        """All that later frames need of a frame: its term in the ConvLSTM's gates."""
        return self.input_gates(self.narrow(coarsest))

    def forward(self, maps: Sequence[Tensor], memories: Sequence[Tensor]) -> Tensor:
        """From the last frame's `maps` and each frame's `remember`, oldest first, to (B, out_channels, finest size)."""
        hidden, cell = None, torch.zeros(())
        for term in memories:
            keep, forget, output, update = (term if hidden is None else term + self.hidden_gates(hidden)).chunk(4, 1)
            cell = forget.sigmoid() * cell + keep.sigmoid() * update.tanh()
            hidden = output.sigmoid() * cell.tanh()
        levels = [self.laterals[-1](self.narrow(maps[-1]) + hidden)]
        for index in reversed(range(len(self.smoothers))):
            lateral = self.laterals[index](maps[index])
            levels.insert(0, self.smoothers[index](lateral + _resized(levels[0], lateral)))
        return torch.cat([_resized(tail(level), levels[0]) for tail, level in zip(self.tails, levels, strict=True)], 1)
