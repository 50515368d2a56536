"""What TrackFlow learns of a scene while it runs: its border, its detector and its objects' ways."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mmdiffusiontrack.models.trackflow.membership import Members
from mmdiffusiontrack.models.trackflow.network import CENTRE_SIZE, Constants

STATISTICS = 24
RETENTION = 0.98  # of the statistics, a frame
PRIOR_COUNT = 0.02
VIEW_SHRINKAGE, TOP_SCORE_DECAY = 3e-4, 1e-4  # a frame, so that one wild box is forgotten
BORDER_RANGE = 0.2  # in box sizes, within which the border is noticed


class Placed(NamedTuple):
    """M detections, relative to their scene."""

    boxes: Tensor  # (M, 4) centre, width, height
    features: list[Tensor]  # (M, ...) that are the same at any image scale


class Viewfinder(nn.Module):
    """Judges boxes against the image's border, and scores against the scene's highest.

    Its state is the extremes: the largest -x1, -y1, x2, y2 and score so far. They stand in for an unknown border.
    """

    feature_width = 18

    def __init__(self) -> None:
        super().__init__()
        # Each is a linear map of a detection's row.
        centre, size, score = torch.block_diag(CENTRE_SIZE, torch.ones(1, 1)).split([2, 2, 1], 1)
        outward, sides = torch.tensor([-1.0, -1, 1, 1, 1]).diag(), torch.cat([size, size, score], 1)
        self.fixed = Constants(
            to_parts=torch.cat([centre, size, outward, sides * BORDER_RANGE, size, score, -score], 1),
            part_offsets=[0] * 13 + [0.002, 0, 0, 0.01, 1.005],  # so that scores of 0 and 1 have logs
            to_spans=outward @ sides,
            span_offsets=[0, 0, 0, 0, 0.01],
            forgetting=torch.eye(5) - outward @ sides * torch.tensor([VIEW_SHRINKAGE] * 4 + [TOP_SCORE_DECAY]),
            to_traits=[[1, 0, 0], [-1, 0, 0], [0, 0.7, 0], [0, 0, 0.5]],  # the aspect ratio, and the score's two logs
        )

    def forward(self, detections: Tensor, extremes: Tensor, given: Tensor, members: Members) -> tuple[Placed, Tensor]:
        """Place `detections` (M, 5) in the view that is `given` (B, 5), or else inferred. Also the next extremes."""
        fixed = self.fixed
        parts = torch.addmm(fixed.part_offsets, detections, fixed.to_parts)
        boxes, outermost, sides, positives = parts.split([4, 5, 5, 4], 1)
        extremes = torch.maximum(extremes @ fixed.forgetting, members.largest(outermost))
        view = members.spread(torch.where(given.isnan(), extremes, given))
        margins, spans = view - outermost, torch.addmm(fixed.span_offsets, view, fixed.to_spans)
        places, traits = margins / spans, positives.log() @ fixed.to_traits
        features = [places, (margins / sides).tanh(), (sides / spans).log(), traits]
        return Placed(boxes, features), extremes


class SceneStatistics(nn.Module):
    """Running counts of what has happened to the scene's tracks.

    The network chooses what to count: sure links, say, those that jitter, or misses far from the border. It reads the
    counts' logs, whose differences are rates. Its state is the counts (B, STATISTICS).
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.events = nn.Linear(channels, STATISTICS)
        nn.init.constant_(self.events.bias, -1)

    def forward(self, counts: Tensor, news: Tensor, weights: Tensor, members: Members) -> tuple[Tensor, Tensor]:
        """Add the `news` of N tracks, with their scene's `weights` (B, 1). Returns the logs, and the counts."""
        counts = RETENTION * counts + weights * members.sum(self.events(news).sigmoid())
        return (counts + PRIOR_COUNT).log(), counts
