"""Loading weights without running code from the file, and only into a model that they fit."""

import pickle
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.hub import hub_file
from mmdiffusiontrack.io.shipped import WEIGHTS

Checkpoints = str | Path | Sequence[str | Path] | None

# In mmdet's published files, from its earlier versions: averages kept in training, and constants of the config.
_LEFTOVER = re.compile(r"^ema_|(^|\.)data_preprocessor\.(mean|std)$")
_ALLOWED = {
    "collections": {"OrderedDict", "Counter"},
    "builtins": {"set", "slice"},
    "__builtin__": {"set", "slice"},
    "_codecs": {"encode"},
    "torch": {"Size", "device"},
    "torch._utils": {"_rebuild_tensor_v2", "_rebuild_parameter"},
    "numpy": {"dtype"},
    "numpy.core.multiarray": {"scalar"},
    "numpy._core.multiarray": {"scalar"},
}


class _Inert(dict):
    """Takes the place of any other object, such as the log buffers in mmengine's checkpoints."""

    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, name) if name in _ALLOWED.get(module, ()) else _Inert


# torch's own `weights_only` refuses mmengine's checkpoints, and is unsafe before torch 2.6.
_restricted_pickle = ModuleType("restricted_pickle")
vars(_restricted_pickle).update(Unpickler=_Unpickler, load=lambda file, **options: _Unpickler(file, **options).load())


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A shipped name, or a `.safetensors` or torch file, as a dict whose `state_dict` holds the weights."""
    path = {file.stem: file for file in WEIGHTS.glob("*.safetensors")}.get(str(path), Path(path))
    if not path.is_file():
        raise InputError(f"The checkpoint {path} does not exist.")
    try:
        content = load_file(path) if path.suffix == ".safetensors" else _read_pickled(path)
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        OSError,
        ValueError,
        TypeError,
        LookupError,
    ) as error:
        raise InputError(f"{path} is not a readable checkpoint: {error}") from error
    weights = content.get("state_dict", content.get("model", content)) if isinstance(content, dict) else None
    if not isinstance(weights, dict) or not weights or not all(isinstance(v, Tensor) for v in weights.values()):
        raise InputError(f"{path} holds no weights.")
    extras = content if "state_dict" in content else {}
    return extras | {"state_dict": {name.removeprefix("module."): value for name, value in weights.items()}}


def _read_pickled(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise ValueError("it is a TorchScript program")
    return torch.load(path, map_location="cpu", pickle_module=_restricted_pickle, weights_only=False)


def load_weights(model: nn.Module, weights: dict[str, Tensor], source: object, *, partial: bool = False) -> None:
    """Copy `weights` into `model`, or raise a summary of how they differ.

    With `partial`, the weights may cover only a part of the model.
    """
    if hasattr(model, "drop_absent_parts"):
        model.drop_absent_parts(weights)  # type: ignore[operator]
    own = model.state_dict()
    problems = {
        "missing": [] if partial else [n for n in own if n not in weights and not n.endswith("num_batches_tracked")],
        "not in the model": [name for name in weights if name not in own],
        "of another shape": [name for name in own if name in weights and own[name].shape != weights[name].shape],
    }
    if any(problems.values()):
        summary = "; ".join(_summarise(names, problem) for problem, names in problems.items() if names)
        raise InputError(f"{source} does not fit the config's {type(model).__name__}: {summary}.")
    model.load_state_dict(own | weights)


def load_checkpoint(model: Any, paths: Checkpoints) -> None:
    """Load a file, or one each for the model's `detector` and `reid`, as mmdet publishes SORT's and DeepSORT's.

    None is accepted only for a model that needs no weights, never to run a random one.
    """
    paths = [paths] if isinstance(paths, str | Path) else list(paths or ())
    if not paths and model.state_dict() and not getattr(model, "has_own_weights", False):
        raise InputError(f"This {type(model).__name__} needs a checkpoint.")
    weights: dict[str, Tensor] = {}
    for path in paths:
        checkpoint = read_checkpoint(path)
        weights |= placed(checkpoint["state_dict"], model)
        meta = checkpoint.get("meta") or {}
        facts = {str(key).lower(): value for key, value in (meta | (meta.get("dataset_meta") or {})).items()}
        if isinstance(classes := facts.get("classes"), list | tuple) and not hasattr(model, "dataset_meta"):
            model.dataset_meta = {"classes": classes}
    if paths:
        load_weights(model, weights, " with ".join(map(str, paths)))


def placed(weights: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """`weights` under their names in `model`, of which they may be a part, or which may be their detector."""
    own = model.state_dict().keys()
    weights = {name: value for name, value in weights.items() if name in own or not _LEFTOVER.search(name)}
    placings = [{f"{part}{name}": value for name, value in weights.items()} for part in ("", "detector.", "reid.")]
    placings.append({name.removeprefix("detector."): value for name, value in weights.items()})
    return max(placings, key=lambda placing: len(placing.keys() & own))


def _summarise(names: list[str], problem: str) -> str:
    parts = ", ".join(part for part, _ in Counter(name.split(".")[0] for name in names).most_common(4))
    return f"{len(names)} tensors {problem} (in {parts}; first {names[0]})"


def write_weights(weights: dict[str, Tensor], path: Path) -> None:
    if path.suffix != ".safetensors":
        raise InputError(f"The name of the output {path} must end in .safetensors.")
    with whole_file(path) as partial:
        save_file({name: value.contiguous() for name, value in weights.items()}, partial)
        partial.chmod(0o644)


def hub_weights(repository: str) -> dict[str, Tensor]:
    """Of a Hugging Face repository, or of a local folder of that name."""
    return read_checkpoint(hub_file(repository))["state_dict"]
