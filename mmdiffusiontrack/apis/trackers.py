"""`create_tracker`, and the models that it knows by name. Only those that need torch import it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdiffusiontrack.association.flow_tracker import FlowTracker
from mmdiffusiontrack.association.tracker import Tracker
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.shipped import CONFIGS

OUR_TRACKER = "mmdiffusiontrack.TrackFlowTracker"
FLOWS = ("trackflow", "trackflow-mot17", "trackflow-dancetrack")
# Each name's config, and its weights unless the config fetches them all.
FRAME_MODELS = {
    "diffusiontrack": ("diffusiontrack/diffusiontrack_r50_cpu_pedestrians.py", "diffusiontrack"),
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
        {"obj_score_thr": 0.45, "max_lost_seconds": 1.5},
    ),
    "bytetrack": ({"type": "TrackFlowByteTracker", "max_lost_seconds": 1.0}, {"max_lost_seconds": 1.5}),
    "ocsort": (
        {"type": "TrackFlowOCSORTTracker", "max_lost_seconds": 1.0},
        {"obj_score_thr": 0.45, "max_lost_seconds": 1.5},
    ),
}
NAMES = (*FRAME_MODELS, *FLOWS, *(name + suffix for name in WRAPPED for suffix in ("", "-trackflow")))


def create_tracker(
    model: str | Path = "trackflow", fps: float = DEFAULT_FPS, checkpoint: str | Path | None = None, **options: Any
) -> Tracker:
    """A tracker for one video at a time.

    Args:
        model: One of NAMES, a TrackFlow `.onnx` file or its folder, or the config of a detector or tracking model.
        fps: Frames per second, for updates that give no time.
        checkpoint: Weights, in place of the model's own. A config needs them.
        options: Settings of the model's tracker. Models that find objects themselves also take those of `_from_frames`.
    """
    name = model if isinstance(model, str) else ""
    if name in FRAME_MODELS:
        config_file, weights = FRAME_MODELS[name]
        return _from_frames(CONFIGS / config_file, checkpoint or weights, fps, **options)
    if Path(model).suffix == ".py":
        return _from_frames(Path(model), checkpoint, fps, **options)
    config: dict[str, Any] = tracker_config(model) | options | ({"weights": checkpoint} if checkpoint else {})
    if config["type"] == OUR_TRACKER:
        return FlowTracker(fps=fps, **{key: value for key, value in config.items() if key != "type"})
    from mmdiffusiontrack.apis.adapters import DetectionAdapter

    return DetectionAdapter(config, fps)


def tracker_config(model: str | Path) -> dict[str, Any]:
    """The `tracker` entry, for a config, of a model that links detections."""
    if isinstance(model, str) and (parent := model.removesuffix("-trackflow")) in WRAPPED:
        settings, with_flow = WRAPPED[parent]
        config = (
            settings
            | ({"weights": None} if model == parent else with_flow)
            | {"motion": {"type": "mmdet.KalmanFilter"}}
        )
        return config | {"type": f"mmdiffusiontrack.{config['type']}"}
    if model in FLOWS or Path(model).exists():
        return {"type": OUR_TRACKER, "weights": model}
    raise InputError(f"The model {model} is not a file, nor one of {', '.join(NAMES)}.")


def _from_frames(
    config_file: Path,
    checkpoint: str | Path | None,
    fps: float,
    classes: Sequence[str] | None = None,
    tracker: str | Path | None = None,
    distances: bool = False,
    intrinsics: Any = None,
    field_of_view: float | None = None,
    device: str | None = None,
    cfg_options: dict[str, Any] | None = None,
    **settings: Any,
) -> Tracker:
    """A tracker that finds the objects itself.

    Args:
        classes: The names of the classes to track.
        tracker: The model that links the boxes, in place of the config's own.
        distances: Whether to estimate them with DistSynth. Giving `intrinsics` or `field_of_view` implies it.
        cfg_options: Changes to the config.
    """
    from mmdiffusiontrack.apis import composing, runs

    # isort: split
    from mmdiffusiontrack.apis.adapters import FrameAdapter

    config = runs.load_config(config_file, cfg_options)
    distances = distances or intrinsics is not None or field_of_view is not None
    if composing.is_chain(config) or tracker or distances or "tracker" not in config.get("model", {}):
        config, checkpoint = composing.as_chain(config, checkpoint, tracker_config("trackflow")), None
        config.model.keep = classes or config.model.get("keep")
        if tracker:
            config.model.tracker = tracker_config(tracker)
        if distances:
            composing.add_distances(config, intrinsics, field_of_view)
    config.model.tracker.update(settings)
    return FrameAdapter(config, checkpoint, fps, classes, device)
