# The shipped `trackflow-mot17`: the general weights, fine-tuned on the first halves of MOT17's training set.
_base_ = ["../_base_/trackflow_fine-tuning.py"]

mot17 = dict(
    type="mmdiffusiontrack.MOTLabels",
    data_root=_base_.data_root,
    labels="MOT17/train",
    half="first",
    camera_motion="camera_motion/MOT17-train",
)
# The YOLOX detector was trained on these frames and is too clean there, so simulated detectors join it.
sources = [dict(mot17, detections="detections/MOT17-train"), dict(mot17)]
train_dataloader = dict(dataset=dict(sources=sources, clips=dict(skip_frames=0.25, shake=0.2)))
val_dataloader = dict(dataset=dict(sources=[dict(sources[0], half="second")]))
