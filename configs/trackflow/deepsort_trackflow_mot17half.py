# mmdet's DeepSORT, with TrackFlow as its cost. Only the `tracker` entry changes.
_base_ = ["mmdet::deepsort/deepsort_faster-rcnn_r50_fpn_8xb2-4e_mot17halftrain_test-mot17halfval.py"]

custom_imports = dict(imports=["mmdiffusiontrack.registry"])
model = dict(tracker=dict(type="mmdiffusiontrack.TrackFlowSORTTracker", weights="trackflow", max_lost_seconds=1.5))
