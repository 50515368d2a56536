"""Frozen backbones whose weights stay on Hugging Face."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mmdiffusiontrack.io.checkpoints import hub_weights, load_weights
from mmdiffusiontrack.models.layers.inference import inference_copy
from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class HubBackbone(nn.Module):
    """Any mmdet backbone, frozen, with weights fetched by name. They stay out of checkpoints and optimisers.

    Args:
        backbone: The backbone's config.
        repository: A Hugging Face repository, or a local folder, that holds `model.safetensors`.
        prefix: What the backbone's tensor names start with in that file.
    """

    def __init__(self, backbone: dict[str, Any], repository: str, prefix: str = "") -> None:
        super().__init__()
        network = MODELS.build(backbone)
        found = hub_weights(repository)
        weights = {name: found[prefix + name] for name in network.state_dict() if prefix + name in found}
        load_weights(network, weights, repository)
        self._unregistered = (inference_copy(network, torch.float32),)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self._unregistered[0](images.contiguous(memory_format=torch.channels_last))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "HubBackbone":
        self._unregistered[0]._apply(fn)  # follow `.to()` and `.cuda()`
        return self
