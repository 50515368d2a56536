"""The wrapped trackers inside MMTracking 1.x. Run by `make test-mmtrack`."""

from types import SimpleNamespace

import mmdiffusiontrack.integrations.mmtrack  # noqa: F401

# isort: split
import mmtrack.models.trackers
import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData
from mmtrack.models.motion import KalmanFilter
from mmtrack.registry import MODELS
from mmtrack.structures import TrackDataSample

MODEL = SimpleNamespace(motion=KalmanFilter(), with_motion=True)
both = pytest.mark.parametrize(
    ("parent", "options"), [("ByteTracker", {}), ("SORTTracker", dict(reid=None, match_iou_thr=0.4))]
)


def track(tracker, frame_id, corners):
    boxes = torch.tensor(np.hstack([corners, corners + np.array([40, 100])])).float()
    found = InstanceData(bboxes=boxes, scores=torch.full((len(boxes),), 0.9), labels=torch.zeros(len(boxes)).long())
    sample = TrackDataSample(metainfo=dict(frame_id=frame_id))
    sample.pred_det_instances = found
    return tracker.track(model=MODEL, img=None, feats=None, data_sample=sample)


@both
def test_with_iou_put_back_a_wrapper_is_its_parent(parent, options):
    ours = MODELS.build(dict(type=f"mmdiffusiontrack.TrackFlow{parent}", weights=None, **options))
    theirs, random = getattr(mmtrack.models.trackers, parent)(**options), np.random.default_rng(0)
    starts, speeds = random.uniform(0, 200, (8, 2)), random.normal(0, 2, (8, 2))
    for frame_id in range(80):
        corners = (starts + speeds * frame_id)[random.random(8) < 0.85]
        a, b = track(ours, frame_id, corners), track(theirs, frame_id, corners)
        assert torch.equal(a.instances_id, b.instances_id) and torch.equal(a.bboxes, b.bboxes)


@both
def test_the_flow_follows_a_walker_through_a_gap(parent, options):
    tracker = MODELS.build(dict(type=f"mmdiffusiontrack.TrackFlow{parent}", max_lost_seconds=1, **options))
    for frame_id in [*range(30), *range(44, 48)]:
        assert track(tracker, frame_id, np.array([[4.0 * frame_id, 0], [900, 0]])).instances_id.tolist() == [0, 1]
    assert len(track(tracker, 48, np.empty((0, 2)))) == 0
