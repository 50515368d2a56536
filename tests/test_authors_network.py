"""Our network against outputs recorded from the DiffusionTrack authors' code, at width 0.125 with seeded weights."""

import json
import math
import zlib

import numpy as np
import pytest
import torch
from conftest import ROOT
from mmengine import init_default_scope

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import load_weights, read_checkpoint
from mmdiffusiontrack.io.conversion import convert_weights
from mmdiffusiontrack.models.layers import fusion
from mmdiffusiontrack.models.task_modules.matchers import MatchInputs
from mmdiffusiontrack.models.task_modules.targets import PairTargets
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime import fast_copies
from mmdiffusiontrack.runtime.configs import load_config

EXPECTED = {name: torch.tensor(value) for name, value in np.load(ROOT / "tests/data/authors_outputs.npz").items()}
CANVAS = torch.tensor([768.0, 512.0])


def recorded_weight(name, shape):
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    normal = torch.tensor(np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape))
    if len(shape) > 1:
        return (normal * (0.2 if "bboxes_delta" in name else 1.4) / math.sqrt(normal[0].numel())).float()
    return ((normal / 10).exp() if name.endswith(("running_var", "weight")) else normal / 10).float()


@pytest.fixture(scope="module")
def authors_weights():
    layout = json.loads((ROOT / "tests/data/authors_layout.json").read_text())
    return {name: recorded_weight(name, shape) for name, shape in layout.items()}


@pytest.fixture(scope="module")
def model(authors_weights, tmp_path_factory):
    path = tmp_path_factory.mktemp("authors") / "track.pth.tar"
    torch.save({"model": authors_weights | {"head.betas": torch.ones(1000)}, "optimizer": {}, "start_epoch": 3}, path)
    narrow = {
        "model.backbone": dict(deepen_factor=0.33, widen_factor=0.125),
        "model.neck": dict(in_channels=[32, 64, 128], out_channels=32, num_csp_blocks=1),
        "model.track_head.channels": 32,
    }
    init_default_scope("mmdet")
    model = MODELS.build(load_config(ROOT / "configs/_base_/paper.py", narrow).model).eval()
    load_weights(model, convert_weights(read_checkpoint(path)["state_dict"]), path)
    return model


@torch.no_grad()
def run(model):
    images = torch.tensor(np.random.RandomState(0).standard_normal((2, 3, 512, 768))).float()
    pyramid = model.neck(model.backbone(images))
    boxes = EXPECTED["boxes"].transpose(0, 1)[None].float()
    table = FeatureTable.of(pyramid, (8, 16, 32))
    return pyramid, model.track_head(table, torch.tensor([[0, 1]]), boxes, EXPECTED["time_steps"][None])


def assert_close(actual, expected, tolerance):
    torch.testing.assert_close(actual, expected.to(actual.dtype), atol=tolerance, rtol=0)


@pytest.mark.parametrize("path", ["plain", "fast"])
def test_every_stage_matches(model, path, monkeypatch):
    if path == "fast":  # as at the paper's size: packed layers, and several uneven blocks
        monkeypatch.setattr(fast_copies, "PACK_FROM", 50_000)
        monkeypatch.setattr(fusion, "BLOCK_NUMBERS", 90_000)
        monkeypatch.setattr(fusion, "GROUP_NUMBERS", 20_000)
        model = fast_copies.inference_copy(model, torch.float32)
    pyramid, stages = run(model)
    assert_close(torch.stack([level.mean((2, 3)) for level in pyramid]), EXPECTED["feature_means"], 1e-4)
    assert len(stages) == 6
    for index, stage in enumerate(stages):
        assert_close(stage.class_logits[0].transpose(0, 1), EXPECTED["class_logits"][index], 1e-4)
        assert_close(stage.boxes[0].transpose(0, 1), EXPECTED["refined_boxes"][index], 0.01)
        assert_close(stage.association_logits[0].sigmoid(), EXPECTED["association_scores"][index, :, 0], 1e-4)


def test_matches_and_losses(model):
    _, (*_, before, last) = run(model)
    boxes, labels = EXPECTED["target_boxes"].transpose(0, 1)[None].float(), torch.zeros(1, 5, dtype=torch.long)
    targets = PairTargets(boxes, labels, is_new=labels > 0, unknown=torch.empty(1, 2, 0, 4))
    (owners,) = model.track_head.matcher(MatchInputs(before.boxes, last.boxes, last.log_scores, boxes, labels, CANVAS))
    assert (owners >= 0).nonzero()[:, 0].tolist() == EXPECTED["matched_proposals"].tolist()
    assert owners[owners >= 0].tolist() == EXPECTED["matched_targets"].tolist()
    losses = model.track_head.loss_by_feat(before.boxes, last, targets, CANVAS)
    for name, weight in {"loss_cls": 2, "loss_l1": 5, "loss_giou": 2}.items():
        assert_close(losses[name] / weight, EXPECTED[name], 1e-4)


def test_yolox_weights_fill_exactly_the_frozen_part(model, authors_weights):
    yolox = {name: value for name, value in authors_weights.items() if name.startswith("backbone.")}
    converted = convert_weights(yolox | {"head.cls_preds.0.weight": torch.zeros(1)})
    assert converted.keys() == {name for name in model.state_dict() if name.startswith(tuple(model.frozen))}


def test_foreign_weights_are_named():
    with pytest.raises(InputError, match=r"encoder\.weight"):
        convert_weights({"encoder.weight": torch.zeros(1)})
