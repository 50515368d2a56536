"""Detectors from OpenMMLab's configs: any of mmdet's, a tracking model, or a `TrackingChain`."""

from collections.abc import Sequence
from typing import Any

from mmdiffusiontrack.runtime import configs  # first, as it puts mmcv's stand-in before mmdet

# isort: split
import numpy as np
import torch
from mmdet.models.mot import BaseMOTModel
from mmengine import DefaultScope
from mmengine.config import Config
from mmengine.dataset import Compose

from mmdiffusiontrack.classes import as_names
from mmdiffusiontrack.detectors.detector import Detector
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import Checkpoints
from mmdiffusiontrack.io.foreign import as_detections
from mmdiffusiontrack.io.samples import FrameCounter
from mmdiffusiontrack.runtime.fast_copies import inference_copy
from mmdiffusiontrack.structures import ClassNames, Detections, Frame
from mmdiffusiontrack.trackers.sample_linker import build_tracker

Steps = list[dict[str, Any]]
CHAIN = "mmdiffusiontrack.TrackingChain"


class MMDetDetector(Detector):
    """A `network` of mmdet's, with the `steps` of its test pipeline."""

    def __init__(self, network: Any, steps: Steps, names: ClassNames) -> None:
        super().__init__(names)
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.network, self.pipeline = network, Compose(_without_files(steps))

    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        result = self._run(self.pipeline({"img": frame.image, "img_id": 0, "img_path": None}))
        return self.filtered(as_detections(result, None, self.names))

    @torch.no_grad()
    def _run(self, packed: dict[str, Any]) -> Any:
        with DefaultScope.overwrite_default_scope("mmdet"):
            return self.network.test_step({key: [value] for key, value in packed.items()})[0]


class TrackingModel(MMDetDetector):
    """A model that has a tracker of its own. Until `link` is called, it serves only for its boxes."""

    def __init__(self, network: Any, steps: Steps, names: ClassNames, tracker: dict[str, Any]) -> None:
        super().__init__(network, steps, names)
        self.tracker_config, self.preset = tracker, {"tracker": self}
        if hasattr(network, "detector"):
            network.tracker = _Unlinked()

    def link(self, settings: dict[str, Any]) -> None:
        """Use its own tracker, with these changes."""
        self.network.tracker = build_tracker(self.tracker_config | settings)

    def reset(self) -> None:
        self._counter = FrameCounter()

    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        counter = self._counter.after(frame.clock)
        packed = self.pipeline(
            {"img": [frame.image], "img_id": [0], "img_path": [None], "frame_id": [counter.frame_id]}
        )
        sample = packed["data_samples"][0]
        sample.set_metainfo(counter._asdict() | {"camera_motion": frame.camera_motion})
        sample.set_field(frame.image, "image", field_type="metainfo")
        instances, self._counter = self._run(packed)[0].pred_track_instances, counter
        found = as_detections(instances, None, self.names)
        if "instances_id" in instances:
            found.ids = instances.instances_id.cpu().numpy() + 1 - getattr(self.network.tracker, "first_id", 0)
        return found


class _Unlinked:
    """Takes a tracker's place, and passes on all detections."""

    def reset(self) -> None: ...

    def track(self, data_sample: Any, **_: Any) -> Any:
        return data_sample.pred_instances


def from_config(config: Config, checkpoint: Checkpoints, device: str | None, size: int | None = None) -> Detector:
    if config.get("model", {}).get("type") == CHAIN:
        chain = {name: value for name, value in config.model.items() if name != "type"}
        chain["detector"] = chain["detector"] | ({"checkpoint": checkpoint} if checkpoint else {})
        return from_chain(**chain, device=device, size=size)
    steps = configs.test_pipeline(config)
    network = configs.build_model(config, checkpoint, device)
    return _from_network(network, config.model, steps, configs.class_names(config, network), size)


def from_chain(
    detector: dict[str, Any],
    classes: Sequence[str],
    tracker: dict[str, Any],
    distance: dict[str, Any] | None = None,
    keep: Sequence[str] | None = None,
    device: str | None = None,
    size: int | None = None,
    **settings: Any,
) -> Detector:
    """The detector of a `TrackingChain`, with the rest of the chain as its preset."""
    network = configs.build_model(Config({"model": detector["model"]}), detector.get("checkpoint"), device)
    built = _from_network(network, detector["model"], detector["pipeline"], classes, size)
    if "min_score" in settings:
        settings["detection_score"] = settings.pop("min_score")
    built.preset |= settings | {"tracker": tracker, "classes": keep}
    if distance is not None:
        camera = {name: distance.get(name) for name in ("intrinsics", "field_of_view")}
        built.preset |= camera | {"distances": distance.get("exported") or (distance if "model" in distance else True)}
    return built


def from_initialised(network: Any) -> Detector:
    """The result of mmdet's `init_detector`."""
    return MMDetDetector(network, configs.test_pipeline(network.cfg), as_names(network.dataset_meta["classes"]))


def _from_network(
    network: Any, model: dict[str, Any], steps: Steps, classes: Sequence[str] | None, size: int | None
) -> Detector:
    names, canvas = as_names(classes), configs.canvas_size(steps)
    if getattr(network, "is_one_pass", False) and canvas:
        return network.as_detector(canvas, names).resized(size)
    if size:
        raise InputError("The input size of this model is set by its config's test pipeline.")
    if isinstance(network, BaseMOTModel):
        return TrackingModel(network, steps, names, model["tracker"])
    return MMDetDetector(inference_copy(network, torch.float32, pack=False), steps, names)


def _without_files(steps: Steps) -> Steps:
    """A test pipeline that takes its image from memory, and reads no labels."""
    kept: Steps = []
    for step in steps:
        if step["type"].endswith("LoadImageFromFile"):
            kept.append({"type": "mmdet.LoadImageFromNDArray"})
        elif not step["type"].endswith("Annotations"):
            kept.append(dict(step, transforms=_without_files(step["transforms"])) if "transforms" in step else step)
    return kept
