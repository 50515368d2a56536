import itertools
from dataclasses import astuple

import numpy as np
import pytest
import torch
from conftest import tiny_config
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine.structures import InstanceData
from test_ops import random_boxes
from torchvision.ops import nms, sigmoid_focal_loss

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.models.layers.denoising_stage import PairPredictions
from mmdiffusiontrack.models.losses.pair_losses import FusedFocalLoss, PairQualityLoss
from mmdiffusiontrack.models.task_modules.matchers import (
    AnchoredMatcher,
    DynamicKMatcher,
    HungarianMatcher,
    MatchInputs,
)
from mmdiffusiontrack.models.task_modules.noise import CanvasNoise, RelativeNoise, cosine_schedule
from mmdiffusiontrack.models.task_modules.padding import PADDINGS
from mmdiffusiontrack.models.task_modules.proposers import BaselineProposer, PaddedProposer
from mmdiffusiontrack.models.task_modules.targets import PairTargets
from mmdiffusiontrack.models.trackers.diffusion_tracker import PERTURBATIONS
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.structures import UNKNOWN

CANVAS = torch.tensor([400.0, 300.0])
NO_SEEDS = torch.empty(0, 4)
PAPER_PARTS = {
    "model.seed_head": None,
    "model.tracker": dict(_delete_=True, type="mmdiffusiontrack.DiffusionTracker"),
    "model.track_head.noise.type": "mmdiffusiontrack.CanvasNoise",
    "model.track_head.proposer": dict(type="mmdiffusiontrack.PaddedProposer", padding="gaussian"),
    "model.track_head.matcher.type": "mmdiffusiontrack.DynamicKMatcher",
    "model.track_head.loss_cls.type": "mmdiffusiontrack.FusedFocalLoss",
}


def test_cosine_schedule():
    expected = {0: 0.99995872, 40: 0.99433528, 100: 0.97157568, 400: 0.64598817, 500: 0.49228517, 998: 2.43e-6}
    assert cosine_schedule()[list(expected)].tolist() == pytest.approx(list(expected.values()), abs=1e-8)


@pytest.mark.parametrize("noise", [CanvasNoise(), RelativeNoise()])
def test_decoding_undoes_encoding(noise):
    boxes, anchors = random_boxes(2, 9, 2), random_boxes(2, 9, 2)
    torch.testing.assert_close(
        noise.decode(noise.encode(boxes, anchors, CANVAS), anchors, CANVAS), boxes, atol=1e-3, rtol=0
    )


def test_a_ddim_step_lands_on_the_forward_process():
    noise, anchors = CanvasNoise(), random_boxes(1, 1, 2).expand(1, 20_000, 2, 4)
    start, end = torch.tensor([[700, 300]]), torch.tensor([[200, 40]])
    stepped = noise.ddim_step(
        noise.corrupt(anchors, start, CANVAS), noise.encode(anchors, anchors, CANVAS), start, end, None
    )
    direct = noise.corrupt(anchors, end, CANVAS)
    torch.testing.assert_close(stepped.mean(1), direct.mean(1), atol=0.015, rtol=0)
    torch.testing.assert_close(stepped.std(1), direct.std(1), atol=0, rtol=0.03)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_priors_take_their_share_and_padding_the_rest(padding, share):
    priors = random_boxes(3)
    pairs, steps = PaddedProposer(padding, share).for_linking(priors, NO_SEEDS, 40, 17, CANVAS, torch.Generator())
    copies = (pairs[:, None] == priors[None, :, None]).flatten(2).all(2).any(1).sum()
    assert pairs.shape == (40, 2, 4) and (pairs[..., 2:] > pairs[..., :2]).all()
    assert copies == (40 if padding == "repeat" and share else 40 * share)
    assert steps.tolist() == ([17, 17] if share else [999, 999])


def test_the_baseline_corrupts_only_the_later_frame():
    targets = random_boxes(4, 2)
    pairs, steps = BaselineProposer().for_training(targets, NO_SEEDS, 10, CANVAS)
    assert torch.equal(pairs[:4, 1], targets[:, 0]) and steps[0] < 40
    pairs, steps = BaselineProposer().for_linking(targets[:, 0], NO_SEEDS, 8, 300, CANVAS, torch.Generator())
    assert torch.equal(pairs[:, 1], targets[:, 0].repeat(2, 1)) and steps.tolist() == [0, 300]


def test_perturbation_schedules():
    assert [round(schedule(0.5), 4) for schedule in PERTURBATIONS.values()] == [0.4, 0.5, 0.3775, 0.585]


def match_inputs(proposals, counts):
    boxes, is_real = random_boxes(len(counts), proposals, 2, span=30), torch.arange(10) < torch.tensor(counts)[:, None]
    labels = torch.randint(2, is_real.shape).masked_fill(~is_real, UNKNOWN)
    targets = random_boxes(*is_real.shape, 2, span=30) * is_real[..., None, None]
    return MatchInputs(boxes, boxes, torch.rand(*boxes.shape[:3], 2).log(), targets, labels, CANVAS)


def test_hungarian_matching_is_the_cheapest():
    inputs, matcher = match_inputs(6, [3]), HungarianMatcher()
    (costs,), (owners,) = matcher.costs(inputs), matcher(inputs)
    best = min(costs[list(rows), [0, 1, 2]].sum() for rows in itertools.permutations(range(6), 3))
    assert costs[owners >= 0, owners[owners >= 0]].sum() == pytest.approx(best)


@pytest.mark.parametrize("proposals", [3, 12, 60])
def test_dynamic_k_leaves_no_target_out_while_proposals_are_free(proposals):
    for owners in DynamicKMatcher()(match_inputs(proposals, [10] * 20)):
        assert len(owners[owners >= 0].unique()) == 10 or (owners >= 0).all()


@pytest.mark.parametrize("matcher", [HungarianMatcher(), DynamicKMatcher(), AnchoredMatcher()])
def test_padding_changes_no_match(matcher):
    inputs = match_inputs(30, counts := [10, 4, 1, 0])
    *together, empty = matcher(inputs)
    assert (empty == -1).all()
    for index, owners in enumerate(together):
        *proposed, targets, labels = (values[[index]] for values in astuple(inputs)[:5])
        alone = MatchInputs(*proposed, targets[:, : counts[index]], labels[:, : counts[index]], CANVAS)
        assert torch.equal(owners, matcher(alone)[0])


@pytest.mark.parametrize("with_new", [False, True])
def test_targets_pair_objects_by_id_and_set_unknown_regions_aside(with_new):
    pair = clip(3)
    earlier, later = (frame.gt_instances for frame in pair.video_data_samples)
    later.instances_ids, later.labels = torch.tensor([2, 7, 0]), torch.tensor([0, 0, UNKNOWN])
    targets = PairTargets.of([pair, clip(0)], with_new)
    assert targets.labels.tolist() == [[0, 0 if with_new else UNKNOWN, UNKNOWN], [UNKNOWN] * 3]
    assert torch.equal(targets.boxes[0, 0], torch.stack([earlier.bboxes[2], later.bboxes[0]]))
    assert targets.is_new[0, :2].tolist() == [False, True]
    assert torch.equal(targets.unknown[targets.unknown.any(3)], later.bboxes[2:])


def test_nothing_is_taught_in_an_unknown_region(scenes, tmp_path):
    model, covered = MODELS.build(tiny_config(scenes, tmp_path).model), clip(1)
    for frame in covered.video_data_samples:
        frame.gt_instances.bboxes[:], frame.gt_instances.labels[:] = torch.tensor([-1e4, -1e4, 1e4, 1e4]), UNKNOWN
    images = torch.randn(1, 2, 3, 96, 128)
    assert sum(model.loss(images, [covered]).values()) < 1e-9 < sum(model.loss(images, [clip(0)]).values())


def test_focal_loss_matches_torchvision_and_survives_saturation():
    predicted = PairPredictions(None, torch.randn(1, 25, 2, 1) * 3, torch.randn(1, 25) * 3)
    positive = torch.rand(1, 25, 2, 1) < 0.3
    fused = (predicted.class_logits.sigmoid() * predicted.association_logits.sigmoid()[..., None, None]).sqrt()
    theirs = sigmoid_focal_loss(fused.logit(), positive.float(), reduction="sum")
    torch.testing.assert_close(FusedFocalLoss(loss_weight=1)(predicted, positive, None), theirs, atol=1e-3, rtol=0)
    for loss in (FusedFocalLoss(), PairQualityLoss()):
        extreme = torch.tensor([[500.0, -500.0]], requires_grad=True)
        predicted = PairPredictions(None, extreme[..., None, None].expand(1, 2, 2, 1), extreme)
        loss(predicted, predicted.class_logits < 0, torch.ones(1, 2, 2)).backward()
        assert extreme.grad.isfinite().all()


def test_quality_loss_is_least_where_scores_tell_the_overlap():
    overlaps, positive = torch.tensor([[[0.8, 0.6]]]), torch.ones(1, 1, 2, 1, dtype=torch.bool)
    classes, association = torch.tensor([0.9, 0.5]).logit().view(1, 1, 2, 1), torch.zeros(1, 1)
    assert PairQualityLoss()(PairPredictions(None, classes, association), positive, overlaps) < 1e-9
    assert PairQualityLoss()(PairPredictions(None, classes, association + 2), positive, overlaps) > 0.1


def clip(count, frame_ids=(0, 1), classes=1):
    frames = []
    for frame_id in frame_ids:
        truth = InstanceData(
            bboxes=random_boxes(count, span=60, size=30),
            labels=torch.arange(count) % classes,
            instances_ids=torch.arange(count),
        )
        facts = dict(frame_id=frame_id, scale_factor=(0.5, 0.5), img_shape=(96, 128), batch_input_shape=(96, 128))
        frames.append(DetDataSample(metainfo=facts, gt_instances=truth))
    return TrackDataSample(video_data_samples=frames)


@pytest.mark.parametrize("count", [0, 3, 50])  # the model has 32 proposals
@pytest.mark.parametrize(
    "parts", [{}, PAPER_PARTS, PAPER_PARTS | {"model.track_head.matcher.type": "mmdiffusiontrack.HungarianMatcher"}]
)
def test_the_loss_is_finite_and_reaches_every_weight(scenes, tmp_path, parts, count):
    model = MODELS.build(tiny_config(scenes, tmp_path, **parts).model)
    total, _ = model.parse_losses(model.loss(torch.randn(2, 2, 3, 96, 128), [clip(count), clip(0)]))
    total.backward()
    assert total.isfinite()
    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in model.parameters())


def test_frozen_parts_keep_their_batch_statistics(scenes, tmp_path):
    model = MODELS.build(tiny_config(scenes, tmp_path, **{"model.frozen": ["backbone"]}).model).train()
    before = {name: value.clone() for name, value in model.backbone.state_dict().items()}
    model.loss(torch.randn(1, 1, 3, 96, 128), [clip(2, frame_ids=[0])])
    torch.testing.assert_close(model.backbone.state_dict(), before)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_inference_with_many_classes_and_settings_that_change_per_frame(scenes, tmp_path, precision):
    lax = dict(association_thr=0, pair_score_thr=0, detection_score_thr=0, start_score_thr=0, min_hits=1)
    options = PAPER_PARTS | {"model.track_head.num_classes": 3, "model.precision": precision}
    options |= {f"model.tracker.{name}": value for name, value in lax.items()}
    model, images = (
        MODELS.build(tiny_config(scenes, tmp_path, **options).model).eval(),
        torch.randn(3, 1, 1, 3, 96, 128),
    )

    def video():
        for frame_id, (proposals, steps) in enumerate([(20, 1), (7, 3), (33, 2)]):
            (result,) = model.predict(images[frame_id], [clip(0, [frame_id])], num_proposals=proposals, num_steps=steps)
            assert [step.starts.shape[:2] for step in model.tracker.denoising] == [
                (2 if frame_id else 1, proposals)
            ] * steps
            yield result[0].pred_track_instances

    first, second = list(video()), list(video())
    assert all(len(tracks) and tracks.bboxes.dtype == torch.float32 and tracks.labels.max() < 3 for tracks in first)
    assert np.intersect1d(first[0].instances_id, first[1].instances_id).size
    assert all(
        torch.equal(a.bboxes, b.bboxes) and torch.equal(a.instances_id, b.instances_id)
        for a, b in zip(first, second, strict=True)
    )
    with pytest.raises(InputError, match="forwards"):
        model.predict(images[0], [clip(0, [1])])


def test_pruning_keeps_the_best_pairs_and_one_pass_keeps_ids(scenes, tmp_path):
    lax = dict(association_thr=0, pair_score_thr=0, detection_score_thr=0, start_score_thr=0, min_hits=1)
    config = tiny_config(scenes, tmp_path, **PAPER_PARTS)
    config.model.tracker.update(lax, num_proposals=20, num_passes=1, keep_share=0.25)
    model = MODELS.build(config.model).eval()
    image = torch.randn(1, 1, 3, 96, 128)
    first, second = (model.predict(image, [clip(0, [index])])[0][0].pred_track_instances for index in range(2))
    early, late = model.tracker.denoising[0].stages
    assert late.boxes.shape == (1, 5, 2, 4) and np.intersect1d(first.instances_id, second.instances_id).size
    # An untrained stage leaves its boxes alone.
    distinct = nms(early.boxes[0, :, 1], early.log_scores[0].amax((1, 2)), 0.6)
    torch.testing.assert_close(late.boxes[0, : len(distinct)], early.boxes[0, distinct[:5]])
