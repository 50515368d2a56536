# Phase 1, stills: MOT17's first halves and CrowdHuman.
_base_ = ["../_base_/paper.py"]

model = dict(pretrained="checkpoints/bytetrack_ablation.safetensors")
train_dataloader = dict(dataset=dict(dataset=dict(datasets=[dict(_base_.videos, max_gap=0), *_base_.crowdhuman])))
