"""OpenMMLab's trackers and tracking models behind the `Tracker` interface."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmdiffusiontrack.registry import MODELS

# isort: split
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine import DefaultScope
from mmengine.dataset import Compose
from mmengine.structures import InstanceData

from mmdiffusiontrack.apis.runs import build_model, load_config
from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.association.tracker import Tracker
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.integrations.samples import CUE_FIELDS, to_tracks
from mmdiffusiontrack.integrations.wrappers import FlowWrapper
from mmdiffusiontrack.io.detections import as_labels, as_rows, per_detection
from mmdiffusiontrack.io.images import as_bgr


class _Adapter(Tracker):
    """OpenMMLab's trackers count frames, and start afresh at frame 0."""

    def reset(self) -> None:
        super().reset()
        self._frame_id = 0

    def _clock(self, time: float) -> dict[str, Any]:
        frames = 0 if self.time is None else self._frame_id + max(round((time - self.time) * self.fps), 1)
        return {"frame_id": frames, "time": time, "fps": self.fps}


def _numbered_from_one(tracks: Tracks, tracker: Any) -> Tracks:
    is_ours = type(tracker).__module__.startswith("mmdiffusiontrack") and not isinstance(tracker, FlowWrapper)
    return tracks if is_ours else replace(tracks, ids=tracks.ids + 1)


class DetectionAdapter(_Adapter):
    """One of mmdet's trackers, given its `config`."""

    def __init__(self, config: dict[str, Any], fps: float) -> None:
        try:
            self.tracker = MODELS.build(config)
        except TypeError as error:
            raise InputError(f"This tracker has no such setting: {error}") from error
        super().__init__(fps)

    def _track(
        self, time: float, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks:
        if camera_motion is not None:
            raise InputError("mmdet's trackers take no camera motion. The model trackflow does.")
        rows = as_rows(detections)
        fields = {
            "bboxes": rows[:, :4].astype(np.float32),
            "scores": rows[:, 4].astype(np.float32),
            "labels": as_labels(labels, len(rows)),
        }
        for name, values in cues.items():
            fields[CUE_FIELDS.get(name, name)] = per_detection(
                values, len(rows), name, 2 if name == "appearance" else 1
            ).copy()
        found = InstanceData(**{name: torch.from_numpy(values) for name, values in fields.items()})
        sample = DetDataSample(metainfo=self._clock(time), pred_instances=found)
        tracks = to_tracks(self.tracker.track(model=None, img=None, data_sample=sample))
        self._frame_id = sample.frame_id
        exact = rows[tracks.detection_indices]
        return _numbered_from_one(replace(tracks, bboxes=exact[:, :4], scores=exact[:, 4]), self.tracker)


class FrameAdapter(_Adapter):
    """A model that finds the objects itself: ours, or any of mmdet's tracking configs."""

    needs_frames = True

    def __init__(
        self,
        config_file: Path,
        checkpoint: str | Path | None,
        fps: float,
        classes: Sequence[str] | None = None,
        device: str | None = None,
        cfg_options: dict[str, Any] | None = None,
        **tracker_options: Any,
    ) -> None:
        options = {f"model.tracker.{name}": value for name, value in tracker_options.items()}
        config = load_config(config_file, options | (cfg_options or {}))
        if "tracker" not in config.get("model", {}):
            raise InputError(f"{config_file} is not the config of a tracking model: it has no model.tracker.")
        self.model = build_model(config, checkpoint, device)
        dataset = config.test_dataloader.dataset
        self.class_names = tuple(dataset.get("metainfo", {}).get("classes", ("pedestrian",)))
        if unknown := [name for name in classes or () if name not in self.class_names]:
            raise InputError(f"This model has no class {unknown[0]!r}, only {', '.join(self.class_names)}.")
        self._labels = [self.class_names.index(name) for name in classes or ()]
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.pipeline = Compose(_without_files(dataset.pipeline))
        super().__init__(fps)

    def _track(
        self, time: float, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks:
        if frame is None or detections is not None or cues:
            raise InputError("This model finds the objects itself. Call update(frame=image), with no detections.")
        image, clock = as_bgr(frame), self._clock(time)
        packed = self.pipeline({"img": [image], "img_id": [0], "instances": [[]], "frame_id": [clock["frame_id"]]})
        sample = packed["data_samples"][0]
        sample.set_metainfo(clock | {"camera_motion": camera_motion})
        sample.set_field(image, "image", field_type="metainfo")
        with torch.no_grad(), DefaultScope.overwrite_default_scope("mmdet"):
            (clip,) = self.model.test_step({"inputs": [packed["inputs"]], "data_samples": [packed["data_samples"]]})
        self._frame_id = clock["frame_id"]
        instances = clip[0].pred_track_instances
        if self._labels:
            instances = instances[torch.isin(instances.labels, instances.labels.new_tensor(self._labels))]
        tracks = replace(to_tracks(instances), detection_indices=np.full(len(instances), -1))
        return _numbered_from_one(tracks, self.model.tracker)


def _without_files(pipeline: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A test pipeline that takes its image from memory, and reads no labels."""
    steps = []
    for step in pipeline:
        if step["type"].endswith("LoadImageFromFile"):
            steps.append({"type": "mmdet.LoadImageFromNDArray"})
        elif not step["type"].endswith("Annotations"):
            steps.append(dict(step, transforms=_without_files(step["transforms"])) if "transforms" in step else step)
    return steps
