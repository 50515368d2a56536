# TrackFlow's model and schedule. A config adds the `sources` of its two datasets.
_base_ = ["default_runtime.py"]

data_root = "data/"
max_epochs = 6

model = dict(
    type="mmdiffusiontrack.TrackFlow",
    cues=["distance", "appearance"],
    encoder=dict(type="mmdiffusiontrack.AveragingEncoder"),
    flow=dict(type="mmdiffusiontrack.ConditionalFlow"),
    linker=dict(type="mmdiffusiontrack.RivalLinker"),
)

train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="mmdiffusiontrack.ready_batch"),
    dataset=dict(
        type="mmdiffusiontrack.AssociationDataset", frames_per_recording=20_000, batches=1500, frames_per_batch=24
    ),
)
val_dataloader = dict(
    train_dataloader,
    dataset=dict(
        type="mmdiffusiontrack.AssociationDataset",
        frames_per_recording=3000,
        batches=100,
        clips=dict(skip_frames=0, reverse=0, stretch=0, shake=0, rescore=0, compensate=0, distance=0, appearance=0),
    ),
)
val_evaluator = dict(type="mmdiffusiontrack.LikelihoodMetric")
val_cfg = dict(type="ValLoop")

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=max_epochs, val_interval=1)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=4e-3, weight_decay=0.02, foreach=True),
    clip_grad=dict(max_norm=1),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, convert_to_iter_based=True),
]
custom_hooks = [dict(type="mmdiffusiontrack.RecordingHook")]
default_hooks = dict(logger=dict(interval=500), checkpoint=dict(max_keep_ckpts=1))
log_processor = dict(window_size=500)
