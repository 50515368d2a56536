# DiffusionTrack's boxes, then DistSynth, then a TrackFlow tracker. All bring their weights.
_base_ = ["../diffusiontrack/diffusiontrack_r50_cpu_pedestrians.py"]

model = dict(
    _delete_=True,
    type="mmdiffusiontrack.TrackingChain",
    classes=["pedestrian"],
    detector=dict(model=_base_.model, pipeline=_base_.test_dataloader.dataset.pipeline, checkpoint="diffusiontrack"),
    distance=dict(field_of_view=None, intrinsics=None),
    tracker=dict(type="mmdiffusiontrack.TrackFlowTracker", weights="trackflow"),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="mmdiffusiontrack.LoadClip", transforms=[]),
            dict(type="mmdiffusiontrack.PackClip", with_instances=True),
        ]
    )
)
