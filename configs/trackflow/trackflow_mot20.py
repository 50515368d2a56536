# TrackFlow for MOT20's crowds, from its training labels, under its public detections and simulated ones.
_base_ = ["../_base_/trackflow.py"]

mot20 = dict(type="mmdiffusiontrack.MOTLabels", data_root=_base_.data_root, labels="MOT20/train", half="first")
train_dataloader = dict(
    dataset=dict(sources=[dict(mot20, detections="public"), dict(mot20, weight=3)], clips=dict(stretch=0, shake=0))
)
val_dataloader = dict(dataset=dict(sources=[dict(mot20, half="second")]))
