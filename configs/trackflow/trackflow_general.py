# The shipped `trackflow`: people, vehicles and generated scenes, under ten real detectors and simulated ones.
_base_ = ["../_base_/trackflow.py"]

mot = dict(type="mmdiffusiontrack.MOTLabels", data_root=_base_.data_root)
mot17 = dict(mot, labels="MOT17/train", half="first", camera_motion="camera_motion/MOT17-train")
pets = dict(mot, labels="MOT15/train", sequences=["PETS09-S2L1"])
held_out_dances = ["dancetrack0001", "dancetrack0032", "dancetrack0061", "dancetrack0098"]
dances = dict(mot, labels="DanceTrack/train", exclude=held_out_dances)
cars, people = dict(mot, labels="KITTI-cars/train"), dict(mot, labels="KITTI-people/train")
nano = dict(detections="detections/nano", detected_classes=[1])
with_spotnet = ["M0203", "M0602", "M0802", "M1007", "M1009", "M1101", "M1401"]
kitti = dict(
    type="mmdiffusiontrack.KittiTrackLabels",
    data_root=_base_.data_root,
    labels="KITTI/training/label_02",
    sequences=[f"{number:04}" for number in (0, 1, 3, 4, 5, 9, 11, 12, 15, 17, 19, 20)],
)

sources = [
    dict(mot17, detections="detections/MOT17-train", weight=8),
    dict(mot17, detections="public", weight=2.5),
    dict(mot17, detections="detections/MOT17-sdp", weight=3),
    dict(mot17, detections="detections/MOT17-dpm", weight=1),
    dict(mot17, **nano, sequences=["MOT17-02*", "MOT17-09*", "MOT17-11*", "MOT17-13*"], weight=3),
    dict(mot17, weight=7),
    dict(mot, labels="MOT15/first_halves", detections="public", weight=2.5),
    dict(pets, detections="detections/MOT15-train", weight=0.7),
    dict(pets, **nano, weight=0.7),
    dict(dances, detections="detections/DanceTrack-train", weight=12),
    dict(dances, weight=10),
    dict(mot, labels="SportsMOT/train", sequences=["v_[-12]*"], weight=3),
    dict(mot, labels="BDD100K/train", detections="detections/BDD100K-qdtrack", weight=7),
    dict(mot, labels="BDD100K/train", weight=2),
    dict(mot, labels="UAVDT/train", sequences=with_spotnet, detections="detections/UAVDT-spotnet", weight=4),
    dict(mot, labels="UAVDT/train", weight=2),
    dict(mot, labels="MDMT/train", weight=1),
    dict(cars, detections="detections/KITTI-cars-yolox", weight=2),
    dict(cars, detections="detections/KITTI-cars-yolov3", weight=0.7),
    dict(cars, **nano | dict(detected_classes=[3]), sequences=["0000", "0012", "0015"], weight=1.5),
    dict(people, detections="detections/KITTI-people-yolox", weight=1.5),
    dict(people, **nano, sequences=["0000", "0012", "0015", "0017"], weight=0.7),
    dict(kitti, detections="detections/KITTI-rrc", weight=2),
    dict(
        type="mmdiffusiontrack.SimulatedScenes",
        kinds=dict(walkers=3, passers=4, players=1, traffic=2, swarm=3, belt=0.7, thrown=1.2),
        weight=32,
    ),
]
train_cfg = dict(max_epochs=19)
train_dataloader = dict(dataset=dict(sources=sources))
val_dataloader = dict(dataset=dict(sources=[dict(dances, exclude=[], sequences=held_out_dances)]))
