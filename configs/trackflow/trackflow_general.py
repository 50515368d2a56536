# The shipped `trackflow`: pedestrians, dancers, players and cars, under three real detectors and simulated ones.
_base_ = ["../_base_/trackflow.py"]

mot = dict(type="mmdiffusiontrack.MOTLabels", data_root=_base_.data_root)
mot17 = dict(mot, labels="MOT17/train", half="first", camera_motion="camera_motion/MOT17-train")
held_out_dances = ["dancetrack0001", "dancetrack0032", "dancetrack0061", "dancetrack0098"]

train_cfg = dict(max_epochs=10)
train_dataloader = dict(
    dataset=dict(
        batches=2000,
        frames_per_batch=32,
        recordings_kept=4,
        clips=dict(visible_only=0.25),
        sources=[
            dict(mot17, detections="detections/MOT17-train", weight=2),
            dict(mot17, detections="public", weight=0.6),
            dict(mot17, weight=2),
            dict(mot, labels="MOT15/train", sequences=["PETS09-S2L1"], detections="detections/MOT15-train", weight=0.3),
            dict(mot, labels="DanceTrack/train", exclude=held_out_dances, weight=4),
            dict(mot, labels="SportsMOT/train", sequences=["v_[-12]*"], weight=0.8),
            dict(
                type="mmdiffusiontrack.KittiTrackLabels",
                data_root=_base_.data_root,
                labels="KITTI/training/label_02",
                detections="detections/KITTI-rrc",
                sequences=[
                    "0000",
                    "0001",
                    "0003",
                    "0004",
                    "0005",
                    "0009",
                    "0011",
                    "0012",
                    "0015",
                    "0017",
                    "0019",
                    "0020",
                ],
                weight=1.5,
            ),
        ],
    )
)
val_dataloader = dict(dataset=dict(sources=[dict(mot, labels="DanceTrack/train", sequences=held_out_dances)]))
