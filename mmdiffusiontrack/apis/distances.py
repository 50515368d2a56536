"""`create_distance_estimator`."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.apis.runs import build_model, load_config
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.shipped import DISTSYNTH_CONFIG
from mmdiffusiontrack.models.distance.stream import DistanceEstimator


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
        model: "distsynth", or a DistSynth config, which needs a `checkpoint`.
        intrinsics: The (3, 3) camera matrix, or fx fy cx cy, in the pixels of the frames.
        field_of_view: Horizontal, in degrees.
    """
    camera = Camera(intrinsics, field_of_view)
    if model == "distsynth":
        model, checkpoint = DISTSYNTH_CONFIG, checkpoint or model
    elif Path(model).suffix != ".py":
        raise InputError(f"The model must be 'distsynth' or a config, not {model!r}.")
    config = load_config(model)
    return DistanceEstimator(build_model(config, checkpoint, device), config.size, camera, fps)
