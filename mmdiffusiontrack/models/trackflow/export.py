"""A trained TrackFlow as an ONNX graph, which is what trackers run."""

import copy
import json
from typing import Any

import torch
from torch import Tensor

from mmdiffusiontrack.association import flow_memory as layout
from mmdiffusiontrack.io.flow_files import FORMAT, METADATA_KEY
from mmdiffusiontrack.models.layers.tracing import to_onnx
from mmdiffusiontrack.models.trackflow.trackflow import TrackFlow

AXES = {"tracks": "N", "gaps": "N", "detections": "M", "rows": "P", "columns": "P", "cues": "P"}
OUTPUT_AXES = dict(zip(layout.OUTPUTS, "PPM", strict=True))


def _score(model: TrackFlow, *inputs: Tensor) -> tuple[Tensor, ...]:
    return model.score(*inputs)[: len(layout.OUTPUTS)]


def export_flow(model: TrackFlow, centroids: Any = None) -> bytes:
    """The content of a `.onnx` file. `centroids` (K, D) are those of the model's scene clusters, if any."""
    tracks, detections, links = 3, 7, 11  # distinct, so that the exporter ties no two axes together
    example = (
        torch.ones(tracks, model.state_width),
        torch.ones(tracks),
        torch.ones(detections, layout.DETECTION_WIDTH),
        torch.zeros(links, dtype=torch.long),
        torch.zeros(links, dtype=torch.long),
        torch.zeros(links, len(model.cues)),
        torch.zeros(1, layout.SCENE_WIDTH),
    )
    axes = {name: {0: axis} for name, axis in (AXES | OUTPUT_AXES).items()}
    graph = to_onnx(
        _score, copy.deepcopy(model).cpu(), dict(zip(layout.INPUTS, example, strict=True)), layout.OUTPUTS, axes
    )
    description = {"format": FORMAT, "cues": model.cues, "step_width": model.step_width, "settings": model.settings}
    description |= {"transition": model.encoder.transition.tolist(), "inflow": model.encoder.inflow.tolist()}
    if model.scene_clusters and centroids is not None:
        description["scene_clusters"] = {"encoder": model.scene_clusters["encoder"], "centroids": centroids.tolist()}
    graph.metadata_props.add(key=METADATA_KEY, value=json.dumps(description))
    return graph.SerializeToString()
