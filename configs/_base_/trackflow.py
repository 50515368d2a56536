# TrackFlow's model and schedule. A config adds the `sources` of its two datasets.
_base_ = ["default_runtime.py"]

data_root = "data/"

# The shipped weights have a second cue's input, which is never given. Looks are weighed outside of the network.
model = dict(type="mmdiffusiontrack.TrackFlow", cues=["distance", "spare"])

train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="mmdiffusiontrack.ready_batch"),
    dataset=dict(type="mmdiffusiontrack.AssociationDataset", streams=28, steps=10, batches=1000),
)
unchanged_clips = dict(skip_frames=0, retime=0, reverse=0, stretch=0, shake=0, crop=0, forget_leavers=0, hide=0)
unchanged_clips.update(degrade=0, rescore=0, any_detector=0, compensate=0, distance=0)
val_dataloader = dict(
    train_dataloader, dataset=dict(type="mmdiffusiontrack.AssociationDataset", batches=30, clips=unchanged_clips)
)
val_evaluator = dict(type="mmdiffusiontrack.LikelihoodMetric")
val_cfg = dict(type="ValLoop")

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=4, val_interval=1)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="mmdiffusiontrack.MuonAdam", lr=6e-3, weight_decay=0.03, foreach=True),
    clip_grad=dict(max_norm=1),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=50),
    dict(type="PolyLR", power=1, eta_min=1e-5, convert_to_iter_based=True),
]
custom_hooks = [dict(type="mmdiffusiontrack.TrackFlowHook")]
default_hooks = dict(logger=dict(interval=250), checkpoint=dict(max_keep_ckpts=1))
log_processor = dict(window_size=250)
