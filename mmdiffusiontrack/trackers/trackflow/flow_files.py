"""Trained TrackFlow costs: an ONNX graph, with a description in its metadata."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.shipped import WEIGHTS
from mmdiffusiontrack.runtime.onnx_import import onnxruntime

FORMAT = 2
METADATA_KEY = "mmdiffusiontrack.trackflow"


def find_flow(weights: str | Path) -> Path:
    """The file of a shipped name, of a folder that holds `trackflow.onnx`, or the path itself."""
    shipped = {path.stem: path for path in WEIGHTS.glob("trackflow*.onnx")}
    for path in (
        shipped.get(weights) if isinstance(weights, str) else None,
        Path(weights) / "trackflow.onnx",
        Path(weights),
    ):
        if path is not None and path.is_file():
            return path
    raise InputError(f"{weights} is neither a TrackFlow file nor one of {', '.join(sorted(shipped))}.")


@lru_cache(maxsize=8)
def open_flow(graph: bytes, name: str) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """A session, which holds no state and may be shared, and the description."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a frame is too small to share out
    options.enable_mem_pattern = False  # it would store a plan for every combination of sizes
    options.enable_cpu_mem_arena = False  # slower than malloc for such small tensors
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED  # reuses more of them
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        description = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(
            f"{name} is not a TrackFlow file. Training writes one, trackflow.onnx, in its work folder."
        ) from error
    if description["format"] > FORMAT:
        raise InputError(f"{name} is from a newer mmdiffusiontrack. Upgrade to open it.")
    return session, description
