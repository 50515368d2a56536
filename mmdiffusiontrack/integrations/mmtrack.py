"""TrackFlow in MMTracking 1.x. Add this module to a config's `custom_imports`, and name the trackers in full."""

from mmdiffusiontrack.registry import MODELS

# isort: split
from mmtrack.models.trackers import ByteTracker, SORTTracker

from mmdiffusiontrack.trackers.wrappers import FlowByte, FlowSORT

# `models` needs mmdet 3.3, which cannot share an environment with mmtrack.
MODELS._locations.clear()


@MODELS.register_module()
class TrackFlowByteTracker(FlowByte, ByteTracker):
    """mmtrack's ByteTracker on TrackFlow. See `FlowWrapper` for the options."""

    detections_field = "pred_det_instances"


@MODELS.register_module()
class TrackFlowSORTTracker(FlowSORT, SORTTracker):
    """mmtrack's SORTTracker on TrackFlow. See `FlowWrapper` for the options."""

    detections_field = "pred_det_instances"
    positional = ("model", "img", "feats", "data_sample", "data_preprocessor", "rescale")  # type: ignore[assignment]
