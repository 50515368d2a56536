"""Modules as ONNX graphs."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmdiffusiontrack.errors import require
from mmdiffusiontrack.runtime.onnx_import import OPSET


def has_modern_exporter() -> bool:
    """The one that torch 2.9 made its default. The older one traces only our plainest networks."""
    return torch.__version__ >= "2.9"


class _Part(nn.Module):
    def __init__(self, function: Callable[..., Any], model: nn.Module) -> None:
        super().__init__()
        self.function, self.model = function, model

    def forward(self, inputs: list[Tensor]) -> Any:
        return self.function(self.model, *inputs)


def to_onnx(
    function: Callable[..., Any],
    model: nn.Module,
    example: dict[str, Tensor],
    outputs: Sequence[str],
    axes: dict[str, dict[int, str]],
    hollow: bool = False,
) -> Any:
    """An ONNX model of `function(model, *example.values())`. It freezes `model`.

    `axes` names those of each input that may vary. If `hollow`, the weights are inputs too, for `filled` to put back.
    """
    require("onnx", *["onnxscript"] * has_modern_exporter(), extra="train")
    import onnx  # optional: installing it may upgrade numpy

    from mmdiffusiontrack.runtime.graph_edits import hollowed

    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    axes = {name: axes.get(name, {}) for name in example} | axes  # the exporter takes them in order
    options: dict[str, Any] = {"input_names": list(example), "output_names": list(outputs), "dynamic_axes": axes}
    if hollow:  # or else the exporter would fold them into each other
        options |= {"optimize": False} if has_modern_exporter() else {"do_constant_folding": False}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module, path = _Part(function, model).eval().requires_grad_(False), f"{folder}/graph.onnx"
        torch.onnx.export(module, (list(example.values()),), path, opset_version=OPSET, verbose=False, **options)
        graph = onnx.load(path)
    if hollow:
        graph = hollowed(graph, model.state_dict().keys())
        if has_modern_exporter():
            from onnxscript.optimizer import optimize

            graph = optimize(graph)
    parts = graph.graph
    for part in (parts, *parts.node, *parts.input, *parts.output, *parts.value_info, *parts.initializer):
        part.ClearField("metadata_props")  # the exporter's notes hold the paths of source files
        part.ClearField("doc_string")
    return graph
