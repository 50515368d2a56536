"""A small network that tells objects of any class apart by their looks."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.tracing import to_onnx

BANDS = 4  # from top to bottom
STRIDE = 8


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


@MODELS.register_module()
class Embedder(BaseModel):
    """From crops (N, 3, H, W) to embeddings (N, D). It learns which part of each band of a crop is the object.

    Args:
        size: The crops' width and height.
        temperature: Of the contrastive loss, on cosines.
    """

    def __init__(
        self,
        size: tuple[int, int] = (32, 64),
        channels: int = 64,
        width: int = 64,
        temperature: float = 0.08,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(data_preprocessor)
        self.size, self.temperature = size, temperature
        narrow, middle = channels // 4, channels // 2
        self.stem = nn.Sequential(
            _convolution(3, narrow, 2),
            _convolution(narrow, middle, 2),
            _convolution(middle, middle),
            _convolution(middle, channels, 2),
        )
        self.context = nn.Sequential(_convolution(channels, channels), _convolution(channels, channels))
        self.attention = nn.Conv2d(channels, 1, 1)
        self.output = nn.Sequential(nn.Linear(BANDS * channels, width), nn.BatchNorm1d(width, affine=False))

    def embed(self, crops: Tensor) -> Tensor:
        cells = self.stem(crops)
        context = self.context(cells)
        cells_per_band = self.size[0] * self.size[1] // STRIDE**2 // BANDS
        weights = self.attention(context).reshape(-1, 1, BANDS, cells_per_band).softmax(3)
        return self.output(((cells + context).flatten(2).unflatten(2, (BANDS, -1)) * weights).sum(3).flatten(1))

    def forward(self, inputs: Tensor, mode: str = "tensor") -> Any:
        """For "loss", `inputs` is (B, objects, 2, 3, H, W): two views of each object, which must find each other."""
        if mode != "loss":
            return self.embed(inputs)
        embeddings = F.normalize(self.embed(inputs.flatten(0, 2).contiguous(memory_format=torch.channels_last)).float())
        logits = (embeddings @ embeddings.T / self.temperature).fill_diagonal_(-torch.inf)
        return {"loss_contrast": F.cross_entropy(logits, torch.arange(len(logits), device=logits.device) ^ 1)}

    def as_onnx(self) -> bytes:
        example = {"crops": torch.zeros(3, 3, *self.size[::-1])}
        return to_onnx(Embedder.embed, self, example, ["embeddings"], {"crops": {0: "N"}}).SerializeToString()
