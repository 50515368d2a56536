"""The paper's context encoder."""

import torch
from torch import Tensor, nn


class GatedResidual(nn.Module):
    """The Temporal Fusion Transformer's gated residual network."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.norm = nn.Linear(channels, channels), nn.LayerNorm(channels)
        self.rest = nn.Sequential(nn.ELU(), nn.Linear(channels, channels), nn.Linear(channels, 2 * channels), nn.GLU())

    def forward(self, inputs: Tensor, static: Tensor | float = 0.0) -> Tensor:
        return self.norm(inputs + self.rest(self.first(inputs) + static))


class TemporalFusionEncoder(nn.Module):
    """The encoder of a Temporal Fusion Transformer (Lim et al. 2021) over a track's last steps."""

    def __init__(self, slot_width: int, static_width: int, channels: int = 64) -> None:
        super().__init__()
        self.channels = channels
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
        """(N, steps, slot_width), newest first, and (N, static_width) to (N, channels)."""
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
