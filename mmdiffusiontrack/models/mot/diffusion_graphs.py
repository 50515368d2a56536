"""A DiffusionTrack as ONNX graphs, for `detectors.diffusion` to run without torch."""

import copy
from functools import partial
from typing import Any

import torch

from mmdiffusiontrack.models.backbones.hub_backbone import HubBackbone, Int8HubBackbone, trace_backbone
from mmdiffusiontrack.models.data_preprocessor import normalised
from mmdiffusiontrack.models.mot.diffusiontrack import DiffusionTrack, denoise_once, encode_maps
from mmdiffusiontrack.runtime.tracing import to_onnx


def trace_diffusiontrack(model: DiffusionTrack, hollow: bool = False) -> dict[str, Any]:
    """The pieces of the encoder, for any canvas whose sides are multiples of 32, and the `denoiser`, for any pairs."""
    model, trace = (
        copy.deepcopy(model).cpu().eval().requires_grad_(False),
        partial(to_onnx, hollow=hollow),
    )
    canvas, backbone = torch.zeros(224, 352, 3, dtype=torch.uint8), model.backbone
    graphs = {
        "normaliser": to_onnx(
            normalised, model.data_preprocessor, {"canvas": canvas}, ["images"], {"canvas": {0: "H", 1: "W"}}
        )
    }
    if isinstance(backbone, Int8HubBackbone) and backbone.int8 and not hollow:
        graphs["backbone"] = backbone.int8_graph()
    else:
        graphs["backbone"] = trace_backbone(
            backbone.pretrained() if isinstance(backbone, HubBackbone) else backbone, hollow
        )
    levels = getattr(backbone, "network", backbone)(normalised(model.data_preprocessor, canvas))
    maps = {f"maps{level}": values for level, values in enumerate(levels)}
    axes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in maps}
    graphs["neck"] = trace(encode_maps, model, maps, ["cells", "levels", "seeds"], axes)

    cells, levels, _ = encode_maps(model, *maps.values())
    example = {"earlier": cells, "later": cells.clone(), "levels": levels}
    example |= {"anchors": torch.rand(11, 2, 4), "noise": torch.zeros(11, 2, 4), "step": torch.tensor([1])}
    axes = {"earlier": {1: "cells"}, "later": {1: "cells"}, "anchors": {0: "pairs"}, "noise": {0: "pairs"}}
    outputs = ["boxes", "scores", *(("pair_scores", "embeddings") if model.link_head else ())]
    return graphs | {"denoiser": trace(denoise_once, model, example, outputs, axes)}
