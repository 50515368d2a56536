"""`mmdiffusiontrack export`: trained models as ONNX."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.errors import InputError, require
from mmdiffusiontrack.io.files import check_writable, whole_file
from mmdiffusiontrack.io.shipped import FAST_GEARS, FLOWS, NETWORKS
from mmdiffusiontrack.runtime.export_folders import read_export, write_export
from mmdiffusiontrack.runtime.shipped_graphs import KINDS, shipped_graphs
from mmdiffusiontrack.trackers.trackflow.flow_files import find_flow


def export(
    model: str | Path, out: Path, checkpoint: str | Path | None = None, cfg_options: dict[str, Any] | None = None
) -> Path:
    """Write a shipped `model`, or a config's with its `checkpoint`, into the folder `out`. Returns what to load."""
    check_writable(out)
    config_file, weights = NETWORKS.get(str(model), (Path(model), None))
    if model in FLOWS and checkpoint is None:
        return _write_flow(find_flow(model).read_bytes(), out)
    if config_file.suffix != ".py":
        raise InputError(f"The model must be a config, or one of {', '.join([*NETWORKS, *FLOWS])}, not {model}.")
    if weights and not checkpoint and not cfg_options:
        paths, facts = read_export(shipped_graphs(weights, "cpu"), KINDS[weights])
        if model == "diffusiontrack-fast":
            facts["tracker"]["gears"] = FAST_GEARS
        return _write_folder(KINDS[weights], {name: path.read_bytes() for name, path in paths.items()}, facts, out)

    require("onnx", extra="train")
    from mmdiffusiontrack.runtime import configs

    # isort: split
    from mmdiffusiontrack.io.checkpoints import read_checkpoint
    from mmdiffusiontrack.models.trackflow.flow_export import export_flow
    from mmdiffusiontrack.models.trackflow.format1_checkpoints import export_format1, is_format1
    from mmdiffusiontrack.models.trackflow.network import FlowNetwork
    from mmdiffusiontrack.runtime.graph_edits import joined_encoder

    if model == "distsynth" and checkpoint:
        from mmdiffusiontrack.cues.distance_models import config_for

        config_file = config_for(checkpoint)
    config = configs.load_config(config_file, cfg_options)
    if checkpoint and is_format1(stored := read_checkpoint(checkpoint)["state_dict"]):
        return _write_flow(export_format1(stored, config.model), out)
    network = configs.build_model(config, checkpoint or weights, "cpu")
    if isinstance(network, FlowNetwork) and not network.scene_clusters:
        return _write_flow(export_flow(network), out)
    if hasattr(network, "as_onnx"):
        return _write_file(network.as_onnx(), out / "embedder.onnx")
    kind, graphs, facts = trace_model(network, config)
    return _write_folder(kind, joined_encoder(graphs), facts, out)


def trace_model(network: Any, config: Any, hollow: bool = False) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The kind, the graphs and the facts of a config's DistSynth or DiffusionTrack."""
    from mmdiffusiontrack.models import DistSynth, PinholeDistSynth
    from mmdiffusiontrack.models.distance.distance_graphs import trace_distsynth, trace_pinhole_distsynth
    from mmdiffusiontrack.models.mot.diffusion_graphs import trace_diffusiontrack
    from mmdiffusiontrack.runtime import configs, tracing

    if not tracing.has_modern_exporter():
        raise InputError("Exporting this model needs torch 2.9 or later.")
    if isinstance(network, PinholeDistSynth):
        return "DistSynth", trace_pinhole_distsynth(network, hollow), network.facts()
    if isinstance(network, DistSynth):
        return "DistSynth", trace_distsynth(network, hollow), network.facts(config.size)
    if not getattr(network, "is_one_pass", False):
        raise InputError(
            f"{config.filename} cannot be exported. DistSynth can, DiffusionTrack with OnePassTracker, "
            "and TrackFlow without scene clusters (with them, its training writes the graph)."
        )
    if not (size := configs.canvas_size(configs.test_pipeline(config))):
        raise InputError("To be exported, a test pipeline must be LoadClip, Letterbox and PackClip.")
    facts = {"classes": configs.class_names(config, network), "size": size, "tracker": dict(network.tracker.options)}
    return "DiffusionTrack", trace_diffusiontrack(network, hollow), facts


def _write_folder(kind: str, graphs: dict[str, bytes], facts: dict[str, Any], out: Path) -> Path:
    if "tracker" in facts:  # its weights go along, so that the folder gives the same tracks in any release
        graphs["trackflow"] = find_flow(facts["tracker"].pop("weights", "trackflow")).read_bytes()
    write_export(out, kind, graphs, facts)
    return out


def _write_flow(graph: bytes, out: Path) -> Path:
    return _write_file(graph, out / "trackflow.onnx")


def _write_file(graph: bytes, path: Path) -> Path:
    with whole_file(path) as partial:
        partial.write_bytes(graph)
    return path
