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
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.structures import InstanceData

from mmdiffusiontrack.apis.composing import class_names, test_pipeline
from mmdiffusiontrack.association.classes import labels_of
from mmdiffusiontrack.association.clock import Clock
from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.association.tracker import Tracker, only_frame
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.integrations.samples import CUE_FIELDS, to_tracks
from mmdiffusiontrack.integrations.wrappers import FlowWrapper
from mmdiffusiontrack.io.detections import as_labels, as_rows, per_detection
from mmdiffusiontrack.models.mot.frame_model import FrameModel


class _Adapter(Tracker):
    """OpenMMLab's trackers count frames, and start afresh at frame 0."""

    def reset(self) -> None:
        super().reset()
        self._last: dict[str, Any] = {}

    def _metainfo(self, clock: Clock) -> dict[str, Any]:
        """Frames are counted at the rate that they really come at."""
        frames = self._last["frame_id"] + max(round(clock.elapsed / clock.period), 1) if self._last else 0
        return {
            "frame_id": frames,
            "time": self._last["time"] + clock.elapsed if self._last else 0.0,
            "fps": 1 / clock.period,
        }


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
        self, clock: Clock, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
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
        metainfo, size = self._metainfo(clock), self._image_size(frame)
        sample = DetDataSample(metainfo=metainfo | {"ori_shape": size and size[::-1]}, pred_instances=found)
        tracks = to_tracks(self.tracker.track(model=None, img=None, data_sample=sample))
        self._last = metainfo
        exact = rows[tracks.detection_indices]
        boxes = tracks.bboxes if getattr(self.tracker, "correct_boxes", False) else exact[:, :4]
        return _numbered_from_one(replace(tracks, bboxes=boxes, scores=exact[:, 4]), self.tracker)

    def explain_silence(self, top_score: float) -> str:
        option = "init_track_thr" if hasattr(self.tracker, "init_track_thr") else "obj_score_thr"
        return f"{super().explain_silence(top_score)} Here, lower the threshold with --set {option}=SCORE."


class FrameAdapter(_Adapter):
    """A model that finds the objects itself, given the config of a tracking model."""

    needs_frames = True

    def __init__(
        self,
        config: Config,
        checkpoint: str | Path | None,
        fps: float,
        classes: Sequence[str] | None,
        device: str | None,
    ) -> None:
        self.class_names = class_names(config)
        self._labels = labels_of(classes or (), self.class_names)
        self.model = FrameModel(config.model, test_pipeline(config), checkpoint).to(device or get_device())
        super().__init__(fps)

    def _track(
        self, clock: Clock, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks:
        metainfo = self._metainfo(clock)
        instances = self.model(only_frame(frame, detections, cues), metainfo | {"camera_motion": camera_motion})
        self._last = metainfo
        if self._labels:
            instances = instances[torch.isin(instances.labels, instances.labels.new_tensor(self._labels))]
        tracks = replace(to_tracks(instances), detection_indices=np.full(len(instances), -1))
        return _numbered_from_one(tracks, self.model.network.tracker)
