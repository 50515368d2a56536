"""Trackers on TrackFlow, for the `tracker` entry of any mmdet tracking config."""

from dataclasses import replace
from typing import Any

import torch
from mmdet.models.trackers import ByteTracker, OCSORTTracker, SORTTracker
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmdiffusiontrack.association.flow_tracker import FlowTracker
from mmdiffusiontrack.integrations.samples import clock_of, cues_of, image_of, image_size_of, to_instances
from mmdiffusiontrack.integrations.wrappers import FlowByte, FlowOCSORT, FlowSORT
from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class TrackFlowSORTTracker(FlowSORT, SORTTracker):
    """mmdet's SORT or DeepSORT on TrackFlow. See `FlowWrapper` for the options."""


@MODELS.register_module()
class TrackFlowByteTracker(FlowByte, ByteTracker):
    """mmdet's ByteTrack on TrackFlow. See `FlowWrapper` for the options."""


@MODELS.register_module()
class TrackFlowOCSORTTracker(FlowOCSORT, OCSORTTracker):
    """mmdet's OC-SORT on TrackFlow. See `FlowWrapper` for the options."""


@MODELS.register_module()
class TrackFlowTracker:
    """Our own tracker. It takes `FlowTracker`'s options; `fps`, if given, replaces the samples' own."""

    def __init__(self, fps: float | None = None, **options: Any) -> None:
        self.fps, self.tracker = fps, FlowTracker(**options)

    def reset(self) -> None:
        self.tracker.reset()

    def track(self, data_sample: DetDataSample, **kwargs: Any) -> InstanceData:
        """Track the sample's `pred_instances`. Its metainfo may hold `time`, `fps` and `camera_motion`."""
        tracker, found = self.tracker, data_sample.pred_instances
        time, tracker.fps = clock_of(data_sample, self.fps)
        tracker.image_size = image_size_of(data_sample)
        if data_sample.frame_id == 0:
            tracker.reset()
        tracks = tracker.update(
            torch.cat([found.bboxes, found.scores[:, None]], 1),
            found.labels,
            frame=image_of(data_sample) if tracker.needs_frames else None,
            time=time,
            cues=cues_of(found, tracker.memory.cues),
            camera_motion=data_sample.get("camera_motion"),
        )
        if "deviations" in found:
            tracks = replace(tracks, deviations=found.deviations.cpu().numpy()[tracks.detection_indices])
        return to_instances(tracks, found.bboxes.device)
