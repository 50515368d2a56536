# Step 1 of release 0.1.0's model: distance from the box alone, on all 12 training sequences. It needs no images.
_base_ = ["../_base_/default_runtime.py"]

data_root = "data/KITTI/training"
max_iters = 1500
size = (832, 256)
heights = dict(car=1.6, pedestrian=1.75, van=2.2, truck=3.4, cyclist=1.75)  # metres

model = dict(
    type="mmdiffusiontrack.DistSynth",
    classes=list(heights),
    geometry=dict(type="mmdiffusiontrack.BoxGeometry", heights=list(heights.values())),
)

kitti = dict(
    type="mmdiffusiontrack.KittiDistanceDataset",
    data_root=data_root,
    with_images=False,
    num_frames=1,
    pipeline=[dict(type="mmdiffusiontrack.LoadClip"), dict(type="mmdiffusiontrack.PackClip")],
)
train_dataloader = dict(
    batch_size=32,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        kitti,
        sequences=["0000", "0001", "0003", "0004", "0005", "0009", "0011", "0012", "0015", "0017", "0019", "0020"],
        metainfo=dict(classes=list(heights)),
    ),
)
# Cars and pedestrians, the first two classes, are scored.
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="mmdiffusiontrack.WholeVideoSampler"),
    dataset=dict(kitti, sequences=["0002", "0006", "0016"], test_mode=True),
)
test_evaluator = dict(type="mmdiffusiontrack.DistanceMetric")
test_cfg = dict(type="TestLoop")

train_cfg = dict(type="IterBasedTrainLoop", max_iters=max_iters)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-2, weight_decay=0.02), clip_grad=dict(max_norm=1)
)
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False)]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=500, max_keep_ckpts=1), logger=dict(interval=250))
log_processor = dict(by_epoch=False, window_size=250)
