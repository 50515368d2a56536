# The shipped `trackflow-dancetrack`: the general weights, fine-tuned on DanceTrack's training set.
_base_ = ["../_base_/trackflow_fine-tuning.py"]

dancetrack = dict(type="mmdiffusiontrack.MOTLabels", data_root=_base_.data_root, labels="DanceTrack/train")
# The YOLOX detector was trained on these frames and is too clean there, so simulated detectors join it.
sources = [dict(dancetrack, detections="detections/DanceTrack-train"), dict(dancetrack)]
train_dataloader = dict(dataset=dict(sources=sources, batches=800, clips=dict(length=300)))
val_dataloader = dict(
    dataset=dict(sources=[dict(dancetrack, labels="DanceTrack/val", detections="detections/DanceTrack-val")])
)
