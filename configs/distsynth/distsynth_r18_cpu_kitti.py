# Step 2 of release 0.1.0's model: the pixels correct the geometry, on the training sequences that have frames.
_base_ = ["geometry_cpu_kitti.py"]

clip = dict(num_frames=6, stride_seconds=0.2)
model = dict(
    **clip,
    data_preprocessor=dict(type="mmdiffusiontrack.ClipDataPreprocessor"),
    backbone=dict(
        type="mmdiffusiontrack.HubBackbone",
        backbone=dict(type="mmdet.ResNet", depth=18, out_indices=(1, 2, 3)),
        repository="timm/resnet18.a1_in1k",
    ),
    neck=dict(
        type="mmdiffusiontrack.DistSynthNeck",
        in_channels=[128, 256, 512],
        memory_channels=24,
        channels=24,
        level_channels=8,
    ),
    head=dict(type="mmdiffusiontrack.CorrectionHead", stride=8, channels=8, hidden=32, dropout=0.2, limit=0.01),
    pretrained="work_dirs/geometry_cpu_kitti/iter_1500.pth",
    frozen=["geometry"],
    cache_features=True,
)

with_images = dict(
    **clip,
    with_images=True,
    pipeline=[
        dict(type="mmdiffusiontrack.LoadClip"),
        dict(type="mmdiffusiontrack.Letterbox", size=_base_.size, divisor=32),
        dict(type="mmdiffusiontrack.PackClip"),
    ],
)
train_dataloader = dict(
    batch_size=2, dataset=dict(with_images, sequences=["0000", "0012", "0015", "0017"], key_frame_stride=2)
)
test_dataloader = dict(dataset=with_images)

train_cfg = dict(max_iters=400)
optim_wrapper = dict(optimizer=dict(lr=1e-3, weight_decay=0.1))
default_hooks = dict(logger=dict(interval=100))
log_processor = dict(window_size=100)
