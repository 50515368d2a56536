# A small DiffusionTrack, less its backbone, that learns in minutes. docs/departures.md gives the reasons.
channels = 96
strides = (8, 16, 32)

model = dict(
    type="mmdiffusiontrack.DiffusionTrack",
    data_preprocessor=dict(type="mmdiffusiontrack.ClipDataPreprocessor"),
    precision="float32",  # so small a head gains nothing from less
    neck=dict(
        type="mmdet.FPN",
        out_channels=channels,
        num_outs=3,
        norm_cfg=dict(type="GN", num_groups=8),
        act_cfg=dict(type="ReLU"),
    ),
    seed_head=dict(type="mmdiffusiontrack.SeedHead", channels=channels, strides=strides),
    track_head=dict(
        type="mmdiffusiontrack.DiffusionTrackHead",
        num_classes=1,
        channels=channels,
        num_stages=2,
        num_heads=4,
        ffn_channels=256,
        roi_size=7,
        strides=strides,
        roi_samples=1,
        roi_context=1.25,
        finest_scale=52,
        num_proposals=40,
        fusion=dict(type="mmdiffusiontrack.SpatialTemporalFusion", dynamic_channels=16),
        noise=dict(type="mmdiffusiontrack.RelativeNoise"),
        proposer=dict(type="mmdiffusiontrack.SeededProposer", padding="upright", prior_share=0.75, detection_copies=1),
        matcher=dict(type="mmdiffusiontrack.AnchoredMatcher"),
        loss_cls=dict(type="mmdiffusiontrack.PairQualityLoss"),
    ),
    tracker=dict(type="mmdiffusiontrack.OnePassTracker"),
)

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.05, foreach=True),
    # Adam moves every weight alike, so at the full rate the fusion's very wide layers are scrambled.
    paramwise_cfg=dict(
        custom_keys={
            "track_head": dict(lr_mult=0.5),
            "fusion.generate": dict(lr_mult=0.04),
            "fusion.output.": dict(lr_mult=0.07),
        }
    ),
    clip_grad=dict(max_norm=5),
)
