"""Sums over a scene's tracks and detections: of the one scene that a tracker runs, or of many at once in training."""

from typing import NamedTuple

import torch
from torch import Tensor


class Members:
    """The rows of some tensors, which all belong to one scene."""

    def spread(self, values: Tensor) -> Tensor:
        """Each row's share of `values` (B, V), in a shape that broadcasts to (n, V)."""
        return values

    def pool(self, weights: Tensor, values: Tensor, start: Tensor, kept: float = 1) -> Tensor:
        """(B K, V): for each scene, K sums of `values` (n, V) with the `weights` (n, K), plus `kept` times `start`."""
        return torch.addmm(start, self._blocks(weights).T, values, beta=kept)

    def read(self, weights: Tensor, pooled: Tensor) -> Tensor:
        """(n, V): each row's mixture, by `weights` (n, K), of its scene's K rows of `pooled` (B K, V)."""
        return self._blocks(weights) @ pooled

    def largest(self, values: Tensor) -> Tensor:
        """(B, V) from (n, V)."""
        return values.amax(0, keepdim=True)

    def mix(self, matrix: Tensor, pooled: Tensor, bias: Tensor) -> Tensor:
        """(B J, V): `matrix` (J, K) times each scene's K rows of `pooled` (B K, V), plus `bias`."""
        return torch.addmm(bias, matrix, pooled)

    def _blocks(self, weights: Tensor) -> Tensor:
        """(n, B K): `weights` in the columns of each row's own scene."""
        return weights


class BatchedMembers(Members):
    """Rows that belong to the scenes `index` (n,), of `count`."""

    def __init__(self, index: Tensor, count: int) -> None:
        self.index, self.count = index, count

    def spread(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.index)

    def largest(self, values: Tensor) -> Tensor:
        start = values.new_full((self.count, values.shape[1]), -torch.inf)
        return start.scatter_reduce(0, self.index[:, None].expand_as(values), values, "amax")

    def mix(self, matrix: Tensor, pooled: Tensor, bias: Tensor) -> Tensor:
        return (matrix @ pooled.unflatten(0, (self.count, -1))).flatten(0, 1) + bias

    def _blocks(self, weights: Tensor) -> Tensor:
        blocks = weights.new_zeros(len(weights), self.count, weights.shape[1])
        blocks[torch.arange(len(weights), device=weights.device), self.index] = weights
        return blocks.flatten(1)


class Membership(NamedTuple):
    tracks: Members = Members()
    detections: Members = Members()
    links: Members = Members()
