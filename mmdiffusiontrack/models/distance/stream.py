"""DistSynth in the two steps that `association.distances` takes on each frame, run by torch or exported."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mmdiffusiontrack.association.distances import DistanceNetwork
from mmdiffusiontrack.models.data_preprocessor import normalised
from mmdiffusiontrack.models.distance.distsynth import DistSynth
from mmdiffusiontrack.models.distance.geometry import SeenBoxes
from mmdiffusiontrack.models.layers.tracing import to_onnx


def _encode(model: DistSynth, canvas: Tensor, boxes: Tensor) -> list[Tensor]:
    maps = model.encode(normalised(model.data_preprocessor, canvas), [boxes])
    return [model.neck.remember(maps[-1]), *maps]


def _estimate(
    model: DistSynth, boxes: Tensor, labels: Tensor, scale: Tensor, intrinsics: Tensor, size: Tensor, *encoded: Tensor
) -> list[Tensor]:
    features = model.neck(encoded[model.num_frames :], encoded[: model.num_frames]) if encoded else None
    seen = SeenBoxes(boxes / scale, labels, intrinsics[None], size[None], torch.zeros_like(labels))
    return [torch.stack(model.in_metres(model.estimate(features, [boxes], seen)))]


def describe(model: DistSynth, size: tuple[int, int]) -> dict[str, Any]:
    """The facts of a `DistanceNetwork`."""
    facts = {name: getattr(model, name) for name in ("classes", "num_frames", "stride_seconds")}
    return facts | {"size": size, "knows_cameras": model.geometry is not None}


def torch_network(model: DistSynth, size: tuple[int, int]) -> DistanceNetwork:
    @torch.no_grad()
    def run(step: Callable[..., list[Tensor]], inputs: Any) -> list[Tensor]:
        return step(model, *(torch.as_tensor(values, device=model.data_preprocessor.device) for values in inputs))

    return DistanceNetwork(
        encoder=None if model.backbone is None else lambda *inputs: run(_encode, inputs),
        estimator=lambda *inputs: [run(_estimate, inputs)[0].cpu().numpy()],
        **describe(model, size),
    )


def export_distsynth(model: DistSynth) -> dict[str, Any]:
    """The `estimator` and, if the model reads pixels, its `encoder`: for any canvas and any number of boxes."""
    model = copy.deepcopy(model).cpu().eval().requires_grad_(False)
    boxes = torch.tensor([10.0, 20, 40, 80]).repeat(9, 1)
    example = {"boxes": boxes, "labels": torch.zeros(len(boxes), dtype=torch.long), "scale": torch.ones(4)}
    example |= {"intrinsics": 100 * torch.eye(3), "size": torch.ones(2)}
    graphs, axes = {}, {"boxes": {0: "N"}, "labels": {0: "N"}}
    if model.backbone is not None:
        model.backbone = getattr(model.backbone, "network", model.backbone)  # so that the exporter sees its weights
        inputs = {"canvas": torch.zeros(224, 352, 3, dtype=torch.uint8), "boxes": boxes}
        memory, *maps = _encode(model, *inputs.values())
        encoded = {f"maps{level}": values for level, values in enumerate(maps)}
        graphs["encoder"] = to_onnx(
            _encode, model, inputs, ["memory", *encoded], {"canvas": {0: "H", 1: "W"}, "boxes": {0: "N"}}
        )
        encoded = {f"memory{index}": memory.clone() for index in range(model.num_frames)} | encoded
        example |= encoded
        axes |= {name: {2: f"{name}_height", 3: f"{name}_width"} for name in encoded}
    return graphs | {"estimator": to_onnx(_estimate, model, example, ["distances_and_deviations"], axes)}
