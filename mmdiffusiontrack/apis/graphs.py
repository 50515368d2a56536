"""The shipped networks as ONNX. Their backbones are too large to ship, so each is exported on first use."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from mmdiffusiontrack.io.cache import cache_folder, package_digest
from mmdiffusiontrack.io.exports import can_export_networks, is_export


def shipped_graphs(name: str) -> Path | None:
    """The exported folder, in the user's cache. None if there is no exporter or no room, so that torch must do."""
    folder = cache_folder() / f"{name}-{package_digest()}"
    if not is_export(folder) and can_export_networks():
        with suppress(OSError):  # also when another process was first
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                print(f"Preparing {name} for this machine, once, in {folder}.", file=sys.stderr)
                from mmdiffusiontrack.apis.exporting import export

                export(name, Path(scratch) / name).replace(folder)
    return folder if is_export(folder) else None
