"""mmdet's detectors and checkpoints with us, and our configs with mmdet's functions."""

import numpy as np
import pytest
import torch
from conftest import ROOT
from mmdet.apis import inference_detector, inference_mot, init_detector, init_track_model
from mmengine import Config
from test_detectors import detections_of
from test_wrappers import NARROW_YOLOX

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.configs import load_config

IMAGES = [image for image, _ in Scene(5, length=2).frames()]
NARROW_RESNET = dict(backbone=dict(depth=18, stem_channels=8, base_channels=8), neck=dict(in_channels=[8, 16, 32, 64]))
FEW_REGIONS = dict(rpn=dict(max_per_img=20), rcnn=dict(score_thr=0))
DETECTORS = {
    "rtmdet/rtmdet_tiny_8xb32-300e_coco.py": dict(test_cfg=dict(nms_pre=100, min_bbox_size=-1)),
    "yolox/yolox_nano_8xb8-300e_coco.py": {},
    "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py": NARROW_RESNET | dict(test_cfg=FEW_REGIONS),
}


def small_config(base, path, **options):
    """It takes images of at most 160 pixels."""
    config = (
        Config.fromfile(base) if not isinstance(base, str) else Config.fromstring(f"_base_ = 'mmdet::{base}'", ".py")
    )
    config.merge_from_dict(options)
    for step in config.test_dataloader.dataset.pipeline:
        for each in (step, *step.get("transforms", ())):
            each.update({key: (160, 160) for key in ("scale", "size") if key in each})
    config.dump(path)
    return config


def like_trained(config):
    """Random weights, with BatchNorms that are fitted to an image, each to its own input."""
    model = MODELS.build(config.model)
    for module in model.modules():
        module.momentum = 1
    with torch.no_grad():
        getattr(model, "detector", model).extract_feat(
            image := torch.from_numpy(IMAGES[0]).permute(2, 0, 1)[None] * 1.0
        )
        if type(model).__name__ != "FasterRCNN" and hasattr(model, "bbox_head"):
            model._forward(model.data_preprocessor(dict(inputs=list(image)))["inputs"])
    weights = model.state_dict()
    return weights | {
        name: values / 20 for name, values in weights.items() if "conv_reg" in name
    }  # boxes of sane sizes


@pytest.mark.parametrize("base", DETECTORS)
def test_a_published_checkpoint_gives_mmdets_own_detections(base, tmp_path):
    config = small_config(base, tmp_path / "a.py", model=DETECTORS[base])
    leftovers = {f"data_preprocessor.{name}": torch.ones(3, 1, 1) for name in ("mean", "std")}
    classes = tuple(f"kind {number}" for number in range(80))
    checkpoint = dict(state_dict=like_trained(config) | leftovers, meta=dict(dataset_meta=dict(CLASSES=classes)))
    torch.save(checkpoint, tmp_path / "a.pth")
    theirs = init_detector(str(tmp_path / "a.py"), str(tmp_path / "a.pth"), device="cpu")
    expected = inference_detector(theirs, IMAGES[0]).pred_instances[:10]
    for options in (dict(detector=tmp_path / "a.py", checkpoint=tmp_path / "a.pth"), dict(detector=theirs)):
        found = detections_of(tracker := create_tracker(detection_score=0, **options), IMAGES[0])
        np.testing.assert_allclose(found.rows[:10, 4], expected.scores, atol=1e-4)
        gaps = np.abs(found.rows[:, None, :4] - expected.bboxes.numpy()).max(2)  # near ties may swap places
        assert len(expected) == 10 and gaps.min(0).max() < 0.05 and tracker.class_names == classes


def test_bytetracks_checkpoint_serves_whole_or_for_its_detector(tmp_path):
    config = small_config(
        ROOT / "configs/trackflow/bytetrack_trackflow_mot17half.py", tmp_path / "a.py", **NARROW_YOLOX
    )
    weights = like_trained(config)
    for level, bias in enumerate([-20.0, -20, 20]):  # the coarsest level now sees someone everywhere
        weights[f"detector.bbox_head.multi_level_conv_obj.{level}.bias"][:] = bias
        weights[f"detector.bbox_head.multi_level_conv_cls.{level}.bias"][:] = 20
    averages = {f"ema_{name.replace('.', '_')}": values for name, values in weights.items()}
    torch.save(dict(state_dict=weights | averages), tmp_path / "a.pth")
    own, ours = (
        create_tracker(tmp_path / "a.py", checkpoint=tmp_path / "a.pth", tracker=name) for name in (None, "trackflow")
    )
    for tracker in (own, ours):
        assert sorted(tracker.update(frame=IMAGES[0]).ids) == list(range(1, 16))
    assert [type(tracker.linker).__name__ for tracker in (own, ours)] == ["GivenIds", "FlowLinker"]


@MODELS.register_module()
class LinearReID(torch.nn.Module):
    """Stands in for mmdet's, which needs mmpretrain."""

    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(3, 8)

    def forward(self, crops, mode):
        return self.head(crops.mean((2, 3)))


SORT_DETECTOR = {"model.detector": NARROW_RESNET | dict(test_cfg=FEW_REGIONS)}
REID = {"model.reid": dict(_delete_=True, type="mmdiffusiontrack.LinearReID")}


def test_deepsorts_separate_files_load_in_any_order(tmp_path):
    config = small_config(
        ROOT / "configs/trackflow/deepsort_trackflow_mot17half.py", tmp_path / "a.py", **SORT_DETECTOR, **REID
    )
    weights, files = like_trained(config), [tmp_path / "reid.pth", tmp_path / "detector.pth"]
    for path in files:
        part = {name.partition(".")[2]: value for name, value in weights.items() if name.startswith(path.stem)}
        torch.save(dict(state_dict=part), path)
    tracker = create_tracker(tmp_path / "a.py", checkpoint=files, obj_score_thr=0.01)
    torch.testing.assert_close(tracker.detector.network.state_dict(), weights)
    assert len(tracker.update(frame=IMAGES[0])) > 0
    with pytest.raises(InputError, match=r"2 tensors missing \(in reid"):
        create_tracker(tmp_path / "a.py", checkpoint=files[1])


NARROW_PAPER = {
    "model.backbone": dict(deepen_factor=0.33, widen_factor=0.125),
    "model.neck": dict(in_channels=[32, 64, 128], out_channels=32, num_csp_blocks=1),
    "model.track_head": dict(channels=32, num_stages=2, num_proposals=12, fusion=dict(dynamic_channels=8)),
    "model.tracker.num_proposals": 12,
}
NARROWINGS = {
    "yolox-x": NARROW_PAPER,
    "deepsort": SORT_DETECTOR | REID,
    "bytetrack": NARROW_YOLOX,
    "ocsort": NARROW_YOLOX,
}
NARROWINGS["sort_"] = SORT_DETECTOR
SHIPPED = {
    "pedestrians": "diffusiontrack",
    "people-vehicles": "diffusiontrack-people-vehicles",
    "own-data": "diffusiontrack",  # as release 0.1.0 trained it: one class, and no link head
    "cpu_paper": "diffusiontrack-paper",
}
TRACKING = [*ROOT.glob("configs/diffusiontrack/*.py"), *ROOT.glob("configs/*/*_trackflow*.py")]


@pytest.mark.parametrize("path", sorted(TRACKING), ids=lambda path: path.stem)
def test_mmdets_functions_run_each_tracking_config(path, tmp_path):
    options = next((options for word, options in NARROWINGS.items() if word in path.stem), {})
    weights = next((weights for word, weights in SHIPPED.items() if word in path.stem), None)
    config = load_config(path) if weights else small_config(path, tmp_path / "a.py", **options)
    model = init_track_model(config, weights, device="cpu")
    tracks = [inference_mot(model, image, index, 2)[0].pred_track_instances for index, image in enumerate(IMAGES)]
    assert all(found.bboxes.shape == (len(found.instances_id), 4) for found in tracks)
    if weights:
        tracker = create_tracker(path, checkpoint=weights)
        expected = [tracker.update(frame=image) for image in IMAGES][1]
        assert (len(expected) or not model.is_one_pass) and tracks[1].instances_id.tolist() == expected.ids.tolist()
        np.testing.assert_allclose(tracks[1].bboxes, expected.bboxes, atol=0.05)
