"""A DistSynth as ONNX graphs, for `cues.distance` to run without torch."""

import copy
from functools import partial
from typing import Any

import torch

from mmdiffusiontrack.models.backbones.hub_backbone import HubBackbone
from mmdiffusiontrack.models.distance.distsynth import DistSynth
from mmdiffusiontrack.models.distance.pinhole_distsynth import PinholeDistSynth
from mmdiffusiontrack.runtime.tracing import to_onnx


def trace_distsynth(model: DistSynth, hollow: bool = False) -> dict[str, Any]:
    """The `estimator` and, if the model reads pixels, its `encoder`: for any canvas and any number of boxes."""
    trace = partial(to_onnx, hollow=hollow)
    model = copy.deepcopy(model).cpu().eval().requires_grad_(False)
    boxes = torch.tensor([10.0, 20, 40, 80]).repeat(9, 1)
    example = {"boxes": boxes, "labels": torch.zeros(len(boxes), dtype=torch.long), "scale": torch.ones(4)}
    example |= {"intrinsics": 100 * torch.eye(3), "size": torch.ones(2)}
    graphs, axes = {}, {"boxes": {0: "N"}, "labels": {0: "N"}}
    if model.backbone is not None:
        if isinstance(model.backbone, HubBackbone):  # so that the exporter sees its weights
            model.backbone = model.backbone.pretrained()
            model.eval()
        inputs = {"canvas": torch.zeros(224, 352, 3, dtype=torch.uint8), "boxes": boxes}
        memory, *maps = model.encode_canvas(*inputs.values())
        encoded = {f"maps{level}": values for level, values in enumerate(maps)}
        graphs["encoder"] = trace(
            DistSynth.encode_canvas,
            model,
            inputs,
            ["memory", *encoded],
            {"canvas": {0: "H", 1: "W"}, "boxes": {0: "N"}},
        )
        encoded = {f"memory{index}": memory.clone() for index in range(model.num_frames)} | encoded
        example |= encoded
        axes |= {name: {2: f"{name}_height", 3: f"{name}_width"} for name in encoded}
    return graphs | {"estimator": trace(DistSynth.estimate_boxes, model, example, ["distances_and_deviations"], axes)}


def trace_pinhole_distsynth(model: PinholeDistSynth, hollow: bool = False) -> dict[str, Any]:
    """The `estimator`, for any number of boxes."""
    model, boxes = copy.deepcopy(model).cpu(), torch.tensor([10.0, 20, 40, 80]).repeat(9, 1)
    example = {"boxes": boxes, "labels": torch.zeros(len(boxes), dtype=torch.long), "scores": torch.ones(len(boxes))}
    example |= {"covers": torch.zeros(len(boxes)), "intrinsics": 100 * torch.eye(3), "size": torch.ones(2)}
    if model.reader is not None:
        example["crops"] = torch.zeros(len(boxes), model.reader.size, model.reader.size, 3, dtype=torch.uint8)
    axes = {name: {0: "N"} for name, values in example.items() if len(values) == len(boxes)}
    outputs = ["distances_deviations_and_heights"]
    return {"estimator": to_onnx(PinholeDistSynth.estimate_boxes, model, example, outputs, axes, hollow)}
