# The shipped embedder, trained on with the tracks of your own sequence folders.
_base_ = ["embedder_cpu.py"]

data_root = "data/own"
load_from = "embedder"
videos = dict(type="mmdiffusiontrack.MOTVideoDataset", data_root=data_root, class_ids=list(range(100)))  # any class
train_dataloader = dict(dataset=dict(sources=[videos]))
train_cfg = dict(max_iters=1000)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
