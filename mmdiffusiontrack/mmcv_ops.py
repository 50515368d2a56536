"""A stand-in for mmcv's compiled operators, which `mmdet.models` imports and pip cannot build."""

import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

NAME = "mmcv._ext"


class _Operators(ModuleType):
    """NMS and RoIAlign on torchvision, under mmcv's signatures."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return torchvision.ops.nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)

    @staticmethod
    def roi_align_forward(features: Tensor, rois: Tensor, output: Tensor, *_: Tensor, **options: Any) -> None:
        output.copy_(_roi_align(features, rois, **options))

    @staticmethod
    def roi_align_backward(
        output_grad: Tensor, rois: Tensor, _y: Tensor, _x: Tensor, input_grad: Tensor, **options: Any
    ) -> None:
        # Average pooling is linear, so its gradient is the same at any input.
        with torch.enable_grad():
            features = torch.zeros_like(input_grad, requires_grad=True)
            pooled = _roi_align(features, rois, **options)
        input_grad.copy_(torch.autograd.grad(pooled, features, output_grad)[0])

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: _refuse(name)


def _refuse(operator: str) -> NoReturn:
    raise NotImplementedError(f"mmcv's {operator} needs the compiled mmcv; mmcv-lite has only NMS and RoIAlign here.")


def _roi_align(
    features: Tensor,
    rois: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> Tensor:
    if pool_mode == 0:
        _refuse("RoIAlign with max pooling")
    size = (aligned_height, aligned_width)
    return torchvision.ops.roi_align(features, rois, size, spatial_scale, sampling_ratio, aligned)


def install() -> None:
    """Register the stand-in, unless the real operators exist. Call before importing `mmdet.models`."""
    vars(pkgutil).setdefault("find_loader", find_spec)  # gone in Python 3.14, but mmengine and mmcv look for them by it
    if NAME not in sys.modules and find_spec(NAME) is None:
        module = _Operators(NAME)
        module.__spec__ = ModuleSpec(NAME, None)
        sys.modules[NAME] = module
