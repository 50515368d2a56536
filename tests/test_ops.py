import mmcv.ops
import pytest
import torch
import torchvision

from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.ops.paired_boxes import giou_3d, paired_nms


def random_boxes(*shape, span=200, size=80):
    corners = torch.rand(*shape, 2) * span
    return torch.cat([corners, corners + 1 + torch.rand(*shape, 2) * size], -1)


def test_pooling_and_its_gradient_equal_roi_align():
    strides = (8, 16, 32)
    pyramid = [torch.randn(2, 5, 256 // s, 384 // s, requires_grad=True) for s in strides]
    boxes = random_boxes(60, span=400, size=300) - 90  # many overhang the image, and some miss it
    frames = torch.randint(2, (60,))
    pooled = FeatureTable.of(pyramid, strides).pool(boxes, frames, bins=7, finest_scale=48)

    levels = (torchvision.ops.box_area(boxes).sqrt() / 48).log2().floor().clamp(0, 2).long()
    assert len(levels.unique()) == 3
    rois = torch.cat([frames[:, None], boxes], 1)
    parts = [
        torchvision.ops.roi_align(pyramid[k], roi[None], 7, 1 / strides[k], 2, True)
        for roi, k in zip(rois, levels, strict=True)
    ]
    expected = torch.cat(parts).flatten(2).transpose(1, 2)
    torch.testing.assert_close(pooled, expected, atol=1e-4, rtol=0)
    weights = torch.randn_like(expected)
    ours, theirs = (torch.autograd.grad((result * weights).sum(), pyramid) for result in (pooled, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_giou_3d_of_still_boxes_is_giou():
    a, b = random_boxes(20), random_boxes(30)
    ours = giou_3d(a[:, None, None].expand(-1, 1, 2, 4), b[None, :, None].expand(1, -1, 2, 4))
    torch.testing.assert_close(ours, torchvision.ops.generalized_box_iou(a, b))


def test_giou_3d_is_a_ratio_of_summed_areas():
    a = torch.tensor([[0.0, 0, 2, 2], [0, 0, 1, 1]])
    b = torch.tensor([[0.0, 0, 2, 2], [2, 0, 3, 1]])
    assert giou_3d(a, b).item() == pytest.approx(4 / 6 - 1 / 7)
    assert giou_3d(torch.zeros(2, 4), torch.zeros(2, 4)).item() == 0


@pytest.mark.parametrize("count", [0, 1, 150])
def test_paired_nms_is_greedy(count):
    pairs, scores, labels = random_boxes(count, 2, span=25), torch.rand(count), torch.randint(2, (count,))
    kept = []
    for index in scores.argsort(descending=True).tolist():
        if all(labels[index] != labels[other] or giou_3d(pairs[index], pairs[other]) <= 0.3 for other in kept):
            kept.append(index)
    assert paired_nms(pairs, scores, labels, 0.3).tolist() == kept


def test_mmcv_stand_in():
    boxes, scores = random_boxes(50, span=50), torch.rand(50)
    assert torch.equal(mmcv.ops.nms(boxes, scores, 0.5)[1], torchvision.ops.nms(boxes, scores, 0.5))
    features, rois = torch.randn(1, 3, 40, 40, requires_grad=True), torch.cat([torch.zeros(50, 1), boxes], 1)
    ours, theirs = (
        mmcv.ops.roi_align(features, rois, 5, 0.25, 2),
        torchvision.ops.roi_align(features, rois, 5, 0.25, 2, True),
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(pooled.square().sum(), features) for pooled in (ours, theirs)))
    with pytest.raises(NotImplementedError, match="compiled mmcv"):
        mmcv.ops.soft_nms(boxes, scores)
