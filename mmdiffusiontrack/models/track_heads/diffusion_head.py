"""The head that denoises pairs of boxes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor, nn
from torchvision.ops import nms

from mmdiffusiontrack.models.layers.denoising_stage import SILENT_LOGIT, DenoisingStage, PairPredictions, TimeEmbedding
from mmdiffusiontrack.models.losses.ranks import mean_over_ranks
from mmdiffusiontrack.models.task_modules.matchers import UNMATCHED, MatchInputs
from mmdiffusiontrack.models.task_modules.proposers import Proposals
from mmdiffusiontrack.models.task_modules.targets import PairTargets
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.ops.paired_boxes import box_iou, lie_within, to_centre_size, to_corners
from mmdiffusiontrack.registry import MODELS, TASK_UTILS
from mmdiffusiontrack.structures import UNKNOWN

Part = dict[str, Any] | None
DUPLICATE_IOU, DISTINCT_WEIGHT = 0.6, 10


class Denoising(NamedTuple):
    """One sampling step."""

    starts: Tensor  # (B, N, 2, 4) the noisy boxes
    stages: list[PairPredictions]


@MODELS.register_module()
class DiffusionTrackHead(nn.Module):
    """Refines noisy pairs of boxes into the same objects in two frames. The defaults are the paper's.

    Throughout, `frames` (B, 2) picks each pair's two frames from a FeatureTable, and `canvas` (2,) is
    the width and height of the network's input.

    Args:
        channels: Width of the feature pyramid and of the queries.
        strides: Of the pyramid's levels.
        roi_samples: Per bin and axis.
        roi_context: A RoI is its box, enlarged by this factor.
        finest_scale: Boxes below twice this size, in pixels, pool from the finest level.
        num_proposals: Per frame pair in training.
        renewal_thr: Between sampling steps, pairs below this association score start afresh.
    """

    def __init__(
        self,
        num_classes: int = 1,
        channels: int = 320,
        num_stages: int = 6,
        num_heads: int = 8,
        ffn_channels: int = 2048,
        roi_size: int = 7,
        roi_samples: int = 2,
        roi_context: float = 1.0,
        strides: Sequence[int] = (8, 16, 32),
        finest_scale: float = 112,
        num_proposals: int = 500,
        renewal_thr: float = 0.2,
        fusion: Part = None,
        noise: Part = None,
        proposer: Part = None,
        matcher: Part = None,
        loss_cls: Part = None,
        loss_giou: Part = None,
        l1_weight: float = 5.0,
    ) -> None:
        super().__init__()
        self.roi_size, self.strides, self.finest_scale = roi_size, strides, finest_scale
        self.roi_samples, self.roi_context = roi_samples, roi_context
        self.num_proposals, self.renewal_thr, self.l1_weight = num_proposals, renewal_thr, l1_weight
        fusion = _part(fusion, "SpatialTemporalFusion") | {"channels": channels, "roi_size": roi_size}
        self.time_embedding = TimeEmbedding(channels)
        self.stages = nn.ModuleList(
            DenoisingStage(channels, num_classes, num_heads, ffn_channels, MODELS.build(fusion))
            for _ in range(num_stages)
        )
        self.noise = TASK_UTILS.build(_part(noise, "CanvasNoise"))
        self.proposer = TASK_UTILS.build(_part(proposer, "PaddedProposer"))
        self.matcher = TASK_UTILS.build(_part(matcher, "DynamicKMatcher"))
        self.loss_cls = MODELS.build(_part(loss_cls, "FusedFocalLoss"))
        self.loss_giou = MODELS.build(_part(loss_giou, "GIoU3DLoss"))

    def forward(
        self, features: FeatureTable, frames: Tensor, boxes: Tensor, steps: Tensor, keep_share: float = 1.0
    ) -> list[PairPredictions]:
        """Each stage's predictions for noisy `boxes` (B, N, 2, 4) at diffusion `steps` (B, 2).

        Duplicate and weak pairs are dropped from stage to stage, until `keep_share` of them reach the last.
        """
        device = features.cells.device
        frames, boxes = frames.to(device), boxes.to(device)
        times = self.time_embedding(steps.to(device))
        queries: Any = None
        predictions: list[PairPredictions] = []
        for index, stage in enumerate(self.stages):
            if index and keep_share < 1:
                count = math.ceil(predictions[0].boxes.shape[1] * keep_share ** (index / (len(self.stages) - 1)))
                best = _most_useful(predictions[-1], count)[..., None, None]
                boxes, queries = boxes.take_along_dim(best, 1), queries.take_along_dim(best, 1)
            centres, sizes = to_centre_size(boxes)
            regions = to_corners(centres, sizes * self.roi_context)
            rois = features.pool(regions, frames[:, None], self.roi_size, self.finest_scale, self.roi_samples)
            queries, predicted = stage(rois.mean(-2) if queries is None else queries, rois, boxes, times)
            del rois  # the largest tensor, which would otherwise outlive the next stage's pooling
            predictions.append(predicted)
            boxes = predicted.boxes.detach()
        return predictions

    def denoise(
        self,
        features: FeatureTable,
        frames: Tensor,
        proposals: list[Proposals],
        canvas: Tensor,
        num_steps: int,
        generator: Generator,
        keep_share: float = 1.0,
    ) -> list[Denoising]:
        """Corrupt each frame pair's `proposals`, then run DDIM. The last stage of the last step is the result."""
        anchors, steps = map(torch.stack, zip(*proposals, strict=True))
        signal = self.noise.corrupt(anchors, steps, canvas, generator)
        schedule = [(steps * (num_steps - done) // num_steps - 1).clamp(min=0) for done in range(num_steps)]
        history: list[Denoising] = []
        for done, now in enumerate(schedule):
            if history:
                last = history[-1].stages[-1]
                clean = self.noise.encode(last.boxes.cpu(), anchors, canvas)
                signal = self.noise.ddim_step(signal, clean, schedule[done - 1], now, generator)
                weak = last.association_logits.sigmoid().cpu() < self.renewal_thr
                signal[weak] = torch.randn(signal[weak].shape, generator=generator)
            starts = self.noise.decode(signal, anchors, canvas)
            is_last = done == num_steps - 1
            history.append(Denoising(starts, self(features, frames, starts, now, keep_share if is_last else 1)))
        return history

    def loss(
        self, features: FeatureTable, frames: Tensor, targets: PairTargets, seeds: list[Tensor], canvas: Tensor
    ) -> dict[str, Tensor]:
        """Each loss, summed over the stages. `seeds` holds (S, 4) boxes for each frame pair, on the CPU."""
        proposals = [
            self.proposer.for_training(pairs[is_real], boxes, self.num_proposals, canvas)
            for pairs, is_real, boxes in zip(targets.boxes.cpu(), targets.labels.cpu() != UNKNOWN, seeds, strict=True)
        ]
        anchors, steps = map(torch.stack, zip(*proposals, strict=True))
        device, losses = features.cells.device, []
        starts = self.noise.decode(self.noise.corrupt(anchors, steps, canvas), anchors, canvas).to(device)
        canvas = canvas.to(device)
        for predicted in self(features, frames, starts, steps):
            losses.append(self.loss_by_feat(starts, predicted, targets, canvas))
            starts = predicted.boxes.detach()
        return {name: torch.stack([stage[name] for stage in losses]).sum() for name in losses[0]}

    def loss_by_feat(
        self, starts: Tensor, predicted: PairPredictions, targets: PairTargets, canvas: Tensor
    ) -> dict[str, Tensor]:
        """The losses of one stage, which was given `starts` (B, N, 2, 4)."""
        with torch.no_grad():
            found = predicted.boxes
            owners = self.matcher(MatchInputs(starts, found, predicted.log_scores, *targets[:2], canvas))
            matched, owners = owners != UNMATCHED, owners.clamp(min=0)
            # The earlier box of a new object shows nothing, and may lie anywhere.
            is_shown = torch.stack([matched & ~targets.is_new.gather(1, owners), matched], 2)[..., None]
            goals = torch.where(is_shown, targets.boxes.take_along_dim(owners[..., None, None], 1), found)
            classes = torch.arange(predicted.class_logits.shape[3], device=owners.device)
            positive = is_shown & (targets.labels.gather(1, owners)[..., None, None] == classes)
            is_unknown = lie_within(found.transpose(1, 2), targets.unknown).transpose(1, 2) & ~matched[..., None]
            overlaps = box_iou(found, goals) * matched[..., None]
        predicted = predicted._replace(
            class_logits=predicted.class_logits.masked_fill(is_unknown[..., None], SILENT_LOGIT),
            association_logits=predicted.association_logits.masked_fill(is_unknown.all(2), SILENT_LOGIT),
        )
        boxes, goals = predicted.boxes[matched], goals[matched]
        count = mean_over_ranks(matched.sum())
        return {
            "loss_cls": self.loss_cls(predicted, positive, overlaps) / (2 * count),
            "loss_l1": self.l1_weight * ((boxes - goals).abs() / canvas.repeat(2)).sum() / (2 * count),
            "loss_giou": self.loss_giou(boxes, goals, count),
        }


def _most_useful(predicted: PairPredictions, count: int) -> Tensor:
    """Indices (B, count) of the best pairs. Distinct ones come first, or copies of a few objects would fill them."""
    ranks = predicted.log_scores.amax((2, 3)).exp()
    for boxes, scores in zip(predicted.boxes, ranks, strict=True):
        scores[nms(boxes[:, 1], scores, DUPLICATE_IOU)] *= DISTINCT_WEIGHT
    return ranks.topk(count).indices


def _part(config: Part, default_type: str) -> dict[str, Any]:
    return {"type": f"mmdiffusiontrack.{default_type}", **(config or {})}
