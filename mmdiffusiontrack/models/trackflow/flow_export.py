"""A trained TrackFlow as an ONNX graph, which is what trackers run."""

import copy
import json
from typing import Any

import torch
from torch import Tensor

from mmdiffusiontrack.models.trackflow.membership import Membership
from mmdiffusiontrack.models.trackflow.network import FlowInputs, FlowNetwork
from mmdiffusiontrack.runtime.tracing import to_onnx
from mmdiffusiontrack.trackers.trackflow import layout
from mmdiffusiontrack.trackers.trackflow.flow_files import FORMAT, METADATA_KEY

AXES = {"tracks": "N", "detections": "M", "rows": "P", "columns": "P", "cues": "P"}


def step(network: FlowNetwork, *tensors: Tensor) -> tuple[Tensor, ...]:
    """One frame of one scene, as `trackers.trackflow.layout` describes it."""
    count = len(layout.INPUTS)
    scene = dict(zip(network.first_scene(), tensors[count:], strict=True))
    scored = network.score(FlowInputs(*tensors[:count]), scene, Membership())
    return scored.link_logits, network.outcomes(scored.workings), *(scored.scene[name] for name in scene)


def export_flow(network: FlowNetwork, centroids: Any = None) -> bytes:
    """The content of a `.onnx` file. `centroids` (K, D) are those of the network's scene clusters, if any."""
    tracks, detections, links = 3, 7, 11  # distinct, so that the exporter ties no two axes together
    example = FlowInputs(
        torch.ones(tracks, network.state_width),
        torch.ones(detections, 5),
        torch.zeros(links, dtype=torch.long),
        torch.zeros(links, dtype=torch.long),
        torch.zeros(links, 4 + 2 * len(network.cues)),
        torch.ones(1, layout.FACTS_WIDTH),
    )
    scene = network.first_scene()
    outputs = [*layout.OUTPUTS, *(f"next_{name}" for name in scene)]
    axes = {name: {0: axis} for name, axis in AXES.items()}
    graph = to_onnx(step, copy.deepcopy(network).cpu(), example._asdict() | scene, outputs, axes)
    _drop_idle_reshapes(graph.graph)
    description = {"format": FORMAT, "cues": network.cues, "settings": network.settings}
    description |= {"state_width": network.state_width, "scene": {name: part.tolist() for name, part in scene.items()}}
    if network.scene_clusters and centroids is not None:
        description["scene_clusters"] = {"encoder": network.scene_clusters["encoder"], "centroids": centroids.tolist()}
    graph.metadata_props.add(key=METADATA_KEY, value=json.dumps(description))
    return graph.SerializeToString()


def _drop_idle_reshapes(graph: Any) -> None:
    """The exporter flattens each index, though all are flat. At a frame's size, a node costs more than its work."""
    flat = {value.name for value in (*graph.input, *graph.value_info) if len(value.type.tensor_type.shape.dim) == 1}
    idle = [node for node in graph.node if node.op_type == "Reshape" and {node.input[0], node.output[0]} <= flat]
    sources = {node.output[0]: node.input[0] for node in idle}
    for node in idle:
        graph.node.remove(node)
    for node in graph.node:
        node.input[:] = [sources.get(name, name) for name in node.input]
