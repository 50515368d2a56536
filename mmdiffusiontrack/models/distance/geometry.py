"""What boxes alone say of their objects' distances. Not in the paper."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS

BORDER_PIXELS = 2
TYPICAL_SPREAD = 0.06  # of a log range
# The ground is y = height + roll * x + pitch * z, in metres. Of these three, there are two priors:
# that of the training camera's mounting, whose spreads are learned, and one so wide that it suits any camera.
GROUND_PRIOR, USUAL_SPREADS, WIDE_SPREADS = (1.65, 0.0, 0.0), (0.1, 0.02, 0.01), (1.5, 0.04, 0.2)
USUAL_LOG_ODDS = 1.0


class SeenBoxes(NamedTuple):
    """N boxes as their cameras saw them, in the original images' pixels."""

    bboxes: Tensor  # (N, 4)
    labels: Tensor  # (N,)
    intrinsics: Tensor  # (N or 1, 3, 3)
    image_sizes: Tensor  # (N or 1, 2) width, height
    firsts: Tensor  # (N,) the index of the first box of the same frame


@MODELS.register_module()
class BoxGeometry(nn.Module):
    """The pinhole range of an object of its class's usual height, corrected in two ways.

    A small network corrects for the box's shape, angular size and bearing, and for being cut off. Then the
    objects of a frame correct each other, as they stand on one plane, whatever the camera's height and pitch.

    Args:
        heights: Usual height of each class, in metres.
        min_spread: Least deviation, as a share of the range. Objects differ more than any one training set shows.
    """

    heights: Tensor

    def __init__(self, heights: Sequence[float], channels: int = 32, min_spread: float = 0.06) -> None:
        super().__init__()
        self.min_spread = min_spread
        self.register_buffer("heights", torch.tensor(heights, dtype=torch.float32))
        self.mlp = nn.Sequential(
            nn.Linear(5 + len(heights), channels),
            nn.SiLU(),
            nn.Linear(channels, channels),
            nn.SiLU(),
            nn.Linear(channels, 4),
        )
        self.log_roughness = nn.Parameter(torch.zeros(2))  # of the ground: everywhere, and growing with depth
        self.log_usual_spreads = nn.Parameter(torch.zeros(3))
        self.mounting = nn.Parameter(torch.zeros(3))  # its offset from GROUND_PRIOR, in USUAL_SPREADS
        self.shared_logit = nn.Parameter(torch.zeros(()))

    def forward(self, seen: SeenBoxes) -> Tensor:
        """The mean and log variance (N, 2) of the log of each range in metres."""
        corners = seen.bboxes.unflatten(1, (2, 2))
        rays = (corners - seen.intrinsics[:, None, :2, 2]) / seen.intrinsics.diagonal(0, 1, 2)[:, None, :2]
        (widths, heights), bearings = (rays[:, 1] - rays[:, 0]).unbind(1), rays.mean(1)
        # A box that ends on the border was clipped; one that passes it is whole.
        is_cut = (corners[:, 0].abs() <= BORDER_PIXELS) | ((corners[:, 1] - seen.image_sizes).abs() <= BORDER_PIXELS)
        shape = [
            heights.log().clamp(-4.2, -0.7) + 2.5,
            (widths / heights).log().clamp(-2.0, 1.5),
            2 * bearings[:, 0].abs().clamp(max=0.9),
        ]
        outputs = self.mlp(torch.cat([torch.stack(shape, 1), is_cut, F.one_hot(seen.labels, len(self.heights))], 1))
        corrections, foot_corrections, own_spreads, spreads = outputs.float().unbind(1)

        log_depths = (self.heights[seen.labels] / heights).log() + (0.2 * corrections).tanh()
        foot_depths = (
            log_depths + 0.3 * (0.3 * foot_corrections).tanh()
        ).exp()  # the nearest corner is what a box ends on
        feet = torch.stack([bearings[:, 0], rays[:, 1, 1], torch.ones_like(heights)], 1) * foot_depths[:, None]
        # That small system needs float64, which some GPUs lack.
        on_cpu = (values.cpu() for values in (feet, TYPICAL_SPREAD * own_spreads.exp(), is_cut[:, 1], seen.firsts))
        log_depths = log_depths + self._by_ground(*on_cpu).to(log_depths.device)
        variances = (TYPICAL_SPREAD * spreads.exp()) ** 2 + self.min_spread**2
        return torch.stack([log_depths + bearings.square().sum(1).log1p() / 2, variances.log()], 1)

    def _by_ground(self, feet: Tensor, spreads: Tensor, is_cut: Tensor, firsts: Tensor) -> Tensor:
        """Corrections (N,) to the log depths. An object put 1% too far sinks 1% of the camera's height."""
        x, y, z = feet.double().unbind(1)
        terms = torch.stack([torch.ones_like(x), x, z], 1)
        usual, prior = terms.new_tensor(USUAL_SPREADS), terms.new_tensor(GROUND_PRIOR)
        priors = torch.stack([prior + usual * self.mounting.cpu(), prior])[:, None]  # (2 priors, 1, 3)
        precisions = (
            torch.stack([usual * self.log_usual_spreads.cpu().exp(), terms.new_tensor(WIDE_SPREADS)])[:, None] ** -2
        )
        roughness = self.log_roughness.cpu().exp()
        ground_variances = (0.05 * roughness[0]) ** 2 + (0.002 * roughness[1] * z) ** 2 + 1e4 * is_cut
        sinkings, camera_heights = y - (priors * terms).sum(2), priors[..., 0]

        def by_frame(values: Tensor) -> Tensor:
            """Each box gets the sum of `values` (2, N, ...) over its frame."""
            return torch.zeros_like(values).index_add(1, firsts, values)[:, firsts]

        for _ in range(2):  # the weights depend on the height that they help to find
            variances = ground_variances + (camera_heights * spreads) ** 2
            weighted = terms / variances[..., None]
            normal = by_frame(weighted[..., None] * terms[:, None]) + precisions.diag_embed()
            moments = by_frame(weighted * sinkings[..., None])
            tilts, determinants = _solve(normal, moments)
            corrections = camera_heights * spreads**2 * ((tilts * terms).sum(2) - sinkings) / variances
            camera_heights = (priors[..., 0] + tilts[..., 0]).detach().clamp(min=1)
        misfits = by_frame(sinkings**2 / variances + variances.log()) - (moments * tilts).sum(2)
        log_evidence = (precisions.log().sum(2) - determinants.log() - misfits) / 2
        # Under the usual mounting, a ground that seems too low may also mean that all objects are put too far.
        shared = -self.shared_logit.cpu().sigmoid() * tilts[0, :, 0] / priors[0, 0, 0]
        is_usual = (log_evidence[0] - log_evidence[1] + USUAL_LOG_ODDS).sigmoid()
        corrections = torch.lerp(corrections[1], corrections[0] + shared, is_usual)
        limits = 2 * spreads  # for objects that are not on the ground
        return (limits * (corrections / limits).tanh()).float()


def _solve(matrices: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Solutions (..., 3) and determinants of symmetric systems (..., 3, 3), by Cramer's rule, which ONNX can hold."""
    first, second = matrices[..., [1, 2, 0], :], matrices[..., [2, 0, 1], :]
    cofactors = first[..., [1, 2, 0]] * second[..., [2, 0, 1]] - first[..., [2, 0, 1]] * second[..., [1, 2, 0]]
    determinants = (cofactors[..., 0, :] * matrices[..., 0, :]).sum(-1)
    return (cofactors * vectors[..., None, :]).sum(-1) / determinants[..., None], determinants
