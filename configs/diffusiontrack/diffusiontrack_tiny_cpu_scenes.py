# The demo's model: tiny, trained from scratch on generated scenes. `python demo/demo.py` writes them.
_base_ = ["../_base_/default_runtime.py", "../_base_/seeded_head.py"]

data_root = "work_dirs/demo/scenes/"
max_iters = 1500
channels = 32

model = dict(
    backbone=dict(
        type="mmdet.ResNet",
        depth=18,
        stem_channels=12,
        base_channels=12,
        out_indices=(1, 2, 3),
        norm_eval=False,
        zero_init_residual=False,
    ),
    neck=dict(in_channels=[24, 48, 96], out_channels=channels),
    seed_head=dict(channels=channels),
    track_head=dict(
        channels=channels,
        ffn_channels=64,
        roi_size=5,
        num_proposals=32,
        fusion=dict(dynamic_channels=8),
    ),
    tracker=dict(camera_motion="frames"),  # the scenes' camera moves
)

load = dict(type="mmdiffusiontrack.LoadClip")
pack = dict(type="mmdiffusiontrack.PackClip")
train_dataloader = dict(
    batch_size=2,
    num_workers=0,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        type="mmdiffusiontrack.MOTVideoDataset",
        data_root=data_root + "train",
        max_gap=2,
        visibility_thr=0.2,
        pipeline=[
            load,
            dict(type="mmdiffusiontrack.ClipAffine", size=(192, 160), scale=(0.85, 1.15), focus=1.0),
            dict(type="mmdiffusiontrack.ClipColorJitter"),
            pack,
        ],
    ),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="mmdiffusiontrack.WholeVideoSampler"),
    dataset=dict(
        type="mmdiffusiontrack.MOTVideoDataset",
        data_root=data_root + "test",
        test_mode=True,
        pipeline=[
            dict(load, transforms=[]),
            dict(type="mmdiffusiontrack.Letterbox", size=(320, 192), divisor=32),
            dict(pack, with_instances=True),
        ],
    ),
)
test_evaluator = dict(type="mmdiffusiontrack.TrackingMetric")
test_cfg = dict(type="TestLoop")

train_cfg = dict(type="IterBasedTrainLoop", max_iters=max_iters)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=30),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False, begin=30, end=max_iters),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=500, max_keep_ckpts=1), logger=dict(interval=100))
log_processor = dict(by_epoch=False)
