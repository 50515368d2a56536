# Phase 2, frame pairs: trains on MOT17's first halves and tests on the second.
_base_ = ["../_base_/paper.py"]

load_from = "work_dirs/diffusiontrack_yolox-x_8xb2-30e_mot17half_det/epoch_30.pth"
