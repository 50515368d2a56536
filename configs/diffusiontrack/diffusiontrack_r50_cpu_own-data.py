# The CPU model on your own sequence folders: trains on their first halves, and tests on the second.
_base_ = ["diffusiontrack_r50_cpu_pedestrians.py"]

data_root = "data/own"
videos = dict(type="mmdiffusiontrack.MOTVideoDataset", data_root=data_root)
train_pipeline = _base_.train_sets[0].pipeline
train_dataloader = dict(dataset=dict(videos, _delete_=True, half="first", max_gap=3, pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(videos, sequences=None))
