"""An optimiser that trains small networks in fewer steps than Adam."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from mmdiffusiontrack.registry import OPTIMIZERS
from mmdiffusiontrack.runtime.fast_copies import has_native_bfloat16

MIN_SIDE = 12  # narrower matrices are heads, whose rows have unrelated scales
MAX_EXACT_NUMBERS = 100_000  # a larger matrix would take much of a step in float32


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    if matrix.numel() > MAX_EXACT_NUMBERS and has_native_bfloat16(matrix.device):
        matrix = matrix.bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


@OPTIMIZERS.register_module()
class MuonAdam(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for the hidden layers' matrices, and AdamW for the rest, at one learning rate.

    torch's own Muon takes matrices only, and needs torch 2.9. With `kernels`, convolutions count as matrices too.
    """

    def __init__(self, params: Iterable[Any], momentum: float = 0.95, kernels: bool = False, **options: Any) -> None:
        super().__init__(params, **options)
        self.momentum, self.dimensions = momentum, (2, 4) if kernels else (2,)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                shape = (len(weight), weight[0].numel()) if weight.ndim in self.dimensions else (0, 0)
                if weight.grad is not None and min(shape) >= MIN_SIDE:
                    average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                    self.state[weight].setdefault("step", torch.zeros(()))  # AdamW expects one when it resumes
                    average.lerp_(weight.grad, 1 - self.momentum)
                    update = orthogonalised(weight.grad.lerp(average, self.momentum).reshape(shape)).reshape_as(weight)
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update, alpha=group["lr"] * 0.2 * max(shape) ** 0.5)  # as large as Adam's
                    weight.grad = None
        super().step()
