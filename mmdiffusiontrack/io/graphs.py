"""ONNX graphs, run on the CPU by ONNX Runtime."""

import ctypes
import sys
from pathlib import Path

from mmdiffusiontrack.io.limits import usable_cores

# Under conda, pip's ONNX Runtime would load the system's older C++ library, and conda's OpenCV would then fail.
if (_conda_library := Path(sys.prefix, "lib/libstdc++.so.6")).exists():
    ctypes.CDLL(str(_conda_library))

import onnxruntime

OPSET = 18


def open_network(graph: bytes | str, threads: int | None = None) -> onnxruntime.InferenceSession:
    """A session for a large graph, given its bytes or its path. By default, it uses all cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or usable_cores()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # other work needs the cores between calls
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
