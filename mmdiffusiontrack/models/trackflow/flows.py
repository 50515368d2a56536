"""The conditional normalizing flow. Layers run from data to noise, so scoring needs no inversion."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm
from zuko.flows import MaskedAutoregressiveTransform

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.registry import MODELS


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


@MODELS.register_module()
class ConditionalFlow(nn.Module):
    """`num_blocks` repeats of `layers`, over a standard normal.

    Args:
        layers: Any of "autoregressive", "actnorm" and "residual", in order from data to noise.
    """

    def __init__(
        self,
        features: int,
        context: int,
        num_blocks: int = 1,
        layers: Sequence[str] = ("autoregressive",),
        hidden: int = 48,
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
