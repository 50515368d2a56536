"""From what a user calls a detector to the part. Only those that need torch import it."""

import re
from pathlib import Path
from typing import Any

from mmdiffusiontrack.classes import as_names
from mmdiffusiontrack.detectors.detector import Detector
from mmdiffusiontrack.detectors.gears import SIZES
from mmdiffusiontrack.detectors.libraries import FunctionDetector, TransformersDetector, UltralyticsDetector
from mmdiffusiontrack.errors import InputError, require
from mmdiffusiontrack.io.shipped import CONFIGS, FAST_GEARS, NETWORKS
from mmdiffusiontrack.runtime.devices import choose_engine
from mmdiffusiontrack.runtime.export_folders import is_export, read_export
from mmdiffusiontrack.runtime.networks import OnnxNetwork

# Each name's config, and its weights unless the config fetches them all.
DETECTORS = {name: NETWORKS[name] for name in ("diffusiontrack", "diffusiontrack-fast")}
DETECTORS["detr"] = (CONFIGS / "trackflow/detr_trackflow.py", None)


def load_detector(
    detector: Any,
    checkpoint: Any = None,
    device: str | None = None,
    engine: str | None = None,
    size: int | None = None,
    cfg_options: dict[str, Any] | None = None,
) -> Detector:
    """See `create_tracker` for the arguments."""
    require("cv2", extra="video")
    if size is not None and size not in SIZES:
        raise InputError(f"The size must be a number of pixels from {SIZES[0]} to {SIZES[-1]}, not {size!r}.")
    if not isinstance(detector, str | Path):
        _refuse("A detector that is already loaded", checkpoint=checkpoint, size=size, cfg_options=cfg_options)
        return _from_object(detector)
    path, is_shipped = Path(detector), detector in DETECTORS
    if is_shipped and detector != "detr" and not (checkpoint or cfg_options):
        engine, device = choose_engine(engine, device)
        if engine == "onnxruntime":
            from mmdiffusiontrack.runtime.shipped_graphs import shipped_graphs

            changes = {"gears": FAST_GEARS} if detector == "diffusiontrack-fast" else {}
            return _from_export(shipped_graphs(str(DETECTORS[str(detector)][1]), device), device, size, **changes)
    if is_shipped or path.suffix.lower() == ".py":
        from mmdiffusiontrack.detectors.openmmlab import from_config
        from mmdiffusiontrack.runtime.configs import load_config

        _check_engine(detector, engine, "torch")
        config, weights = DETECTORS[str(detector)] if is_shipped else (path, None)
        return from_config(load_config(config, cfg_options), checkpoint or weights, device, size)

    _refuse(str(detector), checkpoint=checkpoint, cfg_options=cfg_options)
    _check_engine(detector, engine, "onnxruntime" if is_export(path) or path.suffix.lower() == ".onnx" else "torch")
    if is_export(path):
        return _from_export(path, device, size)
    if path.suffix.lower() == ".onnx":
        from mmdiffusiontrack.detectors.yolo import YoloDetector

        return YoloDetector(path, device, size)
    if path.suffix.lower() == ".pt" and path.is_file():
        return UltralyticsDetector(str(path), device, size)
    is_hub_name = not path.exists() and re.fullmatch(r"\w[\w.-]*/[\w.-]+(?<!\.pt)(?<!\.pth)", str(detector))
    if (path / "config.json").is_file() or is_hub_name:
        return TransformersDetector.named(str(detector), device, size)
    raise InputError(
        f"The detector {detector} {'is of no known kind' if path.exists() else 'does not exist'}. Give one of "
        f"{', '.join(DETECTORS)}, an mmdet config (.py) with its checkpoint, a YOLO (.onnx or .pt), "
        "or a Hugging Face name or folder."
    )


def _from_object(detector: Any) -> Detector:
    if isinstance(detector, Detector):
        return detector
    if hasattr(detector, "image_processor"):  # a pipeline of transformers
        return TransformersDetector(detector.model, detector.image_processor)
    if hasattr(detector, "test_step") and hasattr(detector, "cfg"):
        from mmdiffusiontrack.detectors.openmmlab import from_initialised

        return from_initialised(detector)
    if not callable(detector):
        raise InputError(
            f"The detector must be a name, a path or a function of a frame, not {type(detector).__name__}."
        )
    return FunctionDetector(detector)


def _from_export(folder: Path, device: str | None, size: int | None, **changes: Any) -> Detector:
    from mmdiffusiontrack.detectors.diffusion import DiffusionDetector

    graphs, facts = read_export(folder, "DiffusionTrack")
    encoder, denoiser = OnnxNetwork(graphs["encoder"], device), OnnxNetwork(graphs["denoiser"], device, threads=1)
    preset = facts["tracker"] | ({"weights": graphs["trackflow"]} if "trackflow" in graphs else {})
    detector = DiffusionDetector(encoder, denoiser, facts["size"], as_names(facts["classes"]), preset | changes)
    return detector.resized(size)


def _refuse(detector: str, **options: Any) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"{detector} takes no {given[0]}.")


def _check_engine(detector: object, engine: str | None, own: str) -> None:
    if engine not in (None, own):
        raise InputError(f"{detector} runs on {own} here, not on {engine}. `mmdiffusiontrack export` writes ONNX.")
