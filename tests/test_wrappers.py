"""TrackFlow inside mmdet's trackers and models."""

import mmdet.models
import numpy as np
import pytest
import torch
from conftest import ROOT
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine.structures import InstanceData

from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.configs import load_config

MOTION = dict(motion=dict(type="KalmanFilter"))


def samples(frames=150):
    """Crossing walkers of two classes, who are often missed or weak."""
    random = np.random.default_rng(0)
    starts, speeds = random.uniform(0, 300, (8, 2)), random.normal(0, 1.5, (8, 2))
    for frame_id in range(frames):
        corners = starts + speeds * frame_id + random.normal(0, 1, (8, 2))
        scores = np.where(random.random(8) < 0.2, random.uniform(0.05, 0.7, 8), 0.9)
        seen = random.random(8) < 0.85
        seen[0], scores[0] = True, 0.95
        found = InstanceData(
            bboxes=torch.tensor(np.hstack([corners, corners + np.array([40, 100])])).float(),
            scores=torch.tensor(scores).float(),
            labels=torch.arange(8) % 2,
        )
        yield DetDataSample(metainfo=dict(frame_id=frame_id), pred_instances=found[torch.tensor(seen)])


@pytest.mark.parametrize(
    ("parent", "options"),
    [("SORTTracker", dict(reid=None, match_iou_thr=0.4)), ("ByteTracker", {}), ("OCSORTTracker", {})],
)
def test_with_iou_put_back_a_wrapper_is_its_parent(parent, options):
    ours = MODELS.build(dict(type=f"mmdiffusiontrack.TrackFlow{parent}", weights=None, **MOTION, **options))
    theirs = getattr(mmdet.models, parent)(**MOTION, **options)
    assert isinstance(ours, type(theirs))
    for sample in samples():
        a, b = (tracker.track(model=None, img=None, data_sample=sample) for tracker in (ours, theirs))
        assert all(torch.equal(a.get(name), value) for name, value in b.items())
        assert torch.equal(sample.pred_instances.bboxes[a.detection_indices], a.bboxes)


@MODELS.register_module()
class ColourReID(torch.nn.Module):
    """Stands in for a re-identification network, which needs mmpretrain."""

    colours = None

    def forward(self, crops, mode):
        return crops.mean((2, 3)) if self.colours is None else self.colours


@pytest.mark.parametrize("swap", [False, True])
def test_deepsorts_appearance_decides_between_equal_boxes(swap):
    model = torch.nn.Module()
    model.reid = ColourReID()
    tracker = MODELS.build(
        dict(type="mmdiffusiontrack.TrackFlowSORTTracker", reid=dict(img_scale=(16, 8)), max_lost_seconds=2, **MOTION)
    )

    def step(frame_id, boxes, colours):
        image, model.reid.colours = torch.zeros(1, 3, 200, 300), torch.eye(3)[colours] + 0.1 * torch.rand(2, 3)
        found = InstanceData(
            bboxes=torch.tensor(boxes).float(), scores=torch.full((2,), 0.9), labels=torch.zeros(2).long()
        )
        sample = DetDataSample(metainfo=dict(frame_id=frame_id, img_shape=(200, 300)), pred_instances=found)
        return tracker.track(model=model, img=image, data_sample=sample).instances_id.tolist()

    for frame_id in range(20):
        step(frame_id, [[100, 50, 130, 130], [132, 50, 162, 130]], [0, 1])
    # After a gap both boxes are as far from both tracks.
    assert step(45, [[116, 48, 146, 128], [116, 52, 146, 132]], [1, 0] if swap else [0, 1]) == (
        [1, 0] if swap else [0, 1]
    )


NARROW_YOLOX = {
    "model.detector.backbone": dict(deepen_factor=0.33, widen_factor=0.125),
    "model.detector.neck": dict(in_channels=[32, 64, 128], out_channels=32, num_csp_blocks=1),
    "model.detector.bbox_head": dict(in_channels=32, feat_channels=32),
}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bytetrack", NARROW_YOLOX),
        ("bytetrack", NARROW_YOLOX | {"model.tracker": dict(_delete_=True, type="mmdiffusiontrack.TrackFlowTracker")}),
        ("ocsort", NARROW_YOLOX),
        ("sort", {}),
        ("deepsort", {"model.reid": dict(_delete_=True, type="mmdiffusiontrack.ColourReID")}),
    ],
)
def test_a_stock_config_gains_trackflow_through_its_tracker_entry(name, options):
    model = mmdet.registry.MODELS.build(
        load_config(ROOT / f"configs/trackflow/{name}_trackflow_mot17half.py", options).model
    ).eval()
    assert type(model.tracker).__name__.startswith("TrackFlow")
    predict, ids = model.detector.predict, []

    def planted(*args, **kwargs):  # the real detector runs, but its random weights find nothing
        (sample,) = predict(*args, **kwargs)
        box = torch.tensor([[10.0, 10, 30, 60]]) + sample.frame_id
        sample.pred_instances = InstanceData(bboxes=box, scores=torch.tensor([0.95]), labels=torch.tensor([0]))
        return [sample]

    model.detector.predict = planted
    for frame_id in range(3):
        frame = DetDataSample(
            metainfo=dict(frame_id=frame_id, img_shape=(96, 96), ori_shape=(96, 96), scale_factor=(1, 1))
        )
        with torch.no_grad():
            (clip,) = model.test_step(
                dict(inputs=[torch.rand(1, 3, 96, 96)], data_samples=[TrackDataSample(video_data_samples=[frame])])
            )
        ids += clip[0].pred_track_instances.instances_id.tolist()
    assert len(ids) == 3 and len(set(ids)) == 1
