"""`create_distance_estimator`."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.apis.graphs import shipped_graphs
from mmdiffusiontrack.association.distances import DistanceEstimator, DistanceNetwork
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.exports import is_export
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.shipped import NETWORKS


def create_distance_estimator(
    model: str | Path = "distsynth",
    intrinsics: Any = None,
    field_of_view: float | None = None,
    fps: float = DEFAULT_FPS,
    checkpoint: str | Path | None = None,
    device: str | None = None,
) -> DistanceEstimator:
    """An estimator for one video at a time. Without `intrinsics` or `field_of_view`, distances are only relative.

    Args:
        model: "distsynth", an exported folder, or a DistSynth config, which needs a `checkpoint`.
        intrinsics: The (3, 3) camera matrix, or fx fy cx cy, in the pixels of the frames.
        field_of_view: Horizontal, in degrees.
        device: For torch. Without one, the shipped model runs on ONNX Runtime.
    """
    camera = Camera(intrinsics, field_of_view)
    if model == "distsynth":
        folder = None if checkpoint or device else shipped_graphs("distsynth")
        model, checkpoint = (folder, None) if folder else (NETWORKS["distsynth"][0], checkpoint or model)
    if is_export(model) and not checkpoint and not device:
        return DistanceEstimator(DistanceNetwork.exported(Path(model)), camera, fps)
    if Path(model).suffix != ".py":
        raise InputError(
            f"The model must be 'distsynth', a config, or an exported folder with no checkpoint or device: {model}."
        )
    from mmdiffusiontrack.apis import runs
    from mmdiffusiontrack.models.distance.stream import torch_network

    config = runs.load_config(model)
    return DistanceEstimator(torch_network(runs.build_model(config, checkpoint, device), config.size), camera, fps)
