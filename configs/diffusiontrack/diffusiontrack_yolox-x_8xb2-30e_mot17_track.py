# Phase 2, frame pairs: trains on all of MOT17's training set, and writes results for its test set.
_base_ = ["../_base_/paper.py"]

load_from = "work_dirs/diffusiontrack_yolox-x_8xb2-30e_mot17_det/epoch_30.pth"
videos = dict(_base_.videos, ann_file="annotations/train_cocoformat.json")
train_dataloader = dict(dataset=dict(dataset=dict(datasets=[videos])))
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(dataset=dict(ann_file="annotations/test_cocoformat.json", data_prefix=dict(img_path="test")))
test_evaluator = dict(out_dir="work_dirs/mot17_test")
