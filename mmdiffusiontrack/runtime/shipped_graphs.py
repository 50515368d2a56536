"""The shipped networks as ONNX. Their graphs come without weights, as some backbones are too large to ship."""

import sys
from pathlib import Path

from mmdiffusiontrack.errors import require
from mmdiffusiontrack.io.hub import hub_file
from mmdiffusiontrack.io.shipped import WEIGHTS
from mmdiffusiontrack.runtime.cache import cached_folder
from mmdiffusiontrack.runtime.export_folders import read_export, write_export

# By the name of the weights.
KINDS = {"diffusiontrack-people-vehicles": "DiffusionTrack"} | dict.fromkeys(
    ("distsynth-boxes", "distsynth-pixels"), "DistSynth"
)
HOLLOW = WEIGHTS / "graphs"
RECIPE = 1  # raise it when the same files would give other graphs


def shipped_graphs(name: str, device: str) -> Path:
    """An exported folder in the user's cache, filled on first use. On a CPU, a backbone that can is in int8."""
    hollow, weights_file = HOLLOW / name, WEIGHTS / f"{name}.safetensors"
    graphs, facts = read_export(hollow, KINDS[name])
    backbone = facts.pop("backbone", {"repository": None, "int8": False})
    is_float = backbone["int8"] and device != "cpu"

    def fill(folder: Path) -> None:
        require("onnx", extra="video")
        import onnx
        from safetensors.numpy import load_file

        from mmdiffusiontrack.runtime.graph_edits import filled, folded, joined_encoder
        from mmdiffusiontrack.runtime.quantisation import quantised

        frozen = {}
        if backbone["repository"]:
            print(f"Preparing {name}, once, with the backbone of {backbone['repository']}.", file=sys.stderr)
            frozen = load_file(hub_file(backbone["repository"]))
        weights = {f"backbone.{key.removeprefix(backbone['prefix'])}": values for key, values in frozen.items()}
        weights |= load_file(weights_file)
        models = {part: filled(onnx.load(path), weights) for part, path in graphs.items()}
        for part, model in models.items():
            is_int8 = part == "backbone" and backbone["int8"] and not is_float
            models[part] = quantised(model, weights["backbone.ranges"]) if is_int8 else folded(model)
        write_export(folder, KINDS[name], joined_encoder(models), facts)

    sources = [path.read_bytes() for path in (weights_file, *sorted(hollow.iterdir()))]
    return cached_folder(f"float-{name}" if is_float else name, [bytes(RECIPE), *sources], fill)
