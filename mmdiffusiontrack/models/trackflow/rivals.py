"""Attention between neighbours: each link hears from the others that want its track or its detection."""

import torch
from torch import Tensor, nn

MESSAGES = 8  # channels, to each side
FAINTEST = 2e-4  # strength that counts. In float32, a total less its largest term must keep its precision


def ends_of(rows: Tensor, columns: Tensor, track_count: int) -> Tensor:
    """(2 P,): each link's track, and then N plus its detection."""
    return torch.stack([rows, columns + track_count], 1).view(-1)


class Rivalry(nn.Module):
    """Each channel is like a softmax over the links of a track, or of a detection, and over having none."""

    width = 2 * MESSAGES

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.messages = nn.Linear(channels, self.width)
        nn.init.constant_(self.messages.bias, -3)

    def forward(self, hidden: Tensor, ends: Tensor, unmatched: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From the links' `hidden` (P, C), their `ends`, and the strength of having none (N + M, MESSAGES).

        Returns the logs of the rivals' strengths (P, width), the totals (N + M, MESSAGES), and the strengths' logits.
        """
        logits = self.messages(hidden)
        strengths = logits.sigmoid().view(-1, MESSAGES)
        totals = unmatched.index_add(0, ends, strengths)
        return (totals.index_select(0, ends) - strengths).log().view(-1, self.width), totals, logits
