"""The clean pairs that noise is added to, and how many steps of it.

Each method returns pairs (count, 2, 4) in canvas pixels and steps (2,), on the CPU. `seeds` (S, 4)
are a dense head's boxes in the later frame, best first; the paper's model has none.
"""

from typing import Any

import torch
from torch import Generator, Tensor

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.models.task_modules.noise import NUM_STEPS
from mmdiffusiontrack.models.task_modules.padding import PADDINGS, repeat
from mmdiffusiontrack.registry import TASK_UTILS

Proposals = tuple[Tensor, Tensor]


def _still(boxes: Tensor) -> Tensor:
    """Boxes (N, 4) as pairs that do not move."""
    return boxes[:, None].expand(-1, 2, 4)


@TASK_UTILS.register_module()
class PaddedProposer:
    """The paper's: the targets, or copies of the tracks' last boxes, then padding.

    Args:
        padding: "gaussian", "poisson", "uniform", "full", "repeat" or "upright".
        prior_share: Share of the proposals that copy tracks, when continuing them.
        detection_copies: Copies of each track when detecting.
    """

    def __init__(self, padding: str = "gaussian", prior_share: float = 0.75, detection_copies: int = 4) -> None:
        if padding not in PADDINGS:
            raise InputError(f"The padding must be one of {', '.join(PADDINGS)}, not {padding!r}.")
        if not 0 <= prior_share <= 1:
            raise InputError(f"prior_share must be between 0 and 1, not {prior_share}.")
        self.padding, self.prior_share, self.detection_copies = PADDINGS[padding], prior_share, detection_copies

    def for_training(self, targets: Tensor, seeds: Tensor, count: int, canvas: Tensor) -> Proposals:
        return self._fill(targets, count, canvas, None), torch.randint(NUM_STEPS, (2,))

    def for_linking(
        self, priors: Tensor, seeds: Tensor, count: int, step: int, canvas: Tensor, generator: Generator
    ) -> Proposals:
        """Proposals on (previous frame, current frame). `priors` (T, 4) are the tracks' last boxes."""
        copies = repeat(_still(priors), round(self.prior_share * count) if len(priors) else 0, canvas, generator)
        return self._start(torch.cat([_still(seeds), copies])[:count], count, step, canvas, generator)

    def for_detecting(
        self, priors: Tensor, seeds: Tensor, count: int, step: int, canvas: Tensor, generator: Generator
    ) -> Proposals:
        """Proposals on (current frame, current frame)."""
        copies = priors.repeat(self.detection_copies if self.prior_share else 0, 1)
        return self._start(_still(torch.cat([seeds, copies])[:count]), count, step, canvas, generator)

    def _start(self, known: Tensor, count: int, step: int, canvas: Tensor, generator: Generator) -> Proposals:
        step = step if len(known) else NUM_STEPS - 1  # with nothing known, start from pure noise
        return self._fill(known, count, canvas, generator), torch.tensor([step, step])

    def _fill(self, known: Tensor, count: int, canvas: Tensor, generator: Generator | None) -> Tensor:
        if len(known) > count:
            return known[torch.randperm(len(known), generator=generator)[:count]]
        return torch.cat([known, self.padding(known, count - len(known), canvas, generator)])


@TASK_UTILS.register_module()
class BaselineProposer(PaddedProposer):
    """The paper's "Baseline": both boxes start from the earlier frame's, and only the later one is corrupted."""

    SLIGHT_STEPS = 40

    def for_training(self, targets: Tensor, seeds: Tensor, count: int, canvas: Tensor) -> Proposals:
        pairs, steps = super().for_training(_still(targets[:, 0]), seeds, count, canvas)
        steps[0] = torch.randint(self.SLIGHT_STEPS, ())
        return pairs, steps

    def for_linking(
        self, priors: Tensor, seeds: Tensor, count: int, step: int, canvas: Tensor, generator: Generator
    ) -> Proposals:
        return repeat(_still(priors), count, canvas, generator), torch.tensor([0, step])


@TASK_UTILS.register_module()
class SeededProposer(PaddedProposer):
    """Trains on what tracking will see: seeds, and tracks that keep up with their object, lag behind it or are false.

    Each kind of track is there at random, so that the number of proposals on a spot says little of what is there.

    Args:
        rival_share: Of the objects, that are also paired with the earlier box of their nearest neighbour.
    """

    def __init__(self, rival_share: float = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.rival_share = rival_share

    def for_training(self, targets: Tensor, seeds: Tensor, count: int, canvas: Tensor) -> Proposals:
        seeds = _still(seeds[: count // 2])
        tracks = [(targets, 0.6), (_still(targets[:, 0]), 0.6), (seeds, 0.4)]
        if self.rival_share and len(targets) > 1:
            nearest = torch.cdist(targets[:, 1], targets[:, 0]).fill_diagonal_(torch.inf).argmin(1)
            tracks.append((torch.stack([targets[nearest, 0], targets[:, 1]], 1), self.rival_share))
        known = [seeds, *(pairs[torch.rand(len(pairs)) < share] for pairs, share in tracks)]
        step = int(torch.rand(()) ** 2 * NUM_STEPS)  # tracking uses early steps
        return self._fill(torch.cat(known), count, canvas, None), torch.tensor([step, step])
