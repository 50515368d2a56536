"""ONNX Runtime, imported safely."""

import ctypes
import os
import sys
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
# Under conda, pip's ONNX Runtime would load the system's older C++ library, and conda's OpenCV would then fail.
if (_conda_library := Path(sys.prefix, "lib/libstdc++.so.6")).exists():
    ctypes.CDLL(str(_conda_library))

import onnxruntime

onnxruntime.disable_telemetry_events()  # in case the program had imported it already

__all__ = ["OPSET", "onnxruntime"]

OPSET = 18
