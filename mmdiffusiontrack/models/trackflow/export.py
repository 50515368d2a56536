"""A trained TrackFlow as an ONNX graph, which is what trackers run."""

import copy
import json
import logging
import tempfile
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from mmdiffusiontrack.association import flow_memory as layout
from mmdiffusiontrack.errors import require
from mmdiffusiontrack.io.flow_files import FORMAT, METADATA_KEY
from mmdiffusiontrack.models.trackflow.trackflow import TrackFlow

AXES = {"tracks": "N", "gaps": "N", "detections": "M", "rows": "P", "columns": "P", "cues": "P"}
OUTPUT_AXES = dict(zip(layout.OUTPUTS, "PPM", strict=True))


class _Graph(nn.Module):
    def __init__(self, model: TrackFlow) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).cpu()

    def forward(
        self,
        tracks: Tensor,
        gaps: Tensor,
        detections: Tensor,
        rows: Tensor,
        columns: Tensor,
        cues: Tensor,
        scene: Tensor,
    ) -> tuple[Tensor, ...]:
        return self.model.score(tracks, gaps, detections, rows, columns, cues, scene)[: len(layout.OUTPUTS)]


def export_flow(model: TrackFlow, centroids: Any = None) -> bytes:
    """The content of a `.onnx` file. `centroids` (K, D) are those of the model's scene clusters, if any."""
    require("onnx", extra="export")
    import onnx  # optional: installing it may upgrade numpy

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
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = f"{folder}/trackflow.onnx"
        axes = {name: {0: axis} for name, axis in (AXES | OUTPUT_AXES).items()}
        names = {"input_names": layout.INPUTS, "output_names": layout.OUTPUTS}
        module = _Graph(model).eval().requires_grad_(False)
        torch.onnx.export(module, example, path, dynamic_axes=axes, verbose=False, **names)  # type: ignore[arg-type]
        graph = onnx.load(path)
    for node in graph.graph.node:  # the exporter's notes hold the paths of source files
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    description = {"format": FORMAT, "cues": model.cues, "step_width": model.step_width, "settings": model.settings}
    description |= {"transition": model.encoder.transition.tolist(), "inflow": model.encoder.inflow.tolist()}
    if model.scene_clusters and centroids is not None:
        description["scene_clusters"] = {"encoder": model.scene_clusters["encoder"], "centroids": centroids.tolist()}
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(description)})
    return graph.SerializeToString()
