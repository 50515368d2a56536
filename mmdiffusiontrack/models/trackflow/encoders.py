"""From a track's past to the flow's context.

A track remembers K slots. Each observation updates them linearly, `slots = transition @ slots + inflow * step`,
which covers both a window of past steps and running averages. As the update has no weights, recorded
states stay valid while the network learns.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS


class TrackEncoder(nn.Module):
    transition: Tensor  # (K, K)
    inflow: Tensor  # (K,)

    def __init__(self, transition: Tensor, inflow: Tensor, channels: int) -> None:
        super().__init__()
        self.register_buffer("transition", transition)
        self.register_buffer("inflow", inflow)
        self.channels = channels


@MODELS.register_module()
class AveragingEncoder(TrackEncoder):
    """An MLP on running averages of the track's steps at several `rates`: a long memory at a small, fixed cost."""

    def __init__(
        self,
        slot_width: int,
        static_width: int,
        rates: Sequence[float] = (1, 0.5, 0.22, 0.08, 0.025),
        channels: int = 64,
    ) -> None:
        inflow = torch.tensor(rates, dtype=torch.float32)
        super().__init__(torch.diag(1 - inflow), inflow, channels)
        self.mlp = nn.Sequential(
            nn.Linear(len(rates) * slot_width + static_width, channels),
            nn.ReLU(),
            nn.Linear(channels, channels),
            nn.ReLU(),
        )

    def forward(self, slots: Tensor, static: Tensor) -> Tensor:
        """(N, K, slot_width), newest first, and (N, static_width) to (N, channels)."""
        return self.mlp(torch.cat([slots.view(-1, slots.shape[1] * slots.shape[2]), static], 1))


class GatedResidual(nn.Module):
    """The Temporal Fusion Transformer's gated residual network."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.norm = nn.Linear(channels, channels), nn.LayerNorm(channels)
        self.rest = nn.Sequential(nn.ELU(), nn.Linear(channels, channels), nn.Linear(channels, 2 * channels), nn.GLU())

    def forward(self, inputs: Tensor, static: Tensor | float = 0.0) -> Tensor:
        return self.norm(inputs + self.rest(self.first(inputs) + static))


@MODELS.register_module()
class TemporalFusionEncoder(TrackEncoder):
    """The paper's: the encoder of a Temporal Fusion Transformer (Lim et al. 2021) over the last `window` steps."""

    def __init__(self, slot_width: int, static_width: int, window: int = 8, channels: int = 64) -> None:
        super().__init__(torch.diag(torch.ones(window - 1), -1), torch.eye(window)[0], channels)
        self.static = nn.Sequential(
            nn.Linear(static_width, channels), GatedResidual(channels), nn.Linear(channels, 4 * channels)
        )
        self.selection = nn.Linear(slot_width, channels)
        self.selection_weights = nn.Sequential(nn.ELU(), nn.Linear(channels, slot_width), nn.Softmax(-1))
        self.embedding = nn.Linear(slot_width, channels)
        self.lstm = nn.LSTMCell(channels, channels)
        self.skip, self.enrichment, self.output = (GatedResidual(channels) for _ in range(3))
        self.query, self.key, self.value = (nn.Linear(channels, channels) for _ in range(3))

    def forward(self, slots: Tensor, static: Tensor) -> Tensor:
        for_selection, for_enrichment, hidden, cell = self.static(static).chunk(4, 1)
        weights = self.selection_weights(self.selection(slots) + for_selection[:, None])
        steps = self.embedding(slots * weights * slots.shape[2]).flip(1)
        outputs = []
        for step in steps.unbind(1):
            hidden, cell = self.lstm(step, (hidden, cell))
            outputs.append(hidden)
        past = self.enrichment(self.skip(steps + torch.stack(outputs, 1)), for_enrichment[:, None])
        attention = ((self.key(past) * self.query(past[:, -1:])).sum(2, keepdim=True) / self.channels**0.5).softmax(1)
        return self.output(past[:, -1] + (attention * self.value(past)).sum(1))
