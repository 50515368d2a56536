"""Modules as ONNX graphs."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmdiffusiontrack.errors import require
from mmdiffusiontrack.io.graphs import OPSET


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
) -> Any:
    """An ONNX model of `function(model, *example.values())`. It freezes `model`.

    `axes` names those of each input that may vary.
    """
    require("onnx", extra="export")
    import onnx  # optional: installing it may upgrade numpy

    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    axes = {name: axes.get(name, {}) for name in example} | axes  # the exporter takes them in order
    options: dict[str, Any] = {"input_names": list(example), "output_names": list(outputs), "dynamic_axes": axes}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module, path = _Part(function, model).eval().requires_grad_(False), f"{folder}/graph.onnx"
        torch.onnx.export(module, (list(example.values()),), path, opset_version=OPSET, verbose=False, **options)
        graph = onnx.load(path)
    for node in graph.graph.node:  # the exporter's notes hold the paths of source files
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    return graph


def in_a_row(*models: Any) -> Any:
    """One ONNX model, in which each of `models` feeds its outputs to the next one's inputs of the same names."""
    from onnx import compose

    for index, model in enumerate(models):
        model.ir_version = models[0].ir_version
        compose.add_prefix(model, f"{index}/", rename_inputs=False, rename_outputs=False, inplace=True)
    joined = models[0]
    for model in models[1:]:
        joined = compose.merge_models(joined, model, [(output.name,) * 2 for output in joined.graph.output])
    return joined
