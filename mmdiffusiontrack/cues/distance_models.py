"""From the name of a DistSynth to an estimator."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.cues.distance import DistanceEstimator, DistanceNetwork
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.runtime.devices import choose_engine
from mmdiffusiontrack.runtime.export_folders import is_export, read_export
from mmdiffusiontrack.runtime.networks import OnnxNetwork
from mmdiffusiontrack.runtime.shipped_graphs import shipped_graphs


def create_distance_estimator(
    model: str | Path | dict[str, Any] = "distsynth",
    intrinsics: Any = None,
    field_of_view: float | None = None,
    fps: float = DEFAULT_FPS,
    checkpoint: str | Path | None = None,
    device: str | None = None,
    engine: str | None = None,
) -> DistanceEstimator:
    """An estimator for one video at a time. Without `intrinsics` or `field_of_view`, distances are only relative.

    Args:
        model: "distsynth", an exported folder, or a DistSynth config, which needs a `checkpoint`.
        intrinsics: The (3, 3) camera matrix, or fx fy cx cy, in the pixels of the frames.
        field_of_view: Horizontal, in degrees.
        device, engine: As for `create_tracker`.
    """
    camera = Camera(intrinsics, field_of_view)
    if model == "distsynth":
        engine, device = choose_engine("torch" if checkpoint else engine, device)
        on_torch = NETWORKS["distsynth"][0], checkpoint or "distsynth"
        model, checkpoint = on_torch if engine == "torch" else (shipped_graphs("distsynth", device), None)
    if not isinstance(model, dict) and Path(model).suffix != ".py":
        if checkpoint or not is_export(model):
            raise InputError(f"The model must be 'distsynth', a config, or an exported folder alone, not {model}.")
        graphs, facts = read_export(Path(model), "DistSynth")
        facts.update((name, OnnxNetwork(path, device)) for name, path in graphs.items())
        return DistanceEstimator(DistanceNetwork(**facts), camera, fps)
    from mmdiffusiontrack.runtime import configs

    config = configs.Config(dict(model)) if isinstance(model, dict) else configs.load_config(model)
    network = configs.build_model(config, checkpoint or config.get("checkpoint"), device)
    return DistanceEstimator(network.as_network(config.size), camera, fps)
