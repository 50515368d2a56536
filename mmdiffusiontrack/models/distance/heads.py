"""From a frame's features to each object's distance."""

import torch
from torch import Tensor, nn
from torchvision.ops import roi_align

from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class DistanceHead(nn.Module):
    """The paper's: RoI pooling and an MLP that gives the mean and log variance in metres.

    Args:
        stride: Of the neck's output, in input pixels.
        mean: Of the training distances, and `deviation` their spread. They scale the untrained outputs.
    """

    def __init__(
        self,
        in_channels: int,
        stride: int = 4,
        roi_size: int = 4,
        channels: int = 128,
        hidden: int = 1024,
        dropout: float = 0.0,
        mean: float = 30.0,
        deviation: float = 19.0,
    ) -> None:
        super().__init__()
        self.stride, self.roi_size, self.mean, self.deviation = stride, roi_size, mean, deviation
        self.mlp = nn.Sequential(
            nn.Dropout2d(dropout),
            nn.Conv2d(in_channels, 2 * channels, 1),
            nn.ELU(),
            nn.Conv2d(2 * channels, channels, 1),
            nn.ELU(),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(channels * roi_size**2, hidden),
            nn.ELU(),
        )
        self.output = nn.Linear(hidden, 2)
        for parameter in self.output.parameters():
            nn.init.zeros_(parameter)

    def regress(self, features: Tensor, boxes: list[Tensor]) -> Tensor:
        """Two raw outputs (N, 2) for the `boxes` of each of a batch's frames, in input pixels."""
        return self.output(
            self.mlp(roi_align(features.float(), boxes, self.roi_size, 1 / self.stride, 2, aligned=True))
        ).float()

    def forward(self, features: Tensor, boxes: list[Tensor], prior: Tensor | None) -> Tensor:
        means, log_variances = self.regress(features, boxes).unbind(1)
        return torch.stack(
            [self.mean + self.deviation * means, log_variances + 2 * torch.tensor(self.deviation).log()], 1
        )


@MODELS.register_module()
class CorrectionHead(DistanceHead):
    """Ours: the pixels correct the geometry's log range by at most `limit`, and leave its variance alone.

    A few labelled scenes are soon learned by heart, and a variance fitted to them would be far too small. So is
    the height of their objects: corrections are centred within a frame, and the geometry sets its scale.
    """

    def __init__(self, limit: float = 0.05, **options: int) -> None:
        super().__init__(**options)
        self.limit = limit

    def forward(self, features: Tensor, boxes: list[Tensor], prior: Tensor | None) -> Tensor:
        assert prior is not None, "CorrectionHead needs the model's geometry"
        raw = self.regress(features, boxes)
        frames = raw.split([len(found) for found in boxes]) if len(boxes) > 1 else [raw]
        centred = torch.cat([part - part.mean(0) for part in frames])
        return prior + self.limit * centred.tanh() * prior.new_tensor([1, 0])
