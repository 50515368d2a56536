"""`create_tracker`, and the models that it knows by name. Only those that need torch import it."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.association.flow_tracker import FlowTracker
from mmdiffusiontrack.association.tracker import Tracker
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.shipped import CONFIGS, WEIGHTS

FLOWS = ("trackflow", "trackflow-mot17", "trackflow-dancetrack")
# Each name's config, and its weights unless the config fetches them all.
FRAME_MODELS = {
    "diffusiontrack": ("diffusiontrack/diffusiontrack_r50_cpu_pedestrians.py", "diffusiontrack.safetensors"),
    "detr-trackflow": ("trackflow/detr_trackflow.py", None),
}
# mmdet's trackers with the settings of its MOT17 configs, then what changes with TrackFlow as the cost.
WRAPPED: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "sort": (
        {
            "type": "TrackFlowSORTTracker",
            "obj_score_thr": 0.5,
            "match_iou_thr": 0.5,
            "reid": None,
            "max_lost_seconds": 1 / 3,
        },
        {"obj_score_thr": 0.4, "max_lost_seconds": 2.0},
    ),
    "bytetrack": ({"type": "TrackFlowByteTracker", "max_lost_seconds": 1.0}, {"max_lost_seconds": 2.0}),
    "ocsort": ({"type": "TrackFlowOCSORTTracker", "max_lost_seconds": 1.0}, {"max_lost_seconds": 2.0}),
}
NAMES = (*FRAME_MODELS, *FLOWS, *(name + suffix for name in WRAPPED for suffix in ("", "-trackflow")))


def create_tracker(
    model: str | Path = "trackflow", fps: float = DEFAULT_FPS, checkpoint: str | Path | None = None, **options: Any
) -> Tracker:
    """A tracker for one video at a time.

    Args:
        model: One of NAMES, a TrackFlow `.onnx` file or its folder, or the `.py` config of a tracking model.
        fps: Frames per second, for updates that give no time.
        checkpoint: Weights, in place of the model's own. A config needs them.
        options: Settings of the model's tracker. Models that find objects themselves also take `classes`,
            the names of those to keep, `device`, and `cfg_options` for the config.
    """
    name = model if isinstance(model, str) else ""
    if name.removesuffix("-trackflow") in WRAPPED:
        from mmdiffusiontrack.apis.adapters import DetectionAdapter

        settings, with_flow = WRAPPED[name.removesuffix("-trackflow")]
        changes = (
            with_flow | {"weights": checkpoint or "trackflow"} if name.endswith("-trackflow") else {"weights": None}
        )
        config = settings | changes | {"motion": {"type": "mmdet.KalmanFilter"}} | options
        return DetectionAdapter(config | {"type": f"mmdiffusiontrack.{config['type']}"}, fps)
    if name in FRAME_MODELS or Path(model).suffix == ".py":
        from mmdiffusiontrack.apis.adapters import FrameAdapter

        if name in FRAME_MODELS:
            config_file, weights = FRAME_MODELS[name]
            model, checkpoint = CONFIGS / config_file, checkpoint or (weights and WEIGHTS / weights)
        return FrameAdapter(Path(model), checkpoint, fps, **options)
    if name in FLOWS or Path(model).exists():
        return FlowTracker(checkpoint or model, fps, **options)
    raise InputError(f"The model {model} is not a file, nor one of {', '.join(NAMES)}.")
