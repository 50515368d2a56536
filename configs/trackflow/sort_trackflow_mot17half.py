# mmdet's SORT, with TrackFlow as its cost. Only the `tracker` entry changes.
_base_ = ["mmdet::sort/sort_faster-rcnn_r50_fpn_8xb2-4e_mot17halftrain_test-mot17halfval.py"]

custom_imports = dict(imports=["mmdiffusiontrack.registry"])
model = dict(tracker=dict(type="mmdiffusiontrack.TrackFlowSORTTracker", weights="trackflow", max_lost_seconds=1.5))
