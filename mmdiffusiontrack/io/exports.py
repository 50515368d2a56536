"""Exported models: a folder of ONNX graphs, which its `model.json` describes."""

import json
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text, whole_file
from mmdiffusiontrack.io.graphs import open_network

FORMAT = 1
DESCRIPTION = "model.json"

Graph = Callable[..., Sequence[np.ndarray]]  # takes its inputs in order


def can_export_networks() -> bool:
    """They need the exporter that torch 2.9 made its default."""
    from importlib.metadata import version  # slow to import

    return bool(find_spec("onnxscript")) and [int(part) for part in version("torch").split(".")[:2]] >= [2, 9]


def is_export(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION).is_file()


def write_export(folder: Path, kind: str, graphs: dict[str, bytes], facts: dict[str, Any]) -> None:
    """The description comes last, so that an unfinished folder is no model."""
    description = {"format": FORMAT, "kind": kind, "graphs": list(graphs), "facts": facts}
    files = {f"{name}.onnx": graph for name, graph in graphs.items()} | {DESCRIPTION: json.dumps(description).encode()}
    (folder / DESCRIPTION).unlink(missing_ok=True)
    for name, content in files.items():
        with whole_file(folder / name) as partial:
            partial.write_bytes(content)


def read_export(folder: Path, kind: str) -> tuple[dict[str, Path], dict[str, Any]]:
    """The files of a model's graphs, by name, and its facts."""
    text = read_text(folder / DESCRIPTION)
    try:
        found = json.loads(text)
        is_newer, other_kind = found["format"] > FORMAT, found["kind"]
        content = {name: folder / f"{name}.onnx" for name in found["graphs"]}, dict(found["facts"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION} is not from `mmdiffusiontrack export`.") from error
    if is_newer:
        raise InputError(f"{folder} is from a newer mmdiffusiontrack. Upgrade to open it.")
    if other_kind != kind:
        raise InputError(f"{folder} holds a {other_kind}, but a {kind} is needed here.")
    return content


class GraphFile:
    """An exported graph, to call on arrays. A copy of it opens the file again."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        self.path, self.threads = path.absolute(), threads
        try:
            self._session = open_network(str(path), threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{path} is missing or damaged. Delete its folder, and export the model again.") from error
        self._names = [node.name for node in self._session.get_inputs()]

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphFile, (self.path, self.threads)

    def __call__(self, *inputs: Any) -> list[Any]:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))
