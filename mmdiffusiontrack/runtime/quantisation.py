"""A ResNet's graph in 8-bit integers, by ONNX Runtime's quantiser. On a CPU it is over twice as fast as in floats."""

import logging
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.runtime.graph_edits import folded
from mmdiffusiontrack.runtime.networks import OnnxNetwork

OPERATIONS = {"Conv", "BatchNormalization", "Relu", "MaxPool", "Add", "Identity"}


def _rounded(model: onnx.ModelProto) -> list[str]:
    """The tensors that are rounded, in the order that they are computed. A ReLU is a part of the rounding."""
    nodes = model.graph.node
    if others := {node.op_type for node in nodes} - OPERATIONS:
        raise InputError(f"This backbone cannot run in int8, as it uses {', '.join(others)}. Set int8=False.")
    passing = {node.input[0] for node in nodes if node.op_type in ("Relu", "BatchNormalization")}
    computed = [node.output[0] for node in nodes if node.op_type != "Identity"]
    return [model.graph.input[0].name, *(name for name in computed if name not in passing)]


def measure_ranges(model: onnx.ModelProto, images: np.ndarray) -> np.ndarray:
    """(tensors, 2) the typical least and greatest values on `images` (B, 3, H, W), for `quantised`."""
    probe, names = onnx.ModelProto(), _rounded(model)
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[1:])
    network = OnnxNetwork(probe.SerializeToString(), "cpu")
    return np.mean([[(t.min(), t.max()) for t in (image, *network(image[None]))] for image in images], 0)


class _OneImage:
    """The quantiser insists on data, though every range is given."""

    def __init__(self, name: str) -> None:
        self._inputs: Iterator[Any] = iter([{name: np.zeros((1, 3, 64, 64), np.float32)}])

    def get_next(self) -> Any:
        return next(self._inputs, None)


def quantised(model: onnx.ModelProto, ranges: np.ndarray) -> onnx.ModelProto:
    from onnxruntime.quantization import QuantType, quantize_static

    ends = zip(_rounded(model), ranges.astype(np.float32), strict=True)
    overrides = {name: [{"rmin": np.minimum(low, np.float32(0)), "rmax": high}] for name, (low, high) in ends}
    model = folded(model)
    for node in model.graph.node:
        if node.op_type == "Relu":
            overrides[node.input[0]] = overrides[node.output[0]]
        elif node.op_type == "MaxPool":
            del overrides[node.output[0]]  # it keeps its input's coding
    logging.disable(logging.WARNING)  # it advises the preparation that `folded` has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantize_static(
                model,
                f"{folder}/int8.onnx",
                _OneImage(model.graph.input[0].name),
                per_channel=True,
                reduce_range=True,  # 7 bits: without VNNI, a CPU's sums of two full 8-bit products overflow
                activation_type=QuantType.QUInt8,
                extra_options={"TensorQuantOverrides": overrides},
            )
            return onnx.load(f"{folder}/int8.onnx")
    finally:
        logging.disable(logging.NOTSET)
