"""`mmdiffusiontrack export`: trained models as ONNX."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.apis import composing, runs
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import read_checkpoint
from mmdiffusiontrack.io.exports import can_export_networks, write_export
from mmdiffusiontrack.io.files import check_writable, whole_file
from mmdiffusiontrack.io.flow_files import find_flow
from mmdiffusiontrack.io.shipped import FLOWS, NETWORKS
from mmdiffusiontrack.models import DiffusionTrack, DistSynth, OnePassTracker
from mmdiffusiontrack.models.distance.stream import describe, export_distsynth
from mmdiffusiontrack.models.mot.export import export_diffusiontrack
from mmdiffusiontrack.models.trackflow.export import export_flow
from mmdiffusiontrack.models.trackflow.format1_checkpoints import export_format1, is_format1
from mmdiffusiontrack.models.trackflow.network import FlowNetwork


def export(
    model: str | Path, out: Path, checkpoint: str | Path | None = None, cfg_options: dict[str, Any] | None = None
) -> Path:
    """Write a shipped `model`, or a config's with its `checkpoint`, into the folder `out`. Returns what to load."""
    check_writable(out)
    if model in FLOWS and checkpoint is None:
        return _write_flow(find_flow(model).read_bytes(), out)
    config_file, weights = NETWORKS.get(str(model), (Path(model), None))
    if config_file.suffix != ".py":
        raise InputError(f"The model must be a config, or one of {', '.join([*NETWORKS, *FLOWS])}, not {model}.")
    config = runs.load_config(config_file, cfg_options)
    if checkpoint and is_format1(stored := read_checkpoint(checkpoint)["state_dict"]):
        return _write_flow(export_format1(stored, config.model), out)
    network = runs.build_model(config, checkpoint or weights, "cpu")
    if isinstance(network, FlowNetwork) and not network.scene_clusters:
        return _write_flow(export_flow(network), out)
    if not can_export_networks():
        raise InputError("Exporting this model needs torch 2.9 or later, and `pip install onnx onnxscript`.")
    if isinstance(network, DistSynth):
        write_export(out, "DistSynth", _as_bytes(export_distsynth(network)), describe(network, config.size))
    elif isinstance(network, DiffusionTrack) and isinstance(network.tracker, OnePassTracker):
        options = dict(network.tracker.options)
        flow = find_flow(options.pop("weights", "trackflow")).read_bytes()
        facts = {"classes": composing.class_names(config), "size": _canvas_size(config), "tracker": options}
        write_export(out, "DiffusionTrack", _as_bytes(export_diffusiontrack(network)) | {"trackflow": flow}, facts)
    else:
        raise InputError(
            f"{model} cannot be exported. DistSynth can, DiffusionTrack with OnePassTracker, "
            "and TrackFlow without scene clusters (with them, its training writes the graph)."
        )
    return out


def _write_flow(graph: bytes, out: Path) -> Path:
    with whole_file(out / "trackflow.onnx") as partial:
        partial.write_bytes(graph)
    return out / "trackflow.onnx"


def _as_bytes(graphs: dict[str, Any]) -> dict[str, bytes]:
    return {name: graph.SerializeToString() for name, graph in graphs.items()}


def _canvas_size(config: Any) -> tuple[int, int]:
    steps = composing.test_pipeline(config)
    if [step["type"].rpartition(".")[2] for step in steps] != ["LoadClip", "Letterbox", "PackClip"]:
        raise InputError("To be exported, a test pipeline must be LoadClip, Letterbox and PackClip.")
    return steps[1]["size"]
