"""Changes to ONNX graphs that need no torch."""

import tempfile
from collections.abc import Collection, Mapping

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from mmdiffusiontrack.runtime.onnx_import import onnxruntime

WEIGHT_PREFIX = "model."  # before the name that a weight has in its checkpoint


def hollowed(model: onnx.ModelProto, names: Collection[str]) -> onnx.ModelProto:
    """With the weights `names` as inputs, for `filled` to put back."""
    for weight in [w for w in model.graph.initializer if w.name.removeprefix(WEIGHT_PREFIX) in names]:
        model.graph.input.append(helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims))
        model.graph.initializer.remove(weight)
    return model


def filled(model: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    for place in [place for place in model.graph.input if place.name.startswith(WEIGHT_PREFIX)]:
        dtype = helper.tensor_dtype_to_np_dtype(place.type.tensor_type.elem_type)
        values = weights[place.name.removeprefix(WEIGHT_PREFIX)].astype(dtype)
        model.graph.initializer.append(numpy_helper.from_array(values, place.name))
        model.graph.input.remove(place)
    return model


def folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its BatchNorms and constant expressions worked into the weights."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
        3,
    )
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        result = onnx.load(options.optimized_model_filepath)
    del result.opset_import[:]
    result.opset_import.extend(model.opset_import)
    return result


def in_a_row(*models: onnx.ModelProto) -> onnx.ModelProto:
    """One model, in which each of `models` feeds its outputs to the next one's inputs of the same names."""
    for index, model in enumerate(models):
        model.ir_version = models[0].ir_version
        compose.add_prefix(model, f"{index}/", rename_inputs=False, rename_outputs=False, inplace=True)
    joined = models[0]
    for model in models[1:]:
        joined = compose.merge_models(joined, model, [(output.name, output.name) for output in joined.graph.output])
    return joined


def joined_encoder(graphs: dict[str, onnx.ModelProto]) -> dict[str, bytes]:
    """The files of an export. DiffusionTrack's encoder is traced in three pieces, as only its backbone is quantised."""
    if "backbone" in graphs:
        graphs["encoder"] = in_a_row(*(graphs.pop(name) for name in ("normaliser", "backbone", "neck")))
    return {name: graph.SerializeToString() for name, graph in graphs.items()}
