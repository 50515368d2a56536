"""What our TrackFlow and the paper's share: the contract of `trackers.trackflow.layout`, in torch."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmdiffusiontrack.models.trackflow.membership import Membership
from mmdiffusiontrack.trackers.trackflow import layout

Rows = Tensor | None  # indices, or None for all

CENTRE_SIZE = torch.tensor(layout.CENTRE_SIZE, dtype=torch.float32)
FACT_FEATURES = layout.FACTS_WIDTH - 9


class FlowInputs(NamedTuple):
    """See `trackers.trackflow.layout`."""

    tracks: Tensor
    detections: Tensor
    rows: Tensor
    columns: Tensor
    cues: Tensor
    facts: Tensor


class Facts(NamedTuple):
    """The columns of `frame_facts`."""

    elapsed: Tensor  # seconds
    period: Tensor
    cluster: Tensor
    weight: Tensor  # with which each track counts, so that no crowd seems larger than those of training
    features: Tensor
    view: Tensor  # 0, 0, width, height, NaN; or all NaN

    @classmethod
    def of(cls, facts: Tensor) -> "Facts":
        return cls(*facts.split([1, 1, 1, 1, FACT_FEATURES, 5], 1))


class ScoredLinks(NamedTuple):
    link_logits: Tensor  # (P,)
    costs: Tensor  # (P, ...) that sum to the negative log likelihoods, in nats
    scene: dict[str, Tensor]  # its next state
    workings: Any  # what `outcomes` needs
    early_logits: Sequence[Tensor] = ()  # (P, 1) each: guesses at the links on the way, to guide training


class Constants(nn.Module):
    """Named tensors that move between devices with their owner, and stay out of its checkpoints."""

    def __init__(self, **values: Any) -> None:
        super().__init__()
        for name, value in values.items():
            self.register_buffer(name, torch.as_tensor(value, dtype=torch.float32), persistent=False)

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name)


class Heads(nn.Linear):
    """Linear layers of several `widths` on one input, in one product."""

    def __init__(self, channels: int, *widths: int) -> None:
        super().__init__(channels, sum(widths))
        self.widths = list(widths)

    def forward(self, hidden: Tensor) -> Sequence[Tensor]:  # type: ignore[override]
        return super().forward(hidden).split(self.widths, 1)

    def parts(self) -> list[tuple[Tensor, Tensor]]:
        """Each one's weight and bias."""
        return list(zip(self.weight.split(self.widths), self.bias.split(self.widths), strict=True))


def pick(values: Tensor, rows: Rows) -> Tensor:
    return values if rows is None else values.index_select(0, rows)


def gather(rows: Rows, *parts: Tensor) -> Sequence[Tensor]:
    """The `rows` of each of `parts`."""
    return [pick(part, rows) for part in parts]


def layer(linear: nn.Linear, bias: Tensor, *inputs: Tensor) -> Tensor:
    """A ReLU layer on the joined `inputs`, with a `bias` that other parts of the network supply."""
    return torch.addmm(bias, torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0], linear.weight.T).relu()


class FlowNetwork(BaseModel):
    """Scores a frame's candidate links, and gives every track's possible next states.

    Args:
        cues: Names of the optional cues: "distance", or a user's own. Any may be absent.
        teacher: Runs the network on labelled clips, and gives its losses.
        settings: Of the tracker, to store with the weights.
    """

    state_width: int
    scene_clusters: dict[str, Any] | None = None

    def __init__(
        self,
        cues: Sequence[str],
        teacher: Any,
        settings: dict[str, Any] | None,
        data_preprocessor: dict[str, Any] | None,
    ) -> None:
        super().__init__(data_preprocessor)
        self.cues, self.teacher, self.settings = list(cues), teacher, dict(settings or {})

    def forward(self, inputs: Any, mode: str = "loss") -> Any:
        """On the next steps of an `AssociationDataset`: the losses, or with "predict" their sums for a metric."""
        return self.teacher.losses(self, inputs) if mode == "loss" else [self.teacher.totals(self, inputs)]

    @abstractmethod
    def first_scene(self) -> dict[str, Tensor]:
        """The named parts of a scene's state, before its first frame."""

    @abstractmethod
    def score(self, inputs: FlowInputs, scene: dict[str, Tensor], members: Membership) -> ScoredLinks: ...

    @abstractmethod
    def outcomes(self, workings: Any, links: Rows = None, missed: Rows = None, born: Rows = None) -> Tensor:
        """The next states of the tracks that take `links`, of the `missed` tracks, and of the detections `born`."""
