# `detr-trackflow`: DETR finds any of COCO's 80 classes, and our tracker links them. Both bring their weights.
_base_ = ["../_base_/default_runtime.py"]

data_root = "data/"
attention = dict(embed_dims=256, num_heads=8, batch_first=True)
layer = dict(self_attn_cfg=attention, ffn_cfg=dict(feedforward_channels=2048))

model = dict(
    type="mmdiffusiontrack.TrackingChain",
    classes="coco",
    detector=dict(
        model=dict(
            type="mmdiffusiontrack.HubDETR",
            repository="facebook/detr-resnet-50",
            data_preprocessor=dict(
                type="mmdet.DetDataPreprocessor",
                mean=(123.675, 116.28, 103.53),
                std=(58.395, 57.12, 57.375),
                bgr_to_rgb=True,
            ),
            backbone=dict(type="mmdet.ResNet", depth=50, out_indices=(3,)),
            neck=dict(type="mmdet.ChannelMapper", in_channels=[2048], out_channels=256, kernel_size=1, act_cfg=None),
            positional_encoding=dict(num_feats=128, normalize=True),
            encoder=dict(num_layers=6, layer_cfg=layer),
            decoder=dict(num_layers=6, layer_cfg=dict(layer, cross_attn_cfg=attention)),
            # mmdet changes its default loss in place, so a second DETR in a process would fail on it.
            bbox_head=dict(type="mmdet.DETRHead", num_classes=80, loss_cls=dict(type="mmdet.CrossEntropyLoss")),
            test_cfg=dict(max_per_img=100),
        ),
        pipeline=[
            dict(type="mmdet.LoadImageFromNDArray"),
            dict(type="mmdet.Resize", scale=(960, 540), keep_ratio=True),
            dict(type="mmdet.PackDetInputs"),
        ],
    ),
    # DETR gives false alarms 0.9 and real objects 0.99. This spreads them as other detectors do.
    score_exponent=16,
    nms_thr=0.7,
    tracker=dict(type="mmdiffusiontrack.TrackFlowTracker", weights="trackflow", camera_motion="frames"),
)

test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="mmdiffusiontrack.WholeVideoSampler"),
    dataset=dict(
        type="mmdiffusiontrack.MOTVideoDataset",
        data_root=data_root + "MOT17/train",
        sequences=["MOT17-09-FRCNN", "MOT17-11-FRCNN"],
        half="second",
        test_mode=True,
        pipeline=[
            dict(type="mmdiffusiontrack.LoadClip", transforms=[]),
            dict(type="mmdiffusiontrack.PackClip", with_instances=True),
        ],
    ),
)
test_evaluator = dict(type="mmdiffusiontrack.TrackingMetric")
test_cfg = dict(type="TestLoop")
