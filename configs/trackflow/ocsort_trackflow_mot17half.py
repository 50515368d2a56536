# mmdet's OC-SORT, with TrackFlow as its cost. Only the `tracker` entry changes.
_base_ = ["mmdet::ocsort/ocsort_yolox_x_8xb4-amp-80e_crowdhuman-mot17halftrain_test-mot17halfval.py"]

custom_imports = dict(imports=["mmdiffusiontrack.registry"])
model = dict(tracker=dict(type="mmdiffusiontrack.TrackFlowOCSORTTracker", weights="trackflow", max_lost_seconds=1.5))
