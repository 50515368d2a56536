"""From the name of a DistSynth to an estimator."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.cues.distance import DistanceEstimator, DistanceNetwork, PinholeNetwork
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.shipped import CONFIGS, NETWORKS
from mmdiffusiontrack.runtime.devices import choose_engine
from mmdiffusiontrack.runtime.export_folders import is_export, read_export
from mmdiffusiontrack.runtime.networks import OnnxNetwork
from mmdiffusiontrack.runtime.shipped_graphs import shipped_graphs

SHIPPED = ("distsynth", "distsynth-pixels")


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
        model: A shipped name, an exported folder, or a DistSynth config, which needs a `checkpoint`.
        intrinsics: The (3, 3) camera matrix, or fx fy cx cy, in the pixels of the frames.
        field_of_view: Horizontal, in degrees.
        device, engine: As for `create_tracker`.
    """
    camera = Camera(intrinsics, field_of_view)
    if model in SHIPPED:
        engine, device = choose_engine("torch" if checkpoint else engine, device)
        config_file, weights = NETWORKS[str(model)]
        if engine != "torch":
            model = shipped_graphs(str(weights), device)
        elif checkpoint:
            model = config_for(checkpoint)
        else:
            model, checkpoint = config_file, weights
    if not isinstance(model, dict) and Path(model).suffix != ".py":
        if checkpoint or not is_export(model):
            raise InputError(
                f"The model must be {', '.join(SHIPPED)}, a config, or an exported folder alone, not {model}."
            )
        graphs, facts = read_export(Path(model), "DistSynth")
        facts.update((name, OnnxNetwork(path, device)) for name, path in graphs.items())
        return DistanceEstimator((PinholeNetwork if "crop_size" in facts else DistanceNetwork)(**facts), camera, fps)
    from mmdiffusiontrack.runtime import configs

    config = configs.Config(dict(model)) if isinstance(model, dict) else configs.load_config(model)
    network = configs.build_model(config, checkpoint or config.get("checkpoint"), device)
    return DistanceEstimator(network.as_network(config.get("size")), camera, fps)


def config_for(checkpoint: str | Path) -> Path:
    """The config of the shipped DistSynth that these weights are for, which may be release 0.1.0's."""
    from mmdiffusiontrack.runtime import configs  # noqa: F401  # says what to install, if torch is missing

    # isort: split
    from mmdiffusiontrack.io.checkpoints import read_checkpoint

    weights = read_checkpoint(checkpoint)["state_dict"]
    if "geometry.heights" in weights:
        return CONFIGS / "distsynth/distsynth_r18_cpu_kitti.py"
    return NETWORKS["distsynth-pixels" if "reader.output.weight" in weights else "distsynth"][0]
