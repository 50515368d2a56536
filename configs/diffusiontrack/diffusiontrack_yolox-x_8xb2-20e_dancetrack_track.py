# Phase 2, frame pairs: trains on DanceTrack's training set and tests on its validation set.
_base_ = ["../_base_/paper_large.py"]

data_root = "data/DanceTrack/"
load_from = "work_dirs/diffusiontrack_yolox-x_8xb2-20e_dancetrack_det/epoch_20.pth"
model = dict(tracker=dict(num_proposals=500))
videos = dict(_base_.videos, data_root=data_root, ann_file="")
train_dataloader = dict(dataset=dict(dataset=dict(datasets=[videos])))
val_dataloader = dict(dataset=dict(data_root=data_root, ann_file="", data_prefix=dict(img_path="val")))
test_dataloader = val_dataloader

train_cfg = dict(max_epochs=20)
_base_.param_scheduler[1].end = 20
_base_.custom_hooks[0].epoch = 15
