"""The diffusion process on boxes.

Boxes are (B, N, 2, 4) and steps (B, 2): one per frame of each pair. `canvas` is (width, height).
Everything here runs on the CPU in float32, so that a seed gives the same draws on any device.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Generator, Tensor

from mmdiffusiontrack.ops.paired_boxes import to_centre_size, to_corners
from mmdiffusiontrack.registry import TASK_UTILS

NUM_STEPS = 1000


def cosine_schedule() -> Tensor:
    """The share of the signal's variance that is left after each step, (NUM_STEPS,) float64."""
    curve = torch.cos((torch.arange(NUM_STEPS + 1, dtype=torch.float64) / NUM_STEPS + 0.008) / 1.008 * math.pi / 2) ** 2
    return (curve[1:] / curve[:-1]).clamp(min=0.001).cumprod(0)


class BoxNoise(ABC):
    """Noise in a signal space. Subclasses say how boxes map to it, given the clean boxes (`anchors`)."""

    def __init__(self) -> None:
        self.schedule = cosine_schedule()

    @abstractmethod
    def encode(self, boxes: Tensor, anchors: Tensor, canvas: Tensor) -> Tensor: ...

    @abstractmethod
    def decode(self, signal: Tensor, anchors: Tensor, canvas: Tensor) -> Tensor: ...

    def corrupt(self, anchors: Tensor, steps: Tensor, canvas: Tensor, generator: Generator | None = None) -> Tensor:
        """The signal of `anchors` after `steps` of the forward process."""
        return self.blend(anchors, torch.randn(anchors.shape, generator=generator), steps, canvas)

    def blend(self, anchors: Tensor, noise: Tensor, steps: Tensor, canvas: Tensor) -> Tensor:
        """As `corrupt`, with the given standard normal `noise`."""
        kept = self._kept(steps)
        return (kept.sqrt() * self.encode(anchors, anchors, canvas) + (1 - kept).sqrt() * noise).float()

    def ddim_step(
        self, signal: Tensor, clean: Tensor, start: Tensor, end: Tensor, generator: Generator | None
    ) -> Tensor:
        """Move `signal` from step `start` down to `end`, given the predicted `clean` signal (eta = 1)."""
        now, then = self._kept(start), self._kept(end)
        noise = (signal - now.sqrt() * clean) / (1 - now).sqrt()
        variance = (1 - now / then) * (1 - then) / (1 - now)
        fresh = variance.sqrt() * torch.randn(signal.shape, generator=generator)
        return (then.sqrt() * clean + (1 - then - variance).clamp(min=0).sqrt() * noise + fresh).float()

    def _kept(self, steps: Tensor) -> Tensor:
        return self.schedule[steps][:, None, :, None]


@TASK_UTILS.register_module()
class CanvasNoise(BoxNoise):
    """The paper's: centre and size as shares of the canvas, spread over -scale to scale."""

    def __init__(self, scale: float = 2.0) -> None:
        super().__init__()
        self.scale = scale

    def encode(self, boxes: Tensor, anchors: Tensor, canvas: Tensor) -> Tensor:
        shares = torch.cat(to_centre_size(boxes), -1) / canvas.repeat(2)
        return (2 * shares - 1).clamp(-1, 1) * self.scale

    def decode(self, signal: Tensor, anchors: Tensor, canvas: Tensor) -> Tensor:
        shares = ((signal / self.scale).clamp(-1, 1) + 1) / 2
        return to_corners(shares[..., :2] * canvas, shares[..., 2:] * canvas)


@TASK_UTILS.register_module()
class RelativeNoise(BoxNoise):
    """Noise in proportion to each box, so that small objects are not lost in it.

    Args:
        shift: Deviation of the centre at the last step, in box widths and heights.
        growth: Deviation of the log width and log height at the last step.
    """

    def __init__(self, shift: float = 0.3, growth: float = 0.3) -> None:
        super().__init__()
        self.shift, self.growth = shift, growth

    def encode(self, boxes: Tensor, anchors: Tensor, canvas: Tensor) -> Tensor:
        (centres, sizes), (origins, units) = to_centre_size(boxes), to_centre_size(anchors)
        sizes, units = sizes.clamp(min=1), units.clamp(min=1)
        return torch.cat([(centres - origins) / units / self.shift, (sizes / units).log() / self.growth], -1)

    def decode(self, signal: Tensor, anchors: Tensor, canvas: Tensor) -> Tensor:
        origins, units = to_centre_size(anchors)
        units = units.clamp(min=1)
        return to_corners(origins + units * signal[..., :2] * self.shift, units * (signal[..., 2:] * self.growth).exp())
