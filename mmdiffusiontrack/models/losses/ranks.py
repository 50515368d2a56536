"""Losses on several processes."""

from mmengine.dist import all_reduce, get_world_size
from torch import Tensor


def mean_over_ranks(count: Tensor) -> Tensor:
    """A divisor for summed losses. With it, ranks that average their gradients get those of the joint batch."""
    total = count.detach().float().clone()
    all_reduce(total)
    return total.clamp(min=1) / get_world_size()
