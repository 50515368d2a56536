# The shipped `trackflow-dancetrack`: DanceTrack's training labels, under simulated detectors.
_base_ = ["../_base_/trackflow.py"]

model = dict(settings=dict(max_lost_seconds=3.0))

dancetrack = dict(type="mmdiffusiontrack.MOTLabels", data_root=_base_.data_root, labels="DanceTrack/train")
train_dataloader = dict(
    dataset=dict(sources=[dancetrack], clips=dict(length=250, stretch=0, rescore=0.05, skip_frames=0.1, shake=0.05))
)
val_dataloader = dict(
    dataset=dict(sources=[dict(dancetrack, labels="DanceTrack/val", detections="detections/DanceTrack-val")])
)
