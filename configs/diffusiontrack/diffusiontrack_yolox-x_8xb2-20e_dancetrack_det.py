# Phase 1, stills: DanceTrack alone.
_base_ = ["diffusiontrack_yolox-x_8xb2-20e_dancetrack_track.py"]

load_from = None
model = dict(pretrained="checkpoints/bytetrack_x_mot17.safetensors")
train_dataloader = dict(dataset=dict(dataset=dict(datasets=[dict(_base_.videos, max_gap=0)])))
