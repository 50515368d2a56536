"""Exported models: a folder of ONNX graphs, which its `model.json` describes."""

import json
from pathlib import Path
from typing import Any

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text, whole_file

FORMAT = 2  # 1 differs only in what it lacks, such as DiffusionTrack's links and gears
DESCRIPTION = "model.json"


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
