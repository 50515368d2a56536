"""Ways to fill a set of proposals up to its size. Each returns `count` pairs, (count, 2, 4) in pixels."""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from mmdiffusiontrack.ops.paired_boxes import to_corners

Padding = Callable[[Tensor, int, Tensor, Generator | None], Tensor]


def _from_shares(shares: Tensor, canvas: Tensor) -> Tensor:
    return to_corners(shares[..., :2] * canvas, shares[..., 2:].clamp(min=1e-4) * canvas)


def gaussian(known: Tensor, count: int, canvas: Tensor, generator: Generator | None) -> Tensor:
    return _from_shares(0.5 + torch.randn(count, 2, 4, generator=generator) / 6, canvas)


def poisson(known: Tensor, count: int, canvas: Tensor, generator: Generator | None) -> Tensor:
    """The paper gives no rate. This one has the mean and deviation of `gaussian`."""
    return _from_shares(torch.poisson(torch.full((count, 2, 4), 9.0), generator) / 18, canvas)


def uniform(known: Tensor, count: int, canvas: Tensor, generator: Generator | None) -> Tensor:
    return _from_shares(torch.rand(count, 2, 4, generator=generator), canvas)


def full(known: Tensor, count: int, canvas: Tensor, generator: Generator | None) -> Tensor:
    return torch.cat([torch.zeros(2), canvas]).expand(count, 2, 4)


def repeat(known: Tensor, count: int, canvas: Tensor, generator: Generator | None) -> Tensor:
    return known[torch.arange(count) % len(known)] if len(known) else gaussian(known, count, canvas, generator)


def upright(known: Tensor, count: int, canvas: Tensor, generator: Generator | None) -> Tensor:
    """Boxes shaped like standing people, the same in both frames. Not in the paper."""
    draws = torch.rand(count, 4, generator=generator)
    heights = canvas[1] * torch.exp(math.log(0.08) * draws[:, 2])
    sizes = torch.stack([heights * (0.25 + 0.35 * draws[:, 3]), heights], 1)
    return to_corners(draws[:, :2] * canvas, sizes)[:, None].expand(count, 2, 4)


PADDINGS: dict[str, Padding] = {f.__name__: f for f in (gaussian, poisson, uniform, full, repeat, upright)}
