# Phase 1, stills: MOT17, CrowdHuman, CityPersons and ETHZ.
_base_ = ["diffusiontrack_yolox-x_8xb2-30e_mot17_track.py"]

load_from = None
model = dict(pretrained="checkpoints/bytetrack_x_mot17.safetensors")
stills = [
    dict(_base_.videos, max_gap=0),
    *_base_.crowdhuman,
    *[
        dict(_base_.videos, data_root=root, ann_file="annotations/train.json", data_prefix=dict(img_path=""), max_gap=0)
        for root in ("data/citypersons/", "data/ethz/")
    ],
]
train_dataloader = dict(dataset=dict(dataset=dict(datasets=stills)))
