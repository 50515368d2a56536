"""`create_tracker`. Each model's name is a preset of a detector and a tracker."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.assembly import TRACKERS, assemble
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import check_image_size
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.runtime.export_folders import is_export

FRAME_MODELS = {
    "diffusiontrack": "diffusiontrack",
    "diffusiontrack-fast": "diffusiontrack-fast",
    "detr-trackflow": "detr",
}

_UNSET_BY_NONE = ("tracker", "classes", "intrinsics", "field_of_view")


def create_tracker(
    model: str | Path | None = None,
    fps: float = DEFAULT_FPS,
    checkpoint: Any = None,
    *,
    detector: Any = None,
    device: str | None = None,
    engine: str | None = None,
    size: int | None = None,
    cfg_options: dict[str, Any] | None = None,
    image_size: tuple[float, float] | None = None,
    clip_boxes: bool = False,
    **options: Any,
) -> Tracker:
    """A tracker for one video at a time.

    Args:
        model: A tracker on detections, by name or file: by default, "trackflow". Or a model that finds the objects
            itself: a name, an exported folder, or the config of a detector or tracking model.
        fps: Frames per second, for updates that give no time.
        checkpoint: The weights of a config, as one file or a list. Without a detector, those of the tracker.
        detector: "diffusiontrack", "diffusiontrack-fast" or "detr"; an mmdet config; a YOLO's `.onnx` or `.pt` file;
            a Hugging Face name or folder; or a function from a BGR image to anything that `update` takes.
        device: Such as "cpu", "cuda:1" or "mps". By default, a GPU where there is one.
        engine: "onnxruntime" or "torch", for the shipped networks. By default, the first if it has the device.
        size: The longer side of the detector's input, in pixels.
        cfg_options: Changes to a config, by dotted key.
        image_size: Width and height, for updates that give no frame. Without either, the border is inferred.
        clip_boxes: Whether to report only the part of each box that is in the image.
        options: `tracker`, `classes`, `class_names`, `class_groups`, `distances`, `intrinsics`, `field_of_view`,
            `appearance`, `detect_every`, `offline`, and the settings of the detector and the tracker. See docs/api.md.
    """
    options = {name: value for name, value in options.items() if value is not None or name not in _UNSET_BY_NONE}
    if model is not None and finds_objects(model):
        if detector is not None:
            raise InputError(f"The model {model} finds the objects itself, and takes no other detector.")
        detector = FRAME_MODELS.get(model, model) if isinstance(model, str) else model
    elif model is not None:
        check_model(model)
        options = {"tracker": model} | options
    if detector is not None:
        from mmdiffusiontrack.detectors.loading import load_detector

        detector = load_detector(detector, checkpoint, device, engine, size, cfg_options)
    elif size or cfg_options:
        raise InputError("size and cfg_options are for a detector, and this tracker has none.")
    elif checkpoint:
        options["weights"] = checkpoint
    tracker = assemble(detector, fps, device, engine, **options)
    tracker.image_size, tracker.clip_boxes = None if image_size is None else check_image_size(image_size), clip_boxes
    return tracker


def finds_objects(model: str | Path) -> bool:
    """Whether a model works on frames, and not on given detections."""
    return model in FRAME_MODELS or Path(model).suffix == ".py" or is_export(model)


def check_model(model: str | Path) -> None:
    if model not in TRACKERS and not finds_objects(model) and not Path(model).exists():
        raise InputError(f"The model {model} is not a file, nor one of {', '.join([*FRAME_MODELS, *TRACKERS])}.")
