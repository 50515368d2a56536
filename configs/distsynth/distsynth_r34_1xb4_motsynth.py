# The paper's model: metres straight from the pixels, for MOTSynth's camera.
_base_ = ["../_base_/default_runtime.py"]

data_root = "data/MOTSynth"
size = (1280, 720)
clip = dict(num_frames=6, stride_seconds=0.4)

model = dict(
    type="mmdiffusiontrack.DistSynth",
    **clip,
    data_preprocessor=dict(type="mmdiffusiontrack.ClipDataPreprocessor"),
    backbone=dict(type="mmdet.ResNet", depth=34, init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet34")),
    neck=dict(type="mmdiffusiontrack.DistSynthNeck", in_channels=[64, 128, 256, 512]),
    head=dict(type="mmdiffusiontrack.DistanceHead", stride=4, roi_size=4),
)

load = dict(type="mmdiffusiontrack.LoadClip")
finish = [dict(type="mmdiffusiontrack.Letterbox", size=size, divisor=32), dict(type="mmdiffusiontrack.PackClip")]
motsynth = dict(type="mmdiffusiontrack.MOTSynthDistanceDataset", data_root=data_root, visibility_thr=0.18, **clip)
# The paper's lists of sequences are not published. These patterns split them in its proportions.
train_dataloader = dict(
    batch_size=4,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        motsynth,
        sequences=["[0-4]??", "5[0-6]?"],
        key_frame_stride=50,
        pipeline=[load, dict(type="mmdiffusiontrack.ClipFlip"), dict(type="mmdiffusiontrack.ClipColorJitter"), *finish],
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=4,
    sampler=dict(type="mmdiffusiontrack.WholeVideoSampler"),
    dataset=dict(
        motsynth, sequences=["5[7-9]?", "[67]??"], key_frame_stride=400, test_mode=True, pipeline=[load, *finish]
    ),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type="mmdiffusiontrack.DistanceMetric")
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=30, val_interval=5)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="Adam", lr=5e-5, weight_decay=1e-5), clip_grad=dict(max_norm=1)
)
