# The paper's recipe, small enough for a CPU. Phase 1, stills. As there, the backbone and neck are a trained detector's.
_base_ = ["diffusiontrack_r50_cpu_pedestrians.py"]

max_iters = 1000
size = (512, 288)  # noise is relative to the canvas, so training and tracking share one

model = dict(
    seed_head=None,
    frozen=["neck"],
    pretrained="diffusiontrack",
    pretrained_parts=["backbone", "neck"],
    track_head=dict(
        _delete_=True,
        type="mmdiffusiontrack.DiffusionTrackHead",
        channels=96,
        num_stages=4,
        num_heads=4,
        ffn_channels=192,
        roi_size=5,
        roi_samples=1,
        finest_scale=52,
        num_proposals=40,
        fusion=dict(dynamic_channels=12),
        proposer=dict(type="mmdiffusiontrack.PaddedProposer"),
    ),
    tracker=dict(
        _delete_=True,
        type="mmdiffusiontrack.DiffusionTracker",
        num_proposals=100,
        pair_score_thr=0.5,
        detection_score_thr=0.5,
        nms_2d_thr=0.55,
        match_iou_thr=0.3,
        min_hits=2,
    ),
)

train_sets = [
    dict(
        source,
        max_gap=0,
        pipeline=[
            dict(type="mmdiffusiontrack.LoadClip"),
            dict(type="mmdiffusiontrack.Letterbox", size=size, divisor=1),
            dict(type="mmdiffusiontrack.ClipAffine", size=size, scale=(0.7, 1.5), degrees=2, shake=0.005),
            dict(type="mmdiffusiontrack.ClipColorJitter"),
            _base_.pack,
        ],
    )
    for source in (_base_.train_sets[0], _base_.train_sets[1], _base_.train_sets[3])
]
train_dataloader = dict(num_workers=0, dataset=dict(datasets=train_sets))
_base_.test_dataloader.dataset.pipeline[1].size = size

train_cfg = dict(max_iters=max_iters, steps_per_load=2, capacity=1500, dropout=0.05)
optim_wrapper = dict(
    _delete_=True,
    type="OptimWrapper",
    optimizer=dict(type="mmdiffusiontrack.MuonAdam", lr=1.5e-3, weight_decay=0.05, foreach=True),
    clip_grad=dict(max_norm=35),
)
param_scheduler = [dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100)]
default_hooks = dict(checkpoint=dict(interval=500))
