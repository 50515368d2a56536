"""Frozen backbones whose weights stay on Hugging Face."""

from functools import cached_property
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from mmdiffusiontrack.io.checkpoints import hub_weights, load_weights
from mmdiffusiontrack.io.graphs import open_network
from mmdiffusiontrack.models.backbones.int8 import Int8Network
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


@MODELS.register_module()
class Int8HubBackbone(HubBackbone):
    """A frozen ResNet that runs in 8-bit integers on a CPU, and in floating point elsewhere.

    It measures its activations on the first images of training. Checkpoints keep the result.

    Args:
        int8: If False, or if the optional `onnx` is missing, it runs in floating point on a CPU too.
    """

    CALIBRATION_IMAGES = 24
    ranges: Tensor
    measured: Tensor

    def __init__(self, int8: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self.int8 = int8 and find_spec("onnx") is not None
        self.register_buffer("ranges", torch.zeros(len(Int8Network(self.network).rounded), 2))
        self.register_buffer("measured", torch.tensor(0))
        self.register_load_state_dict_post_hook(_forget_session)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}  # it cannot be copied

    @property
    def keeps_precision(self) -> bool:
        return (self.int8 and self.ranges.is_cpu) or bool(self.measured < self.CALIBRATION_IMAGES)

    def graph(self) -> Any:
        return Int8Network(self.network).graph(self.ranges)

    @cached_property
    def _session(self) -> Any:
        return open_network(self.graph().SerializeToString())

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if not self.keeps_precision:
            return super().forward(images)
        if self.measured < self.CALIBRATION_IMAGES:
            self.measured += len(images)
            found = Int8Network(self.network).measure(images.float()).to(self.ranges)
            self.ranges.lerp_(found, len(images) / int(self.measured))
            maps = super().forward(images.float())
        else:
            maps = tuple(map(torch.from_numpy, self._session.run(None, {"images": images.float().numpy()})))
        return tuple(level.to(images.dtype) for level in maps)


def _forget_session(backbone: Int8HubBackbone, *_: Any) -> None:
    vars(backbone).pop("_session", None)
