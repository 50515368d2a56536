# The shipped model, trained on for your own sequence folders: on their first halves, and scored on the second.
_base_ = ["diffusiontrack_r50_cpu_people-vehicles.py"]

data_root = "data/own"
classes = None  # their names, in the order of their numbers in gt.txt. By default, pedestrians alone
class_names = None  # taken from the test set
shares_classes = True  # with the head and the datasets
validates_on_test_set = True

model = dict(pretrained="diffusiontrack-people-vehicles", track_head=dict(num_classes=1))

videos = dict(type="mmdiffusiontrack.MOTVideoDataset", data_root=data_root, _delete_=True)
train_pipeline = [
    dict(type="mmdiffusiontrack.LoadClip"),
    dict(type="mmdiffusiontrack.Letterbox", size=(1088, 612), divisor=1),
    dict(_base_.view, scale=(0.5, 1.5)),
    dict(type="mmdiffusiontrack.ClipColorJitter"),
    _base_.pack,
]
test_pipeline = _base_.test_dataloader.dataset.pipeline
train_dataloader = dict(num_workers=1, dataset=dict(videos, half="first", max_gap=8, pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(videos, half="second", test_mode=True, pipeline=test_pipeline))

train_cfg = dict(max_iters=1000, val_interval=250)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=30),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.03, by_epoch=False),
]
default_hooks = dict(checkpoint=dict(interval=250, save_best="mot/HOTA", rule="greater"), logger=dict(interval=50))
