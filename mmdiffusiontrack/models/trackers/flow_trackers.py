"""Trackers on TrackFlow, for the `tracker` entry of any mmdet tracking config."""

from typing import Any

from mmdet.models.trackers import ByteTracker, OCSORTTracker, SORTTracker
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmdiffusiontrack.assembly import assemble
from mmdiffusiontrack.io.samples import cues_of, to_instances, track_sample
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.trackers.wrappers import FlowByte, FlowOCSORT, FlowSORT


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
    """Our own tracker. It takes the options of `create_tracker`; `fps`, if given, replaces the samples' own."""

    first_id = 1

    def __init__(self, fps: float | None = None, **options: Any) -> None:
        self.fps, self.pipeline = fps, assemble(None, DEFAULT_FPS, **options)

    def reset(self) -> None:
        self.pipeline.reset()

    def track(self, data_sample: DetDataSample, **kwargs: Any) -> InstanceData:
        """Track the sample's `pred_instances`. Its metainfo may hold `time`, `fps` and `camera_motion`."""
        found = data_sample.pred_instances
        cues = cues_of(found, self.pipeline.linker.cues)
        return to_instances(
            track_sample(self.pipeline, data_sample, self.fps, detections=found, cues=cues), found.bboxes.device
        )
