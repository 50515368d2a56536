"""A DiffusionTrack as two ONNX graphs, which `association.exported` runs without torch."""

import copy
from typing import Any

import torch
from torch import Tensor

from mmdiffusiontrack.models.backbones.hub_backbone import HubBackbone, Int8HubBackbone
from mmdiffusiontrack.models.data_preprocessor import normalised
from mmdiffusiontrack.models.layers.tracing import in_a_row, to_onnx
from mmdiffusiontrack.models.mot.diffusiontrack import DiffusionTrack
from mmdiffusiontrack.models.trackers.one_pass_tracker import denoise_once
from mmdiffusiontrack.ops.feature_table import FeatureTable


def _encode(model: DiffusionTrack, *maps: Tensor) -> tuple[Tensor, ...]:
    pyramid = model.neck(maps)
    features = FeatureTable.of(pyramid, model.track_head.strides)
    assert model.seed_head is not None
    return features.cells, features.levels, model.seed_head(pyramid).top(0)


def _denoise(head: Any, earlier: Tensor, later: Tensor, levels: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    return denoise_once(head, FeatureTable(torch.cat([earlier, later]), levels), *inputs)


def export_diffusiontrack(model: DiffusionTrack) -> dict[str, Any]:
    """The `encoder`, for any canvas whose sides are multiples of 32, and the `denoiser`, for any number of pairs."""
    model = copy.deepcopy(model).cpu().eval().requires_grad_(False)
    canvas = torch.zeros(224, 352, 3, dtype=torch.uint8)
    images = normalised(model.data_preprocessor, canvas)
    maps = {f"maps{level}": values for level, values in enumerate(model.backbone(images))}
    axes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ("images", *maps)}
    if isinstance(model.backbone, Int8HubBackbone) and model.backbone.int8:
        backbone = model.backbone.graph()
    else:
        network = model.backbone.network if isinstance(model.backbone, HubBackbone) else model.backbone
        backbone = to_onnx(
            torch.nn.Module.__call__, network, {"images": images}, list(maps), {"images": axes["images"]}
        )
    encoder = in_a_row(
        to_onnx(normalised, model.data_preprocessor, {"canvas": canvas}, ["images"], {"canvas": {0: "H", 1: "W"}}),
        backbone,
        to_onnx(_encode, model, maps, ["cells", "levels", "seeds"], {name: axes[name] for name in maps}),
    )
    cells, levels, _ = _encode(model, *maps.values())
    example = {"earlier": cells, "later": cells.clone(), "levels": levels}
    example |= {"anchors": torch.rand(11, 2, 4), "noise": torch.zeros(11, 2, 4), "step": torch.tensor([1])}
    axes = {"earlier": {1: "cells"}, "later": {1: "cells"}, "anchors": {0: "pairs"}, "noise": {0: "pairs"}}
    return {"encoder": encoder, "denoiser": to_onnx(_denoise, model.track_head, example, ["boxes", "scores"], axes)}
