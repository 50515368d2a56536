"""Fast read-only copies of modules, in the precision that suits the device."""

import copy
import math
from itertools import pairwise
from typing import Any, TypeVar

from mmdiffusiontrack import registry  # noqa: F401  # puts mmcv's stand-in before mmdet.models

# isort: split
import torch
from mmcv.cnn import ConvModule
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from mmdiffusiontrack.errors import InputError

ModuleT = TypeVar("ModuleT", bound=nn.Module)

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
PACK_FROM = 1_000_000  # weights; smaller layers gain nothing
PACKED_ROWS = 96
# Weights. Beside packed copies, memory is short: folding copies too, and large convolutions have small maps anyway.
FOLD_UP_TO = 500_000


def has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # oneDNN also accepts bfloat16 on CPUs that only emulate it, more slowly than float32.
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return device.type == "cpu" and any(getattr(torch.cpu, name, bool)() for name in probes)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`precision` is a key of PRECISIONS, or "auto" for bfloat16 where the device has it in hardware."""
    if precision == "auto":
        return torch.bfloat16 if has_native_bfloat16(device) else torch.float32
    if precision not in PRECISIONS:
        raise InputError(f"The precision must be auto, {', '.join(PRECISIONS)}, not {precision!r}.")
    return PRECISIONS[precision]


class PackedLinear(nn.Module):
    """A linear layer on oneDNN, its weights laid out once. torch's default kernel skips AVX-512 on AMD CPUs.

    These are the operators that `torch.compile` emits for frozen weights; calling them needs no compiler.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), PACKED_ROWS)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), self.packed, self.bias, "none", [], "")


def _followed_by_norms(module: Any) -> list[tuple[str, str]]:
    """The names of those of its children of which the first feeds only the second, as far as that is certain."""
    names = [name for name, _ in module.named_children()]
    if type(module) is ConvModule:
        return [("conv", module.norm_name)] if module.with_norm and module.order[:2] == ("conv", "norm") else []
    if type(module) in (ResNet, BasicBlock, Bottleneck):
        return [
            (f"conv{number}", f"bn{number}") for number in (1, 2, 3) if {f"conv{number}", f"bn{number}"} <= {*names}
        ]
    return list(pairwise(names)) if type(module) is nn.Sequential else []


def _fold_batch_norms(network: nn.Module, limit: float) -> None:
    """Each into a copy of its convolution, which may be shared, as RTMDet's are among three BatchNorms."""
    for module in list(network.modules()):
        for first, second in _followed_by_norms(module):
            conv, norm = getattr(module, first), getattr(module, second)
            is_plain = type(conv) is nn.Conv2d and type(norm) in (nn.BatchNorm2d, nn.SyncBatchNorm)
            if is_plain and norm.track_running_stats and conv.weight.numel() <= limit:
                setattr(module, first, fuse_conv_bn_eval(conv, norm))
                setattr(module, second, nn.Identity())


def inference_copy(module: ModuleT, dtype: torch.dtype, pack: bool = True) -> ModuleT:
    """A copy of `module` with BatchNorm folded in and fast layouts. Unchanged weights are shared.

    Packed layers stay on the CPU, so `pack` only a module that is on its final device.
    """
    if getattr(module, "keeps_precision", False):
        return module
    module.to(memory_format=torch.channels_last)  # first, so that the copy can share the layout
    shared = {id(p): nn.Parameter(p.detach(), requires_grad=False) for p in module.parameters()}
    fast = copy.deepcopy(module, shared)
    fast.eval()
    _fold_batch_norms(fast, FOLD_UP_TO if pack else math.inf)
    fast.to(dtype).to(memory_format=torch.channels_last)
    can_pack = (
        pack
        and torch.backends.mkldnn.is_available()
        and (dtype == torch.float32 or (dtype == torch.bfloat16 and has_native_bfloat16(torch.device("cpu"))))
    )
    for parent in list(fast.modules()) if can_pack else []:
        for name, child in parent.named_children():
            if type(child) is nn.Linear and child.weight.is_cpu and child.weight.numel() >= PACK_FROM:
                setattr(parent, name, PackedLinear(child))
    return fast
