"""Sums over a scene's tracks and detections: of the one scene that a tracker runs, or of B at once in training."""

from typing import NamedTuple

import torch
from torch import Tensor


class Members:
    """The n rows of some tensors, which all belong to one scene."""

    def spread(self, values: Tensor) -> Tensor:
        """Each row's share of `values` (B, V), in a shape that broadcasts to (n, V)."""
        return values

    def sum(self, values: Tensor) -> Tensor:
        """(B, V) from (n, V)."""
        return values.sum(0, keepdim=True)

    def weighted_sum(self, weights: Tensor, values: Tensor, start: Tensor) -> Tensor:
        """(B, V): `start` (V,), plus `values` (n, V) times their `weights` (n, 1)."""
        return torch.addmm(start, weights.T, values)

    def largest(self, values: Tensor) -> Tensor:
        """(B, V) from (n, V)."""
        return values.amax(0, keepdim=True)


class BatchedMembers(Members):
    """Rows that belong to the scenes `index` (n,), of `count`."""

    def __init__(self, index: Tensor, count: int) -> None:
        self.index, self.count = index, count

    def spread(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.index)

    def sum(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.count, values.shape[1]).index_add(0, self.index, values)

    def weighted_sum(self, weights: Tensor, values: Tensor, start: Tensor) -> Tensor:
        return start + self.sum(weights * values)

    def largest(self, values: Tensor) -> Tensor:
        start = values.new_full((self.count, values.shape[1]), -torch.inf)
        return start.scatter_reduce(0, self.index[:, None].expand_as(values), values, "amax")


class Membership(NamedTuple):
    tracks: Members = Members()
    detections: Members = Members()
    links: Members = Members()
