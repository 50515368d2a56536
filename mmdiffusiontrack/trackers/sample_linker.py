"""mmdet's trackers, which work on data samples, as linkers."""

from dataclasses import replace
from typing import Any

from mmdiffusiontrack.registry import MODELS

# isort: split
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine import DefaultScope
from mmengine.structures import InstanceData

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.samples import CUE_FIELDS, FrameCounter, to_tracks
from mmdiffusiontrack.structures import Detections, Frame, Tracks
from mmdiffusiontrack.trackers.boxes import pairwise_iou
from mmdiffusiontrack.trackers.linker import Linker


def build_tracker(config: dict[str, Any]) -> Any:
    try:
        with DefaultScope.overwrite_default_scope("mmdet"):
            return MODELS.build(config)
    except TypeError as error:
        raise InputError(f"This tracker has no such setting: {error}") from error


class SampleLinker(Linker):
    """One of mmdet's trackers, with or without TrackFlow, given its `config`."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.tracker = build_tracker(config)
        if (memory := getattr(self.tracker, "memory", None)) is not None:
            self.cues = memory.cue_names
        self.reset()

    def reset(self) -> None:
        self._counter = FrameCounter()

    def update(self, frame: Frame, found: Detections) -> Tracks:
        if frame.camera_motion is not None:
            raise InputError("mmdet's trackers take no camera motion. The model trackflow does.")
        rows = found.rows.astype(np.float32)
        fields = {"bboxes": rows[:, :4], "scores": rows[:, 4], "labels": found.labels}
        fields |= {CUE_FIELDS.get(name, name): values for name, values in found.cues.items() if name != "link"}
        fields |= {} if found.deviations is None else {"deviations": found.deviations}
        instances = InstanceData(**{name: torch.from_numpy(values.copy()) for name, values in fields.items()})
        counter = self._counter.after(frame.clock)
        metainfo = counter._asdict() | {"ori_shape": frame.size and frame.size[::-1]}
        result = self.tracker.track(
            model=None, img=None, data_sample=DetDataSample(metainfo=metainfo, pred_instances=instances)
        )
        self._counter, tracks = counter, to_tracks(result)
        if "detection_indices" not in result and len(tracks):
            tracks.detection_indices = pairwise_iou(tracks.bboxes, rows[:, :4]).argmax(1)
        exact = found.rows[tracks.detection_indices]
        boxes = tracks.bboxes if getattr(self.tracker, "correct_boxes", False) else exact[:, :4]
        return replace(tracks, ids=tracks.ids + 1, bboxes=boxes, scores=exact[:, 4])

    def explain_silence(self, top_score: float) -> str:
        option = "init_track_thr" if hasattr(self.tracker, "init_track_thr") else "obj_score_thr"
        return f"{super().explain_silence(top_score)} Here, lower the threshold with --set {option}=SCORE."
