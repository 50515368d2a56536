"""Networks that bring their own weights."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn


class Fixed(nn.Module):
    """Holds a `network` that never learns, and keeps it out of checkpoints, optimisers and EMA."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        network.requires_grad_(False).eval()
        self._unregistered = (network,)

    @property
    def network(self) -> Any:
        return self._unregistered[0]

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Fixed":
        self.network._apply(fn)  # follow `.to()` and `.cuda()`
        return super()._apply(fn)
