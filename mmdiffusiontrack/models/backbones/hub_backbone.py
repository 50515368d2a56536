"""Frozen backbones whose weights stay on Hugging Face."""

from pathlib import Path
from typing import Any

import torch
from mmengine import DefaultScope
from torch import Tensor, nn

from mmdiffusiontrack.errors import InputError, require
from mmdiffusiontrack.io.checkpoints import hub_weights, load_weights
from mmdiffusiontrack.io.hub import hub_file
from mmdiffusiontrack.models.layers.fixed import Fixed
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.cache import cached_folder, digest
from mmdiffusiontrack.runtime.fast_copies import inference_copy
from mmdiffusiontrack.runtime.networks import OnnxNetwork
from mmdiffusiontrack.runtime.tracing import to_onnx


def _maps(holder: Any, images: Tensor) -> tuple[Tensor, ...]:
    return holder.backbone(images)


def trace_backbone(backbone: nn.Module, hollow: bool) -> Any:
    """An ONNX model from `images` of any size to `maps0`, `maps1`..., with its weights named as in a whole model."""
    images, holder = torch.zeros(1, 3, 224, 352), nn.ModuleDict({"backbone": backbone}).eval()
    outputs = [f"maps{level}" for level in range(len(backbone(images)))]
    return to_onnx(_maps, holder, {"images": images}, outputs, {"images": {2: "H", 3: "W"}}, hollow)


@MODELS.register_module()
class HubBackbone(Fixed):
    """Any mmdet backbone, frozen, with weights fetched by name.

    Args:
        backbone: The backbone's config.
        repository: A Hugging Face repository, or a local folder, that holds `model.safetensors`.
        prefix: What the backbone's tensor names start with in that file.
    """

    def __init__(self, backbone: dict[str, Any], repository: str, prefix: str = "") -> None:
        self.config, self.repository, self.prefix = backbone, repository, prefix
        super().__init__(inference_copy(self.pretrained(), torch.float32, pack=False))

    def pretrained(self) -> nn.Module:
        """The network as it was published, on the CPU."""
        with DefaultScope.overwrite_default_scope("mmdet"), torch.random.fork_rng([]):
            network, found = MODELS.build(self.config), hub_weights(self.repository)
        weights = {name: found[self.prefix + name] for name in network.state_dict() if self.prefix + name in found}
        load_weights(network, weights, self.repository)
        return network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.network(images.contiguous(memory_format=torch.channels_last))


@MODELS.register_module()
class Int8HubBackbone(HubBackbone):
    """A frozen ResNet that runs in 8-bit integers on a CPU, and in floating point elsewhere.

    It measures its activations on the first images of training. Checkpoints keep the result.

    Args:
        int8: If False, it runs in floating point on a CPU too.
    """

    CALIBRATION_IMAGES = 24
    ranges: Tensor
    measured: Tensor

    def __init__(self, int8: bool = True, **options: Any) -> None:
        super().__init__(**options)
        require(*["onnx"] * int8, extra="train")
        self.int8 = int8
        # The input, the pool, each convolution and each sum.
        count = 2 + sum(
            isinstance(module, nn.Conv2d) or hasattr(module, "downsample") for module in self.network.modules()
        )
        self.register_buffer("ranges", torch.zeros(count, 2))
        self.register_buffer("measured", torch.tensor(0))
        self._exact: Any = None  # the graph in floats, for measuring
        self._rounded: OnnxNetwork | None = None
        self.register_load_state_dict_post_hook(_forget_graph)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_exact": None, "_rounded": None}

    @property
    def keeps_precision(self) -> bool:
        return self.int8 and (self.ranges.is_cpu or bool(self.measured < self.CALIBRATION_IMAGES))

    def int8_graph(self) -> Any:
        if not self.measured:
            raise InputError("This backbone's ranges were not measured in training. Set model.backbone.int8=False.")
        from mmdiffusiontrack.runtime.quantisation import quantised

        return quantised(self._float_graph(), self.ranges.cpu().numpy())

    def _float_graph(self) -> Any:
        """Made as the shipped one is, since the least difference in a weight would round many values another way."""
        from mmdiffusiontrack.runtime.graph_edits import filled

        network = self.pretrained()
        weights = {f"backbone.{name}": values.numpy() for name, values in network.state_dict().items()}
        return filled(trace_backbone(network, hollow=True), weights)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if not self.keeps_precision:
            return super().forward(images)
        if self.measured < self.CALIBRATION_IMAGES:
            self._calibrate(images)
            maps = super().forward(images.float())
        else:
            self._exact = None
            rounded = self._rounded = self._rounded or OnnxNetwork(self._graph_content(), "cpu")
            levels = zip(*(rounded(image[None].numpy()) for image in images.float().contiguous()), strict=True)
            maps = tuple(torch.cat([*map(torch.from_numpy, level)]) for level in levels)
        return tuple(level.to(images.dtype) for level in maps)

    def _calibrate(self, images: Tensor) -> None:
        from mmdiffusiontrack.runtime.quantisation import measure_ranges

        self._exact = self._exact or self._float_graph()
        found = measure_ranges(self._exact, images.float().contiguous().cpu().numpy())
        self.measured += len(images)
        self.ranges.lerp_(self.ranges.new_tensor(found), len(images) / int(self.measured))

    def _graph_content(self) -> bytes:
        """Making it takes seconds, so it is kept in the cache."""

        def write(folder: Path) -> None:
            (folder / "int8.onnx").write_bytes(self.int8_graph().SerializeToString())

        status = hub_file(self.repository).stat()
        source = digest(self.config, self.repository, self.prefix, status.st_mtime_ns, self.ranges.tolist())
        return (cached_folder("backbone", [source.encode()], write) / "int8.onnx").read_bytes()


def _forget_graph(backbone: Int8HubBackbone, *_: Any) -> None:
    backbone._rounded = None
