"""The objects of a frame stand on one plane, and so correct each other's distances. Not in the paper."""

import torch
from torch import Tensor, nn

# The ground is y = height + roll * x + pitch * z, in metres. Of these three, there are two priors:
# that of the training camera's mounting, whose spreads are learned, and one so wide that it suits any camera.
GROUND_PRIOR, USUAL_SPREADS, WIDE_SPREADS = (1.65, 0.0, 0.0), (0.1, 0.02, 0.01), (1.5, 0.04, 0.2)
USUAL_LOG_ODDS = 1.0


class SharedGround(nn.Module):
    """The base of models that fit that plane, whatever the camera's height and pitch."""

    def __init__(self) -> None:
        super().__init__()
        self.log_roughness = nn.Parameter(torch.zeros(2))  # of the ground: everywhere, and growing with depth
        self.log_usual_spreads = nn.Parameter(torch.zeros(3))
        self.mounting = nn.Parameter(torch.zeros(3))  # its offset from GROUND_PRIOR, in USUAL_SPREADS
        self.shared_logit = nn.Parameter(torch.zeros(()))

    def by_ground(self, feet: Tensor, spreads: Tensor, slack: Tensor, firsts: Tensor) -> Tensor:
        """Corrections (N,) to log depths with deviations `spreads`, which put the objects' `feet` (N, 3) in metres.

        An object put 1% too far sinks 1% of the camera's height. `slack` is the variance of each foot's own height
        above the ground, and `firsts` is as in `SeenBoxes`.
        """
        # The small system needs float64, which some GPUs lack.
        return self._on_cpu(feet.cpu(), spreads.cpu(), slack.cpu(), firsts.cpu()).to(feet.device)

    def _on_cpu(self, feet: Tensor, spreads: Tensor, slack: Tensor, firsts: Tensor) -> Tensor:
        x, y, z = feet.double().unbind(1)
        terms = torch.stack([torch.ones_like(x), x, z], 1)
        usual, prior = terms.new_tensor(USUAL_SPREADS), terms.new_tensor(GROUND_PRIOR)
        priors = torch.stack([prior + usual * self.mounting.cpu(), prior])[:, None]  # (2 priors, 1, 3)
        precisions = (
            torch.stack([usual * self.log_usual_spreads.cpu().exp(), terms.new_tensor(WIDE_SPREADS)])[:, None] ** -2
        )
        roughness = self.log_roughness.cpu().exp()
        ground_variances = (0.05 * roughness[0]) ** 2 + (0.002 * roughness[1] * z) ** 2 + slack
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
