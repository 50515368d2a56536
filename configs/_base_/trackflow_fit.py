# What `mmdiffusiontrack fit` runs: a short fine-tuning that does its own held-out scoring.
_base_ = ["trackflow_fine-tuning.py"]

val_dataloader = val_evaluator = val_cfg = None
log_level = "ERROR"
