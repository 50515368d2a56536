"""ONNX graphs, run on the CPU by ONNX Runtime."""

import os

import onnxruntime

OPSET = 18


def usable_cores() -> int:
    """The threads that a network may use: `OMP_NUM_THREADS`, as for torch, or else this process's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS") or cores or 1)


def open_network(graph: bytes | str) -> onnxruntime.InferenceSession:
    """A session for a large graph, given its bytes or its path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # other work needs the cores between calls
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
