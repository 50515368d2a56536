"""Our DistSynth, for any camera: each object's box, the ground that a frame's objects share, and any crop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.cues.distance import PinholeNetwork
from mmdiffusiontrack.models.distance.crop_reader import SCALE, CropReader, scaled_error
from mmdiffusiontrack.models.distance.geometry import TYPICAL_SPREAD, UNSEEN_FOOT, SeenBoxes
from mmdiffusiontrack.models.distance.ground import SharedGround
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.networks import TorchNetwork

BOX_FEATURES = 5  # and one for each class


class Estimate(NamedTuple):
    """Each (N,)."""

    log_ranges: Tensor
    spreads: Tensor  # the mean size of their errors
    log_heights: Tensor
    corrections: Tensor  # the log ranges over those that the boxes and their classes' usual heights give


def box_features(seen: SeenBoxes, num_classes: int) -> Tensor:
    """All are angles, or free of scale, so that they hold for any lens."""
    rays = seen.rays()
    (widths, heights), bearings = (rays[:, 1] - rays[:, 0]).unbind(1), rays[..., 0].mean(1)
    shape = [
        heights.log().clamp(-4.2, -0.3) + 2.5,
        (widths / heights).log().clamp(-2.0, 1.5),
        2 * bearings.clamp(-1, 1),
    ]
    return torch.cat([torch.stack(shape, 1), seen.are_cut(), F.one_hot(seen.labels, num_classes)], 1)


class Surveyor(SharedGround):
    """Weighs what a box, its score, the boxes in front of it and the ground say.

    Args:
        heights: Usual height of each class, in metres.
    """

    heights: Tensor

    def __init__(self, heights: Sequence[float], channels: int = 32) -> None:
        super().__init__()
        self.register_buffer("heights", torch.tensor(heights, dtype=torch.float32))
        inputs = BOX_FEATURES + len(heights) + 3
        self.mlp = nn.Sequential(nn.Linear(inputs, channels), nn.SiLU(), nn.Linear(channels, channels), nn.SiLU())
        self.output = nn.Linear(channels, 6)
        self.output.weight.data *= 0.1
        self.doubt = nn.Linear(2, 1, bias=False)  # of an object that does not fit the ground, or stands alone on it
        nn.init.zeros_(self.doubt.weight)

    def forward(self, seen: SeenBoxes, scores: Tensor, covers: Tensor) -> Estimate:
        """`scores` (N,) are NaN for exact boxes. `covers` (N,) are the shares of the boxes that others hide."""
        rays, features, has_score = seen.rays(), box_features(seen, len(self.heights)), ~scores.isnan()
        trouble = [has_score.float(), torch.where(has_score, 2 - 2 * scores.clamp(0, 1), 0), covers.clamp(max=1)]
        parts = [features[:, :2], features[:, 2:3].abs(), features[:, 3:], torch.stack(trouble, 1)]
        correction, foot, own_spread, spread, slack, view = self.output(self.mlp(torch.cat(parts, 1))).unbind(1)

        log_angles, bearings = (rays[:, 1, 1] - rays[:, 0, 1]).log(), rays.mean(1)
        usual_log_depths = self.heights[seen.labels].log() - log_angles
        own_spreads = TYPICAL_SPREAD * own_spread.exp()
        foot_depths = (usual_log_depths + SCALE * correction + 0.1 * foot).exp()  # a box ends on the nearest corner
        feet = torch.stack([bearings[:, 0], rays[:, 1, 1], torch.ones_like(foot)], 1) * foot_depths[:, None]
        slack = (0.02 * (2 * slack).exp()) ** 2 + UNSEEN_FOOT * seen.are_cut()[:, 1]
        by_ground = self.by_ground(feet, own_spreads, slack, seen.firsts)
        corrections = SCALE * correction + by_ground

        company = torch.zeros_like(foot).index_add(0, seen.firsts, torch.ones_like(foot))[seen.firsts]
        doubts = self.doubt(torch.stack([(by_ground / own_spreads).abs().detach(), 1 / company], 1))[:, 0]
        return Estimate(
            usual_log_depths + corrections + bearings.square().sum(1).log1p() / 2,
            TYPICAL_SPREAD * (spread + doubts).exp(),
            self.heights[seen.labels].log() + corrections.detach() + SCALE * view,
            corrections,
        )

    @staticmethod
    def losses(estimate: Estimate, log_ranges: Tensor, log_heights: Tensor) -> Tensor:
        """(N,). A height is taught as a share of the range, since a track's mean height is to correct its range."""
        errors = estimate.log_ranges - log_ranges
        return (
            scaled_error(errors, estimate.spreads)
            + (estimate.log_heights - log_heights - errors.detach()).abs() / SCALE
        )


@MODELS.register_module()
class PinholeDistSynth(nn.Module):
    """`tools/train_distsynth.py` trains it.

    Args:
        heights: Usual height of each class, by name, in metres.
        reader: Options of `CropReader`. If None, no pixel is read.
    """

    widenings: Tensor
    hidden_widening: Tensor
    trust: Tensor

    def __init__(self, heights: dict[str, float], reader: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.classes, self.surveyor = tuple(heights), Surveyor(list(heights.values()))
        self.reader = None if reader is None else CropReader(BOX_FEATURES + len(heights), len(heights), **reader)
        # From a spread to a deviation, for exact and for detected boxes of each class.
        self.register_buffer("widenings", torch.ones(2, len(heights)))
        self.register_buffer("hidden_widening", torch.ones(()))  # a further factor, for a box that is wholly covered
        self.register_buffer("trust", torch.zeros(()))  # the reader's share in a log range

    def estimate_boxes(
        self,
        boxes: Tensor,
        labels: Tensor,
        scores: Tensor,
        covers: Tensor,
        intrinsics: Tensor,
        size: Tensor,
        *crops: Tensor,
    ) -> list[Tensor]:
        """`in_metres`, for the boxes of one frame."""
        seen = SeenBoxes(boxes, labels, intrinsics[None], size[None], torch.zeros_like(labels))
        estimate, readings = self.surveyor(seen, scores, covers), None
        if self.reader is not None:
            readings = self.reader(self.reader.look(*crops), box_features(seen, len(self.classes))).correction[:, 0]
        return [self.in_metres(estimate, labels, scores, covers, readings)]

    def in_metres(
        self, estimate: Estimate, labels: Tensor, scores: Tensor, covers: Tensor, readings: Tensor | None = None
    ) -> Tensor:
        """Distances, their deviations and the objects' heights (3, N). `readings` (N,) are the reader's corrections."""
        shifts = 0 if readings is None else self.trust * (readings - estimate.corrections)
        distances = (estimate.log_ranges + shifts).exp()
        widenings = torch.where(scores.isnan(), self.widenings[0][labels], self.widenings[1][labels])
        widenings = widenings * self.hidden_widening ** covers.clamp(max=1)
        return torch.stack([distances, distances * estimate.spreads * widenings, (estimate.log_heights + shifts).exp()])

    def facts(self) -> dict[str, Any]:
        """Those of a `PinholeNetwork`."""
        size, margin = (0, 1.0) if self.reader is None else (self.reader.size, self.reader.margin)
        return {"classes": self.classes, "crop_size": size, "margin": margin}

    def as_network(self, size: object = None) -> PinholeNetwork:
        """Unlike `DistSynth`, it takes frames as they are, and needs no `size`."""
        return PinholeNetwork(**self.facts(), estimator=TorchNetwork(PinholeDistSynth.estimate_boxes, self))
