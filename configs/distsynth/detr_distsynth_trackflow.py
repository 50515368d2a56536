# The paper's whole pipeline from one config: a detector, DistSynth, and a TrackFlow tracker.
_base_ = ["../trackflow/detr_trackflow.py"]

model = dict(
    keep=["person", "car", "truck"],
    # Metres need the camera. For a DistSynth of your own, add its `model`, `size` and `checkpoint`.
    distance=dict(field_of_view=None, intrinsics=None),
)
