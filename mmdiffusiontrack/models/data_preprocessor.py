"""Batching for clips."""

from typing import Any

import torch
from mmdet.models.data_preprocessors import TrackDataPreprocessor
from torch import Tensor

from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class ClipDataPreprocessor(TrackDataPreprocessor):
    """mmdet's, with ImageNet's statistics by default. Batches of ready-made backbone `features` pass through."""

    def __init__(self, **options: Any) -> None:
        imagenet = {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375), "bgr_to_rgb": True}
        super().__init__(**{**imagenet, "pad_size_divisor": 32, **options})

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        if "features" in data:
            is_mixed = torch.is_autocast_enabled() or torch.is_autocast_cpu_enabled()
            features = data["features"] if is_mixed else [level.float() for level in data["features"]]
            return {"inputs": {"features": features}, "data_samples": data["data_samples"]}
        return super().forward(data, training)


def normalised(preprocessor: Any, canvas: Tensor) -> Tensor:
    """(1, 3, H, W) from a BGR `canvas` (H, W, 3) of bytes."""
    blue, green, red = canvas.permute(2, 0, 1)[None].split(1, 1)
    planes = [red, green, blue] if preprocessor._channel_conversion else [blue, green, red]
    # Plane by plane, as ONNX Runtime is slow to broadcast over so short an axis.
    means, deviations = preprocessor.mean.flatten(), preprocessor.std.flatten()
    return torch.cat([(plane.float() - means[index]) / deviations[index] for index, plane in enumerate(planes)], 1)
