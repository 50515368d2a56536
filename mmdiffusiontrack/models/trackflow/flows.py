"""The conditional normalizing flow. Layers run from data to noise, so scoring needs no inversion."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm
from zuko.flows import MaskedAutoregressiveTransform
from zuko.nn import MaskedLinear

from mmdiffusiontrack.errors import InputError


def normal_log_density(values: Tensor) -> Tensor:
    """Of each element, under a standard normal."""
    return values * values * -0.5 - math.log(2 * math.pi) / 2


class Autoregressive(nn.Module):
    def __init__(self, features: int, context: int, hidden: int, block: int) -> None:
        super().__init__()
        order = torch.arange(features).flip(0) if block % 2 else None
        self.transform = MaskedAutoregressiveTransform(features, context, order=order, hidden_features=[hidden])
        for parameter in self.transform.hyper[-1].parameters():
            nn.init.zeros_(parameter)  # start as the identity, which lets deep flows train

    def forward(self, values: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        # zuko's conditioner, without its distribution objects, which export to three times the nodes.
        parameters = self.transform.hyper(torch.cat([values, context], 1))
        shifts, log_scales = parameters[:, 0::2], parameters[:, 1::2].clamp(-3, 3)
        return values * log_scales.exp() + shifts, log_scales


class ActNorm(nn.Module):
    """A learned scale and shift. Displacements arrive standardised, so it starts as the identity."""

    def __init__(self, features: int, context: int, hidden: int, block: int) -> None:
        super().__init__()
        self.log_scale, self.shift = nn.Parameter(torch.zeros(features)), nn.Parameter(torch.zeros(features))

    def forward(self, values: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return values * self.log_scale.exp() + self.shift, self.log_scale.expand_as(values)


class Residual(nn.Module):
    """x + MLP(x), invertible because the MLP contracts. In so few dimensions the exact determinant is cheap."""

    LIPSCHITZ = 0.9
    inner: nn.Linear
    outer: nn.Linear

    def __init__(self, features: int, context: int, hidden: int, block: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(features, hidden), nn.Linear(hidden, features)
        for layer in (self.inner, self.outer):
            spectral_norm(layer)
        self.gain = nn.Parameter(torch.tensor(0.1))

    def forward(self, values: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        gain, features = self.LIPSCHITZ * self.gain.tanh(), values.shape[1]
        inner, outer = self.inner.weight, self.outer.weight * gain
        hidden = (values @ inner.T + self.inner.bias).tanh()
        per_unit = (outer.T[:, :, None] * inner[:, None]).flatten(1)  # each hidden unit's share of the Jacobian
        jacobians = ((1 - hidden**2) @ per_unit).unflatten(1, (features, features)) + torch.eye(
            features, device=values.device
        )
        log_determinants = torch.linalg.det(jacobians).log()[:, None] / features
        return values + hidden @ outer.T + self.outer.bias * gain, log_determinants.expand_as(values)


LAYERS = {"autoregressive": Autoregressive, "actnorm": ActNorm, "residual": Residual}


class ConditionalFlow(nn.Module):
    """The paper's: `num_blocks` repeats of `layers`, over a standard normal.

    Args:
        layers: Any of "autoregressive", "actnorm" and "residual", in order from data to noise.
    """

    def __init__(
        self,
        features: int,
        context: int,
        num_blocks: int = 16,
        layers: Sequence[str] = ("autoregressive", "actnorm", "residual"),
        hidden: int = 64,
    ) -> None:
        super().__init__()
        if unknown := set(layers) - LAYERS.keys():
            raise InputError(f"A flow's layers are {', '.join(LAYERS)}, not {', '.join(unknown)}.")
        self.layers = nn.ModuleList(
            LAYERS[name](features, context, hidden, block) for block in range(num_blocks) for name in layers
        )

    def forward(self, values: Tensor, context: Tensor) -> Tensor:
        """Terms (P, D) that sum to the log density of `values` (P, D) given `context` (P, C)."""
        terms = []
        for layer in self.layers:
            values, log_slopes = layer(values, context)
            terms.append(log_slopes)
        return sum(terms, normal_log_density(values))


class SquashedFlow(nn.Module):
    """Ours: a scale, an arcsinh that gives heavy tails, and one autoregressive layer, over a standard normal.

    Each value depends only on those before it. So unknown cues, which come last, leave the box's density exact.
    """

    LOG_PRECISIONS = (-2.0, 6.0)

    def __init__(self, features: int, context: int) -> None:
        super().__init__()
        order = torch.arange(features)
        depths = torch.arange(context) % features  # how many of the values each hidden unit sees
        self.inner = MaskedLinear(depths[:, None] > order, bias=False)
        self.shift, self.log_scale = (MaskedLinear(order[:, None] >= depths) for _ in range(2))
        for parameter in (*self.shift.parameters(), *self.log_scale.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, residuals: Tensor, log_precisions: Tensor, context: Tensor) -> "Flowed":
        """For `residuals` (P, D), given the logs of their inverse spreads and a `context` (P, C)."""
        log_precisions = log_precisions.clamp(*self.LOG_PRECISIONS)
        precisions = log_precisions.exp()
        squashed = (residuals * precisions).asinh()
        hidden = torch.addmm(context, squashed, (self.inner.weight * self.inner.mask).T).relu()
        log_scales = self.log_scale(hidden).tanh()
        noise = squashed * log_scales.exp() + self.shift(hidden)
        return Flowed(precisions, squashed, noise * noise, squashed.cosh().log(), log_scales, log_precisions)


class Flowed(NamedTuple):
    """(P, D) each. The cost is linear in the last four, so a layer that reads those has it."""

    precisions: Tensor
    squashed: Tensor
    squared_noise: Tensor
    stretches: Tensor  # the squash's negative log slope
    log_scales: Tensor
    log_precisions: Tensor

    def costs(self) -> Tensor:
        """Each value's share of the negative log likelihood."""
        return (self.squared_noise + math.log(2 * math.pi)) / 2 + self.stretches - self.log_scales - self.log_precisions
