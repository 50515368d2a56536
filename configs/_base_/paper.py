# DiffusionTrack at the paper's size and schedule, on MOT17's halves. Each phase and benchmark changes a few lines.
_base_ = ["default_runtime.py", "mmdet::_base_/datasets/mot_challenge.py"]

size = (1440, 800)
max_epochs = 30
norm_cfg = dict(type="BN", momentum=0.03, eps=0.001)

model = dict(
    type="mmdiffusiontrack.DiffusionTrack",
    data_preprocessor=dict(type="mmdiffusiontrack.ClipDataPreprocessor"),
    backbone=dict(type="mmdet.CSPDarknet", deepen_factor=1.33, widen_factor=1.25, norm_cfg=norm_cfg),
    neck=dict(
        type="mmdet.YOLOXPAFPN", in_channels=[320, 640, 1280], out_channels=320, num_csp_blocks=4, norm_cfg=norm_cfg
    ),
    # All of YOLOX. The neck's `out_convs` are the head's own projections, and learn.
    frozen=["backbone", "neck.reduce_layers", "neck.top_down_blocks", "neck.downsamples", "neck.bottom_up_blocks"],
    track_head=dict(
        type="mmdiffusiontrack.DiffusionTrackHead",
        num_classes=1,
        channels=320,
        num_stages=6,
        num_proposals=500,
        fusion=dict(type="mmdiffusiontrack.SpatialTemporalFusion", dynamic_channels=128),
        noise=dict(type="mmdiffusiontrack.CanvasNoise"),
        proposer=dict(type="mmdiffusiontrack.PaddedProposer", padding="gaussian", prior_share=0.75),
        matcher=dict(type="mmdiffusiontrack.DynamicKMatcher"),  # the paper's text has HungarianMatcher
        loss_cls=dict(type="mmdiffusiontrack.FusedFocalLoss", loss_weight=2.0),
        loss_giou=dict(type="mmdiffusiontrack.GIoU3DLoss", loss_weight=2.0),
        l1_weight=5.0,
    ),
    tracker=dict(type="mmdiffusiontrack.DiffusionTracker", num_proposals=800, num_steps=1, perturbation="logarithmic"),
)

load = dict(type="mmdiffusiontrack.LoadClip")
pack = dict(type="mmdiffusiontrack.PackClip")
mixing = [
    dict(type="mmdiffusiontrack.ClipMosaic", size=size),
    dict(type="mmdiffusiontrack.ClipAffine", size=size, scale=(0.3, 2), degrees=10, shear=2, shake=0.005),
    dict(type="mmdiffusiontrack.ClipMixUp"),
]
train_pipeline = [
    *mixing,
    dict(type="mmdiffusiontrack.ClipColorJitter"),
    dict(type="mmdiffusiontrack.Letterbox", size=size),
    pack,
]
test_pipeline = [
    dict(load, transforms=[]),
    dict(type="mmdiffusiontrack.Letterbox", size=size),
    dict(pack, with_instances=True),
]

# mmdet's `data_root` and its COCO-video files. For plain MOTChallenge folders, see docs/train.md.
videos = dict(
    type="mmdiffusiontrack.MOTVideoDataset",
    data_root=_base_.data_root,
    ann_file=_base_.train_dataloader.dataset.ann_file,
    data_prefix=dict(img_path="train"),
    max_gap=5,
    pipeline=[load],
)
crowdhuman = [
    dict(
        videos,
        data_root="data/crowdhuman/",
        ann_file=f"annotations/crowdhuman_{split}.json",
        data_prefix=dict(img_path=f"{split}/Images"),
        max_gap=0,
    )
    for split in ("train", "val")
]
train_dataloader = dict(
    persistent_workers=False,  # so that the workers notice when mixing stops
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        _delete_=True,
        type="mmdet.MultiImageMixDataset",
        dataset=dict(type="mmdet.ConcatDataset", datasets=[videos]),
        pipeline=train_pipeline,
    ),
)
val_dataloader = dict(
    sampler=dict(type="mmdiffusiontrack.WholeVideoSampler"),
    dataset=dict(type="mmdiffusiontrack.MOTVideoDataset", pipeline=test_pipeline),
)
test_dataloader = val_dataloader
val_evaluator = dict(_delete_=True, type="mmdiffusiontrack.TrackingMetric")
test_evaluator = val_evaluator
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=max_epochs, val_interval=10)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-4, weight_decay=1e-4), clip_grad=dict(max_norm=35)
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.25, end=5, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.1, begin=5, end=max_epochs, convert_to_iter_based=True),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
custom_hooks = [
    dict(type="mmdiffusiontrack.StopMixingHook", epoch=20, skipped=[step["type"] for step in mixing]),
    dict(type="EMAHook", ema_type="mmdet.ExpMomentumEMA", momentum=0.0002, update_buffers=True, priority=49),
]
