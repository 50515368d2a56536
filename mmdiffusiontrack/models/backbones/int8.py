"""A ResNet in 8-bit integers, as an ONNX graph. On a CPU it is over twice as fast as in float32."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.graphs import OPSET

WEIGHT_STEPS = 63  # 7 bits: without VNNI, a CPU's sums of two full 8-bit products overflow


class Int8Network:
    """Traces a `network` of convolutions, with BatchNorm folded in, ReLUs, sums and max pools."""

    def __init__(self, network: nn.Module) -> None:
        self.traced = fx.symbolic_trace(network)
        for node in list(self.traced.graph.nodes):
            if isinstance(self._operation(node), nn.Identity):
                node.replace_all_uses_with(node.args[0])
                self.traced.graph.erase_node(node)
        self.traced.recompile()
        *nodes, last = self.traced.graph.nodes
        self.outputs: Sequence[fx.Node] = last.args[0]
        # A ReLU costs nothing where it is part of the rounding, so what it reads is not rounded first.
        self.rounded = [n for n in nodes if not any(isinstance(self._operation(user), nn.ReLU) for user in n.users)]

    def _operation(self, node: fx.Node) -> Any:
        return self.traced.get_submodule(str(node.target)) if node.op == "call_module" else node.target

    @torch.no_grad()
    def measure(self, images: Tensor) -> Tensor:
        """The typical extremes (activations, 2) on `images` (B, 3, H, W)."""
        ranges = []
        rounded = set(self.rounded)

        class Recorder(fx.Interpreter):
            def run_node(self, node: fx.Node) -> Any:
                result = super().run_node(node)
                if node in rounded:
                    ranges.append([result.amin((1, 2, 3)).mean().item(), result.amax((1, 2, 3)).mean().item()])
                return result

        Recorder(self.traced).run(images)
        return torch.tensor(ranges)

    def graph(self, ranges: Tensor) -> Any:
        """An ONNX model from float `images` to float `maps0`, `maps1`..., given `measure`'s result."""
        from onnx import TensorProto, helper, numpy_helper

        nodes: list[Any] = []
        constants: list[Any] = []

        def add(kind: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
            names = [v if isinstance(v, str) else f"int8/{len(nodes)}.{index}" for index, v in enumerate(inputs)]
            constants.extend(numpy_helper.from_array(v, n) for v, n in zip(inputs, names, strict=True) if v is not n)
            nodes.append(helper.make_node(kind, names, [name or f"int8/{len(nodes)}"], **attributes))
            return nodes[-1].output[0]

        values: dict[Any, str] = {}
        codings = {node: _coding(*ends) for node, ends in zip(self.rounded, ranges.tolist(), strict=True)}
        for node in list(self.traced.graph.nodes)[:-1]:
            operation, inputs = self._operation(node), [values[source] for source in node.args]
            if node.op == "placeholder":
                value = "images"
            elif isinstance(operation, nn.Conv2d):
                weights = [
                    add("DequantizeLinear", *part, axis=0) for part in _weights(operation, codings[node.args[0]][0])
                ]
                value = add("Conv", *inputs, *weights, **_window(operation), group=operation.groups)
            elif isinstance(operation, nn.MaxPool2d):
                value, codings[node] = add("MaxPool", *inputs, **_window(operation)), codings[node.args[0]]
            elif isinstance(operation, nn.ReLU):
                value = inputs[0]  # its coding holds nothing below 0
            elif operation in (operator.add, operator.iadd):
                value = add("Add", *inputs)
            else:
                raise InputError(f"This backbone cannot run in int8, as it uses {operation}.")
            if node in codings:
                value = add("DequantizeLinear", add("QuantizeLinear", value, *codings[node]), *codings[node])
            values[node] = value
        outputs = [add("Identity", values[node], name=f"maps{level}") for level, node in enumerate(self.outputs)]
        sources, results = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in names]
            for names in (["images"], outputs)
        )
        graph = helper.make_graph(nodes, "backbone", sources, results, constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8)


def _coding(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """The step and the code of zero, for 256 codes that span `low` to `high`."""
    low = min(low, 0)
    step = max(high - low, 1e-6) / 255
    return np.array(step, np.float32), np.array(min(round(-low / step), 255), np.uint8)


def _weights(conv: nn.Conv2d, input_step: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """Codes, steps and zeros of the kernel and of the bias, with a step for each output channel."""
    assert conv.bias is not None, "BatchNorm must be folded in"
    kernel, bias = conv.weight.detach().cpu().numpy(), conv.bias.detach().cpu().numpy()
    # A dead channel's step stays large enough for its bias to fit in 32 bits.
    steps = np.maximum(np.abs(kernel).max((1, 2, 3)) / WEIGHT_STEPS, (np.abs(bias) + 1e-6) / input_step / 2**30)
    steps = steps.astype(np.float32)  # numpy 1 widens them
    # Each weight passes its rounding error on to the next, whose input is much the same.
    totals = (kernel.reshape(len(kernel), -1) / steps[:, None]).cumsum(1, float).round()
    codes = np.diff(totals, axis=1, prepend=0).reshape(kernel.shape)
    return [
        (codes.astype(np.int8), steps, np.zeros(len(steps), np.int8)),
        ((bias / (steps * input_step)).round().astype(np.int32), steps * input_step, np.zeros(len(steps), np.int32)),
    ]


def _window(layer: Any) -> dict[str, Any]:
    names = {"kernel_shape": "kernel_size", "strides": "stride", "dilations": "dilation", "pads": "padding"}
    window = {key: np.broadcast_to(getattr(layer, name), 2).tolist() for key, name in names.items()}
    return window | {"pads": 2 * window["pads"]}
