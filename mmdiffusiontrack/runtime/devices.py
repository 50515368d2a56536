"""Where a network runs, and on what."""

import ctypes
import platform
import re
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.limits import cpu_quotas, usable_cores
from mmdiffusiontrack.runtime.onnx_import import onnxruntime

ENGINES = ("onnxruntime", "torch")
CUDA_PROVIDER = "CUDAExecutionProvider"


@cache
def _has_cuda_driver() -> bool:
    """Asked of the driver itself, as importing torch takes seconds."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def _named(device: Any) -> str:
    name = str(device).strip().lower()
    return f"cuda:{name}" if name.isdigit() else name


def torch_device(device: Any = None) -> str:
    """`device`, if torch has it. By default, a GPU where there is one."""
    import torch

    if cpu_quotas():  # which torch does not see
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    if device is None:
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.empty(0).to(_named(device))
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"torch cannot use the device {device}: {reason}. Try cpu, cuda, cuda:1 or mps.") from error
    return _named(device)


def _onnx_has(device: str) -> bool:
    is_cuda = re.fullmatch(r"cuda(:\d+)?", device) is not None
    return device == "cpu" or (is_cuda and CUDA_PROVIDER in onnxruntime.get_available_providers())


def onnx_device(device: Any = None) -> str:
    """`device`, if ONNX Runtime has it. By default, a GPU where it has one."""
    if device is None:
        return "cuda" if _onnx_has("cuda") and _has_cuda_driver() else "cpu"
    if not _onnx_has(_named(device)):
        raise InputError(
            f"ONNX Runtime cannot use the device {device}. It runs on cpu, and on cuda after: "
            "pip uninstall onnxruntime; pip install onnxruntime-gpu"
        )
    return _named(device)


def onnx_providers(device: str) -> list[Any]:
    if device == "cpu":
        return ["CPUExecutionProvider"]
    return [(CUDA_PROVIDER, {"device_id": int(device.partition(":")[2] or 0)}), "CPUExecutionProvider"]


def choose_engine(engine: str | None, device: Any) -> tuple[str, str]:
    """For a network that runs on both: ONNX Runtime, unless only torch reaches the device or the machine's GPU."""
    if engine not in (None, *ENGINES):
        raise InputError(f"The engine must be {' or '.join(ENGINES)}, not {engine!r}.")
    if engine is None and find_spec("torch") and find_spec("mmdet"):
        if device is None and onnx_device() == "cpu":
            may_have_gpu = "torch" in sys.modules or _has_cuda_driver() or platform.mac_ver()[2] == "arm64"
            device = torch_device() if may_have_gpu else "cpu"
        if device is not None and not _onnx_has(_named(device)):
            engine = "torch"
    return ("torch", torch_device(device)) if engine == "torch" else ("onnxruntime", onnx_device(device))
