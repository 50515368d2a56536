# A small DiffusionTrack, less its backbone, that learns in minutes. docs/departures.md gives the reasons.
channels = 64
strides = (8, 16, 32)

model = dict(
    type="mmdiffusiontrack.DiffusionTrack",
    data_preprocessor=dict(type="mmdiffusiontrack.ClipDataPreprocessor"),
    neck=dict(type="mmdet.FPN", out_channels=channels, num_outs=3, norm_cfg=dict(type="GN", num_groups=8)),
    seed_head=dict(
        type="mmdet.FCOSHead",
        num_classes=1,
        in_channels=channels,
        feat_channels=channels,
        stacked_convs=1,
        strides=strides,
        regress_ranges=((-1, 56), (56, 128), (128, 1e8)),
        center_sampling=True,
        centerness_on_reg=True,
        norm_cfg=dict(type="GN", num_groups=8),
        bbox_coder=dict(type="DistancePointBBoxCoder", clip_border=False),
        init_cfg=dict(
            type="Normal",
            layer="Conv2d",
            std=0.01,
            override=[
                dict(type="Normal", name="conv_cls", std=0.01, bias_prob=0.01),
                dict(type="Normal", name="conv_reg", std=0.01, bias=3.3),  # boxes start near 54 pixels a side
            ],
        ),
        test_cfg=dict(
            nms_pre=100, min_bbox_size=2, score_thr=0.05, nms=dict(type="nms", iou_threshold=0.6), max_per_img=32
        ),
    ),
    track_head=dict(
        type="mmdiffusiontrack.DiffusionTrackHead",
        num_classes=1,
        channels=channels,
        num_stages=3,
        num_heads=4,
        ffn_channels=256,
        roi_size=7,
        strides=strides,
        finest_scale=48,
        num_proposals=56,
        fusion=dict(type="mmdiffusiontrack.SpatialTemporalFusion", dynamic_channels=16),
        noise=dict(type="mmdiffusiontrack.RelativeNoise"),
        proposer=dict(type="mmdiffusiontrack.SeededProposer", padding="upright", prior_share=0.75, detection_copies=1),
        matcher=dict(type="mmdiffusiontrack.AnchoredMatcher"),
        loss_cls=dict(type="mmdiffusiontrack.FusedQualityLoss"),
    ),
    tracker=dict(
        type="mmdiffusiontrack.DiffusionTracker",
        num_proposals=56,
        pair_score_thr=0.5,
        detection_score_thr=0.5,
        start_score_thr=0.65,
        nms_2d_thr=0.6,
        match_iou_thr=0.3,
        min_hits=2,
    ),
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
