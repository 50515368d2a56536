# Phase 2, frame pairs: trains on MOT20's training set, and writes results for its test set.
_base_ = ["../_base_/paper_large.py"]

data_root = "data/MOT20/"
load_from = "work_dirs/diffusiontrack_yolox-x_8xb2-30e_mot20_det/epoch_30.pth"
model = dict(tracker=dict(num_proposals=1000))
videos = dict(_base_.videos, data_root=data_root, ann_file="")
train_dataloader = dict(dataset=dict(dataset=dict(datasets=[videos])))
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(dataset=dict(data_root=data_root, ann_file="", data_prefix=dict(img_path="test")))
test_evaluator = dict(out_dir="work_dirs/mot20_test")
