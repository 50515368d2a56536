# Phase 1, stills: MOT20 and CrowdHuman.
_base_ = ["diffusiontrack_yolox-x_8xb2-30e_mot20_track.py"]

load_from = None
model = dict(pretrained="checkpoints/bytetrack_x_mot20.safetensors")
train_dataloader = dict(dataset=dict(dataset=dict(datasets=[dict(_base_.videos, max_gap=0), *_base_.crowdhuman])))
