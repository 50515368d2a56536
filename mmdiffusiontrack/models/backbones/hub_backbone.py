"""Frozen backbones whose weights stay on Hugging Face."""

from typing import Any

import torch
from torch import Tensor

from mmdiffusiontrack.io.checkpoints import hub_weights, load_weights
from mmdiffusiontrack.models.layers.fixed import Fixed
from mmdiffusiontrack.models.layers.inference import inference_copy
from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class HubBackbone(Fixed):
    """Any mmdet backbone, frozen, with weights fetched by name.

    Args:
        backbone: The backbone's config.
        repository: A Hugging Face repository, or a local folder, that holds `model.safetensors`.
        prefix: What the backbone's tensor names start with in that file.
    """

    def __init__(self, backbone: dict[str, Any], repository: str, prefix: str = "") -> None:
        network = MODELS.build(backbone)
        found = hub_weights(repository)
        weights = {name: found[prefix + name] for name in network.state_dict() if prefix + name in found}
        load_weights(network, weights, repository)
        super().__init__(inference_copy(network, torch.float32, pack=False))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.network(images.contiguous(memory_format=torch.channels_last))
