# The shipped `embedder`: labelled videos of people and cars, and stills of any class.
_base_ = ["../_base_/default_runtime.py"]

data_root = "data/"
model = dict(type="mmdiffusiontrack.Embedder")

videos = dict(type="mmdiffusiontrack.MOTVideoDataset")
stills = dict(videos, ann_file="annotations.json", data_prefix=dict(img_path="images"), max_gap=0)
sources = [
    dict(
        videos,
        data_root=data_root + "MOT17/train",
        sequences=["MOT17-09-FRCNN", "MOT17-11-FRCNN", "MOT17-13-FRCNN"],
        half="first",
        weight=5,
    ),
    dict(videos, data_root=data_root + "MOT15/train", sequences=["PETS09-S2L1"], weight=1.2),
    dict(
        type="mmdiffusiontrack.KittiDistanceDataset",
        data_root=data_root + "KITTI/training",
        sequences=["0000", "0012", "0015", "0017"],
        metainfo=dict(classes=("car", "van", "pedestrian", "cyclist")),
        weight=1.5,
    ),
    dict(stills, data_root=data_root + "people", metainfo=dict(classes=("person",)), weight=2),
    dict(
        stills,
        data_root=data_root + "objects",
        data_prefix=dict(img_path=""),
        metainfo=dict(
            classes=(
                "bicycle",
                "car",
                "motorcycle",
                "bus",
                "truck",
                "train",
                "boat",
                "airplane",
                "bird",
                "cat",
                "dog",
                "horse",
                "sheep",
                "cow",
                "elephant",
                "bear",
                "zebra",
                "giraffe",
            )
        ),
        weight=1,
    ),
]
train_dataloader = dict(
    batch_size=6,
    sampler=dict(type="InfiniteSampler"),
    collate_fn=dict(type="default_collate"),
    dataset=dict(type="mmdiffusiontrack.IdentityCrops", sources=sources, objects=14),
)
train_cfg = dict(type="IterBasedTrainLoop", max_iters=5000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=4e-3, weight_decay=0.05, foreach=True),
    clip_grad=dict(max_norm=5),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1000), logger=dict(interval=250))
log_processor = dict(by_epoch=False, window_size=250)
