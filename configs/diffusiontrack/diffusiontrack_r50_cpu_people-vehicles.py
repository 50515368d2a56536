# The shipped model: the pedestrian model, trained on for vehicles, small objects and links.
_base_ = ["diffusiontrack_r50_cpu_pedestrians.py"]

data_root = _base_.data_root
classes = ["person", "car", "truck", "bus", "motorcycle", "bicycle"]
class_names = ["pedestrian", *classes[1:]]  # as reported. The test set labels only the first
max_iters = 6250
train_size = (416, 352)

model = dict(
    pretrained="diffusiontrack",
    track_head=dict(
        num_classes=len(classes), num_proposals=48, proposer=dict(rival_share=0.3), matcher=dict(later_weight=0.6)
    ),
    link_head=dict(type="mmdiffusiontrack.LinkHead", channels=_base_.channels),
    tracker=dict(
        detection_score=0.25,
        step=0,  # the least noise, so that its seed hardly matters
        prior_seconds=1.0,
        coast_seconds=1.0,
        # For ever smaller objects: the size of a frame on the canvas, and the seconds between two detections.
        gears=[(768, 0.03), (1088, 0.06), (1440, 0.13)],
    ),
)

# DETR completes a source's labels, unless its `store` is None: those show hardly an unlabelled object of our classes.
videos = dict(type="mmdiffusiontrack.MOTVideoDataset")
mot17 = dict(
    dataset=dict(
        videos,
        data_root=data_root + "MOT17/train",
        half="first",
        visibility_thr=0.1,
        metainfo=dict(classes=["person", "rider", "seated"]),
        class_ids=[1, 2, 7],
    ),
    labelled=["person"],
    stride=3,
)
indoors = dict(
    mot17, dataset=dict(mot17["dataset"], sequences=["MOT17-09-FRCNN", "MOT17-11-FRCNN"]), store=None, stride=1
)
street = dict(mot17, dataset=dict(mot17["dataset"], sequences=["MOT17-13-FRCNN"]))
pets = dict(
    dataset=dict(videos, data_root=data_root + "MOT15/train", sequences=["PETS09-S2L1"]),
    labelled=["person", "truck"],  # or its parked van, which DETR calls a truck, would be most of that class
    stride=6,
    scale=(768, 576),
)
kitti = dict(renamed=dict(van="car"), store=None)
drives = dict(type="mmdiffusiontrack.KittiVideoDataset")
labelled_drives = dict(
    kitti, dataset=dict(drives, data_root=data_root + "KITTI/training", sequences=["0000", "0012", "0015", "0017"])
)
tracked_drives = dict(
    kitti, dataset=dict(drives, data_root=data_root + "KITTI/testing", labels="permatrack", min_score=0.5)
)
stills = dict(videos, ann_file="annotations.json", data_prefix=dict(img_path="images"))
people = dict(  # its stills from VOC and COCO are among `objects`
    dataset=dict(stills, data_root=data_root + "people", sequences=["inria*"], metainfo=dict(classes=["person"])),
    scale=(512, 384),
)
objects = dict(
    dataset=dict(
        stills, data_root=data_root + "objects", data_prefix=dict(img_path=""), metainfo=dict(classes=classes)
    ),
    store=None,
)

view = dict(type="mmdiffusiontrack.ClipAffine", size=train_size, degrees=2, shake=0.01, focus=0.7)
train_sets = [
    dict(
        type="RepeatDataset",
        times=times,
        dataset=dict(
            dict(store="detr.json") | source,
            type="mmdiffusiontrack.CompletedDataset",
            data_root=data_root + "model_labels",
            metainfo=dict(classes=classes),
            pipeline=[
                dict(type="mmdiffusiontrack.LoadClip"),
                dict(type="mmdiffusiontrack.Letterbox", size=size, divisor=1),
                dict(view, scale=scale, clipped=[1, 2, 3, 4, 5]),
                dict(type="mmdiffusiontrack.ClipColorJitter"),
                _base_.pack,
            ],
        ),
    )
    for source, times, size, scale in [
        (indoors, 3, (960, 540), (0.25, 1.2)),
        (street, 9, (1440, 810), (0.6, 1.4)),
        (pets, 3, (768, 576), (0.5, 1.8)),
        (labelled_drives, 2, (1242, 376), (0.65, 1.5)),
        (tracked_drives, 1, (1242, 376), (0.65, 1.5)),
        (people, 2, (512, 448), (0.4, 1.2)),
        (objects, 1, (512, 448), (0.4, 1.2)),
    ]
]
train_dataloader = dict(num_workers=0, dataset=dict(datasets=train_sets))
_base_.test_dataloader.dataset.metainfo = dict(classes=["person"])
test_dataloader = _base_.test_dataloader

train_cfg = dict(max_iters=max_iters)
optim_wrapper = dict(optimizer=dict(lr=8e-4))
