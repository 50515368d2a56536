# The pedestrian model, whose weights are named `diffusiontrack`: a small head on DETR's frozen ResNet-50.
_base_ = ["../_base_/default_runtime.py", "../_base_/seeded_head.py"]

data_root = "data/"
max_iters = 9000
train_size = (448, 384)
test_size = (768, 448)

model = dict(
    backbone=dict(
        type="mmdiffusiontrack.Int8HubBackbone",
        backbone=dict(type="mmdet.ResNet", depth=50, out_indices=(1, 2, 3)),
        repository="facebook/detr-resnet-50",
        prefix="model.backbone.conv_encoder.model.",
    ),
    neck=dict(in_channels=[512, 1024, 2048]),
    tracker=dict(detection_score=0.3),
)

pack = dict(type="mmdiffusiontrack.PackClip")
mot17 = dict(
    type="mmdiffusiontrack.MOTVideoDataset",
    data_root=data_root + "MOT17/train",
    sequences=["MOT17-09-FRCNN", "MOT17-11-FRCNN"],
)
# Each source is first scaled so that a zoom of 1 shows its people at about their size in a test frame.
train_sets = [
    dict(
        source,
        pipeline=[
            dict(type="mmdiffusiontrack.LoadClip"),
            dict(type="mmdiffusiontrack.Letterbox", size=size, divisor=1),
            dict(type="mmdiffusiontrack.ClipAffine", size=train_size, scale=scale, degrees=2, shake=0.01, focus=0.7),
            dict(type="mmdiffusiontrack.ClipColorJitter"),
            pack,
        ],
    )
    for source, size, scale in [
        (dict(mot17, half="first", visibility_thr=0.1), (960, 540), (0.4, 1.2)),
        (
            dict(
                type="mmdiffusiontrack.MOTVideoDataset",
                data_root=data_root + "MOT15/train",
                sequences=["PETS09-S2L1"],
                max_gap=1,
                key_frame_stride=4,
            ),
            (768, 576),
            (0.6, 2.0),
        ),
        (
            dict(
                type="mmdiffusiontrack.KittiDistanceDataset",
                data_root=data_root + "KITTI/training",
                sequences=["0000", "0012", "0015", "0017"],
                metainfo=dict(classes=("pedestrian",)),
                num_frames=2,
                stride_seconds=0.1,
                key_frame_stride=4,
            ),
            (1242, 376),
            (0.6, 1.6),
        ),
        (
            dict(
                type="mmdiffusiontrack.MOTVideoDataset",
                data_root=data_root + "people",
                ann_file="annotations.json",
                data_prefix=dict(img_path="images"),
                metainfo=dict(classes=("person",)),
                max_gap=0,
            ),
            (512, 448),
            (0.45, 1.2),
        ),
    ]
]
train_dataloader = dict(
    batch_size=1,
    num_workers=1,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(type="mmdet.ConcatDataset", datasets=train_sets, ignore_keys=["classes"]),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="mmdiffusiontrack.WholeVideoSampler"),
    dataset=dict(
        mot17,
        half="second",
        test_mode=True,
        pipeline=[
            dict(type="mmdiffusiontrack.LoadClip", transforms=[]),
            dict(type="mmdiffusiontrack.Letterbox", size=test_size, divisor=32),
            dict(pack, with_instances=True),
        ],
    ),
)
test_evaluator = dict(type="mmdiffusiontrack.TrackingMetric")
test_cfg = dict(type="TestLoop")

train_cfg = dict(
    type="mmdiffusiontrack.ReplayTrainLoop",
    max_iters=max_iters,
    batch_size=4,
    steps_per_load=1,
    capacity=400,
    dropout=0.1,
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=200),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.03, by_epoch=False),
]
custom_hooks = [dict(type="EMAHook", ema_type="mmdet.ExpMomentumEMA", momentum=0.002, gamma=500, priority=49)]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1000), logger=dict(interval=100))
log_processor = dict(by_epoch=False, window_size=100)
