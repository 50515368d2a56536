"""Runs the diffusion head on each frame, and hands what it finds to Algorithm 1."""

import math
from collections.abc import Callable
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import batched_nms

from mmdiffusiontrack.clock import check_time
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.samples import clock_of, to_instances
from mmdiffusiontrack.models.layers.denoising_stage import PairPredictions
from mmdiffusiontrack.models.task_modules.noise import NUM_STEPS
from mmdiffusiontrack.models.track_heads.diffusion_head import Denoising, DiffusionTrackHead
from mmdiffusiontrack.models.track_heads.seed_head import distinct
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.ops.paired_boxes import paired_nms
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.trackers.pair_linker import Found, PairLinker

MIN_SEED_SCORE = 0.05
# From the last frame's mean motion to the share of the diffusion steps to apply.
PERTURBATIONS: dict[str, Callable[[float], float]] = {
    "constant": lambda motion: 0.4,
    "linear": lambda motion: motion,
    "exponential": lambda motion: math.expm1(motion) / math.expm1(1),
    "logarithmic": lambda motion: math.log2(1 + motion),
}


@MODELS.register_module()
class DiffusionTracker:
    """Two passes a frame: on (previous, current) to continue tracks, and on (current, current) to detect.

    The defaults are the paper's best settings. Other keywords go to `PairLinker`.

    Args:
        num_proposals: Per pass. Like `num_steps`, it can change between frames.
        num_steps: Of DDIM sampling.
        num_passes: With 1, the pairs that continue tracks are the detections too. Not in the paper.
        keep_share: Of the proposals, that reach the last stage. Not in the paper.
        perturbation: "constant", "linear", "exponential" or "logarithmic".
        association_thr: Least association score of a pair.
        pair_score_thr: Least fused score of a pair that continues a track.
        detection_score_thr: Least fused score of a detection.
        nms_3d_thr: Of the suppression of pairs, on 3D GIoU.
        nms_2d_thr: Of the suppression of single boxes, on IoU.
        seed: Of the noise. A video gives the same tracks each time.
    """

    first_id = 1

    def __init__(
        self,
        num_proposals: int = 800,
        num_steps: int = 1,
        num_passes: int = 2,
        keep_share: float = 1.0,
        perturbation: str = "logarithmic",
        association_thr: float = 0.25,
        pair_score_thr: float = 0.7,
        detection_score_thr: float = 0.7,
        nms_3d_thr: float = 0.6,
        nms_2d_thr: float = 0.7,
        seed: int = 0,
        **linking: Any,
    ) -> None:
        if perturbation not in PERTURBATIONS:
            raise InputError(f"The perturbation must be one of {', '.join(PERTURBATIONS)}, not {perturbation!r}.")
        if num_passes not in (1, 2) or not 0 < keep_share <= 1:
            raise InputError(f"num_passes must be 1 or 2 and keep_share in (0, 1], not {num_passes} and {keep_share}.")
        self.num_passes, self.keep_share = num_passes, keep_share
        self.num_proposals, self.num_steps, self.perturbation = num_proposals, num_steps, perturbation
        self.association_thr, self.nms_3d_thr, self.nms_2d_thr = association_thr, nms_3d_thr, nms_2d_thr
        self.pair_score_thr, self.detection_score_thr = pair_score_thr, detection_score_thr
        self.seed = seed
        self.linker = PairLinker(**linking)
        self.reset()

    def reset(self) -> None:
        self.linker.reset()
        self.previous: FeatureTable | None = None
        self.random_state = torch.Generator().manual_seed(self.seed).get_state()
        self.denoising: list[Denoising] = []  # of the last frame: its detection pass, then any pair pass

    def track(
        self,
        model: Any,
        features: FeatureTable,
        seeds: Tensor,
        data_sample: DetDataSample,
        num_proposals: int | None = None,
        num_steps: int | None = None,
    ) -> InstanceData:
        """Track one frame, given its `features` and the `seeds` (S, 5), as canvas boxes and scores."""
        head: DiffusionTrackHead = model.fast.track_head
        count = self.num_proposals if num_proposals is None else num_proposals
        num_steps = self.num_steps if num_steps is None else num_steps
        if count < 1 or num_steps < 1:
            raise InputError(f"num_proposals and num_steps must be at least 1, not {count} and {num_steps}.")
        if data_sample.get("frame_id") == 0:
            self.reset()
        time, fps = clock_of(data_sample)
        check_time(time, self.linker.time)

        self.scale = scale = torch.tensor(data_sample.scale_factor, dtype=torch.float32).repeat(2)
        canvas = torch.tensor(data_sample.batch_input_shape[::-1], dtype=torch.float32)
        priors = torch.from_numpy(self.linker.active_boxes).float() * scale
        share = PERTURBATIONS[self.perturbation](min(self.linker.motion, 1))
        step = min(max(int(NUM_STEPS * share), 1), NUM_STEPS - 1)
        generator = torch.Generator().set_state(self.random_state)

        seeds = distinct(seeds, count // 2, MIN_SEED_SCORE)
        # After a change of size, the previous frame's features no longer line up; Kalman recovery takes over.
        previous = self.previous if self.previous and torch.equal(self.previous.levels, features.levels) else None
        links = previous is not None and len(priors) > 0
        detects = not links or self.num_passes == 2
        both, frames, proposals = features, [], []
        if detects:
            frames.append((0, 0))
            proposals.append(head.proposer.for_detecting(priors, seeds, count, step, canvas, generator))
        if previous and links:
            both, seeds = features.followed_by(previous), seeds[:0] if detects else seeds
            frames.append((1, 0))
            proposals.append(head.proposer.for_linking(priors, seeds, count, step, canvas, generator))
        self.denoising = head.denoise(
            both, torch.tensor(frames), proposals, canvas, num_steps, generator, self.keep_share
        )
        self.previous, self.random_state = features, generator.get_state()

        passes = [self._candidates(self.denoising[-1].stages[-1], index, scale) for index in range(len(frames))]
        boxes, scores, labels = passes[0]
        now = slice(0 if detects else 1, 2)  # which of a pair's boxes are in this frame
        boxes, scores, labels = (
            boxes[:, now].flatten(0, 1),
            scores[:, now].flatten(),
            labels.repeat_interleave(1 + detects),
        )
        kept = self._select(boxes, scores, labels, self.detection_score_thr)
        detections = Found(boxes[kept].double().numpy(), scores[kept].numpy(), labels[kept].numpy())
        boxes, scores, labels = passes[-1]
        kept = self._select(boxes[:, 0], scores[:, 0], labels, self.pair_score_thr if links else math.inf)
        pairs = Found(boxes[kept].double().numpy(), scores[kept, 1].numpy(), labels[kept].numpy())
        return to_instances(self.linker.update(pairs, detections, time, fps), features.cells.device)

    def _candidates(self, predicted: PairPredictions, index: int, scale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One pass's confident, distinct pairs: boxes (M, 2, 4) in the image's pixels, scores (M, 2), labels (M,)."""
        boxes, scores = predicted.boxes[index].cpu(), predicted.log_scores[index].exp().cpu()
        association = predicted.association_logits[index].sigmoid().cpu()
        labels = scores.sum(1).argmax(1)
        has_area = (boxes.isfinite().all(2) & (boxes[..., 2:] - boxes[..., :2] >= 1).all(2)).all(1)
        kept = ((association > self.association_thr) & has_area).nonzero()[:, 0]
        kept = kept[paired_nms(boxes[kept], association[kept], labels[kept], self.nms_3d_thr)]
        return boxes[kept] / scale, scores[kept, :, labels[kept]], labels[kept]

    def _select(self, boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
        kept = (scores > threshold).nonzero()[:, 0]
        return kept[batched_nms(boxes[kept], scores[kept], labels[kept], self.nms_2d_thr)]
