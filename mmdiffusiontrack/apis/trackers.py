"""`create_tracker`, and the models that it knows by name. Only those that need torch import it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdiffusiontrack.apis.graphs import shipped_graphs
from mmdiffusiontrack.association.flow_tracker import FlowTracker
from mmdiffusiontrack.association.tracker import Tracker
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import check_image_size
from mmdiffusiontrack.io.exports import is_export
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.shipped import CONFIGS, FLOWS, NETWORKS

OUR_TRACKER = "mmdiffusiontrack.TrackFlowTracker"
# Each name's config, and its weights unless the config fetches them all.
FRAME_MODELS = {name: NETWORKS[name] for name in ("diffusiontrack", "diffusiontrack-fast")}
FRAME_MODELS["detr-trackflow"] = (CONFIGS / "trackflow/detr_trackflow.py", None)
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
    model: str | Path = "trackflow",
    fps: float = DEFAULT_FPS,
    checkpoint: str | Path | None = None,
    *,
    image_size: tuple[float, float] | None = None,
    clip_boxes: bool = False,
    **options: Any,
) -> Tracker:
    """A tracker for one video at a time.

    Args:
        model: One of NAMES, an exported model, or the config of a detector or tracking model.
        fps: Frames per second, for updates that give no time.
        checkpoint: Weights, in place of the model's own. A config needs them.
        image_size: Width and height, for updates that give no frame. Without either, the border is inferred.
        clip_boxes: Whether to report only the part of each box that is in the image.
        options: Settings of the model's tracker. Models that find objects themselves also take those of `_from_frames`.
    """
    image_size = None if image_size is None else check_image_size(image_size)
    tracker = (_from_frames if finds_objects(model) else _from_detections)(model, checkpoint, fps, **options)
    tracker.image_size, tracker.clip_boxes = image_size, clip_boxes
    return tracker


def _from_detections(model: str | Path, checkpoint: str | Path | None, fps: float, **options: Any) -> Tracker:
    config: dict[str, Any] = tracker_config(model) | options | ({"weights": checkpoint} if checkpoint else {})
    if config["type"] == OUR_TRACKER:
        return FlowTracker(fps=fps, **{key: value for key, value in config.items() if key != "type"})
    from mmdiffusiontrack.apis.adapters import DetectionAdapter

    return DetectionAdapter(config, fps)


def finds_objects(model: str | Path) -> bool:
    """Whether a model works on frames, and not on given detections."""
    return model in FRAME_MODELS or Path(model).suffix == ".py" or is_export(model)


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
    model: str | Path,
    checkpoint: str | Path | None,
    fps: float,
    classes: Sequence[str] | None = None,
    tracker: str | Path | None = None,
    distances: bool | str | Path = False,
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
        distances: Whether to estimate them, as `intrinsics` or `field_of_view` imply; or an exported DistSynth.
        device: For torch. Without it, the shipped DiffusionTrack models run on ONNX Runtime.
        cfg_options: Changes to the config.
    """
    distances = distances or intrinsics is not None or field_of_view is not None
    distance_model = distances if isinstance(distances, str | Path) else None
    needs_torch = checkpoint or tracker or device or cfg_options
    folder = shipped_graphs(str(model)) if model in NETWORKS and not needs_torch else None
    if folder or (model not in FRAME_MODELS and is_export(model)):
        if needs_torch:
            raise InputError("An exported model takes no checkpoint, tracker, device or cfg_options.")
        from mmdiffusiontrack.apis.distances import create_distance_estimator
        from mmdiffusiontrack.association.exported import ExportedTracker

        if distances:
            settings["estimator"] = create_distance_estimator(distance_model or "distsynth", intrinsics, field_of_view)
        return ExportedTracker(folder or Path(model), fps, classes, **settings)

    from mmdiffusiontrack.apis import composing, runs

    # isort: split
    from mmdiffusiontrack.apis.adapters import FrameAdapter

    config_file, weights = FRAME_MODELS[model] if model in FRAME_MODELS else (Path(model), None)
    config, checkpoint = runs.load_config(config_file, cfg_options), checkpoint or weights
    if composing.is_chain(config) or tracker or distances or "tracker" not in config.get("model", {}):
        config, checkpoint = composing.as_chain(config, checkpoint, tracker_config("trackflow")), None
        config.model.keep = classes or config.model.get("keep")
        if tracker:
            config.model.tracker = tracker_config(tracker)
        if distances:
            composing.add_distances(config, distance_model, intrinsics, field_of_view)
    config.model.tracker.update(settings)
    return FrameAdapter(config, checkpoint, fps, classes, device)
