"""What an object's own pixels say of its distance."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet18

from mmdiffusiontrack.io.checkpoints import hub_weights
from mmdiffusiontrack.io.crops import DEVIATIONS, MEANS
from mmdiffusiontrack.models.distance.geometry import TYPICAL_SPREAD

SCALE = 0.2  # of the networks' outputs that are logs or shares of a box
TRUNK = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2")
HIDDEN = 128


class Reading(NamedTuple):
    """Of N objects, each (N, width). Only the first is used; the others teach the network where to look."""

    correction: Tensor  # to the log depth that the class's usual height gives
    log_spread: Tensor  # of that, over TYPICAL_SPREAD
    foot: Tensor  # how far below the box the ground under the object's centre lies, in box heights
    log_height: Tensor  # over the class's usual one
    edges: Tensor  # (N, 4) from the box to the true one, in its sizes
    shape: Tensor  # (N, 5) the log width and length over the height, and three terms of the heading
    class_logits: Tensor


def scaled_error(errors: Tensor, spreads: Tensor) -> Tensor:
    """Laplace's negative log likelihood, weighted so that hard objects still teach the mean."""
    return (errors.abs() / spreads + spreads.log()) * (spreads.detach() / TYPICAL_SPREAD).sqrt()


def _block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]


class CropReader(nn.Module):
    """The frozen first half of a ResNet-18 on each object's crop, and a small network that also knows the box.

    Args:
        size: Of the crops, a multiple of 16 pixels.
        margin: The crop's sides over the box's.
        repository: On Hugging Face, of the ResNet. Only training fetches it.
    """

    means: Tensor
    deviations: Tensor

    def __init__(self, box_width: int, num_classes: int, size: int, margin: float, repository: str) -> None:
        super().__init__()
        self.size, self.margin, self.repository = size, margin, repository
        self.trunk, whole = nn.Sequential(), resnet18()
        for name in TRUNK:
            self.trunk.add_module(name, getattr(whole, name).requires_grad_(False))
        blocks = [*_block(128, 48, 1), *_block(48, 96, 3, 2), *_block(96, 64, 3)]
        self.from_maps = nn.Sequential(
            nn.Dropout2d(0.1), *blocks, nn.Flatten(), nn.Dropout(0.1), nn.Linear(64 * (size // 16) ** 2, HIDDEN)
        )
        self.from_box, self.widths = nn.Linear(box_width, HIDDEN), [1, 1, 1, 1, 4, 5, num_classes]
        self.mlp = nn.Sequential(nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU())
        self.output = nn.Linear(HIDDEN, sum(self.widths))
        self.output.weight.data *= 0.1
        for name, values in (("means", MEANS), ("deviations", DEVIATIONS)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def load_pretrained(self) -> None:
        published = hub_weights(self.repository)
        self.trunk.load_state_dict({name: published[name] for name in self.trunk.state_dict()})

    def look(self, crops: Tensor) -> Tensor:
        """The trunk's maps (N, 128, size / 8, size / 8) of `crops` (N, size, size, 3), which are RGB bytes."""
        return self.trunk((crops.permute(0, 3, 1, 2).float() - self.means) / self.deviations)

    def forward(self, maps: Tensor, boxes: Tensor) -> Reading:
        """From the crops' `maps`, and the features (N, box_width) of their `boxes`."""
        hidden = self.mlp(self.from_maps(maps.float()) + self.from_box(boxes))
        raw = Reading(*self.output(hidden).split(self.widths, 1))
        scaled = {name: SCALE * getattr(raw, name) for name in ("correction", "foot", "log_height", "edges")}
        return raw._replace(**scaled)

    @staticmethod
    def loss(reading: Reading, truth: Mapping[str, Tensor]) -> Tensor:
        """`truth` has the fields of a reading, but `label` for the class and nothing for the spread."""
        spreads = TYPICAL_SPREAD * reading.log_spread.exp()
        lengths = [(getattr(reading, name) - truth[name]) / SCALE for name in ("foot", "log_height", "edges")]
        others = torch.cat([*lengths, reading.shape - truth["shape"]], 1)
        return (
            scaled_error(reading.correction - truth["correction"], spreads).mean()
            + 4 * F.smooth_l1_loss(others, torch.zeros_like(others), beta=0.1)
            + 0.5 * F.cross_entropy(reading.class_logits, truth["label"])
        )
