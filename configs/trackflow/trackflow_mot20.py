# TrackFlow for MOT20's crowds, from its training labels, under its public detections and simulated ones.
_base_ = ["../_base_/trackflow.py"]

mot20 = dict(type="mmdiffusiontrack.MOTLabels", data_root=_base_.data_root, labels="MOT20/train", half="first")
# A frame holds ten times as many boxes as MOT17's, so fewer frames are needed.
train_dataloader = dict(
    dataset=dict(
        sources=[dict(mot20, detections="public"), dict(mot20, weight=3)],
        frames_per_recording=3000,
        frames_per_batch=4,
        clips=dict(stretch=0, shake=0),
    )
)
val_dataloader = dict(dataset=dict(sources=[dict(mot20, half="second")], frames_per_recording=500, frames_per_batch=4))
