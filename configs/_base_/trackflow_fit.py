# What `mmdiffusiontrack fit` runs: a short fine-tuning that does its own held-out scoring.
_base_ = ["trackflow.py"]

train_dataloader = dict(dataset=dict(clips=dict(stretch=0, rescore=0.05, skip_frames=0.1, shake=0.05)))
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))
val_dataloader = val_evaluator = val_cfg = None
log_level = "ERROR"
