"""Which results are already whole and up to date, so that a rerun does only what is left."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mmdiffusiontrack.runtime.cache import cache_folder, digest, package_digest


def _versions(paths: Iterable[Path]) -> list[tuple[str, int, int] | None]:
    return [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) if p.is_file() else None for p in paths]


def describe_settings(settings: dict[str, object]) -> str:
    """Changes with the `settings`, with the files, folders and configs that they name, and with this package."""
    text = repr(sorted(settings.items()))
    for model in (Path(str(settings.get(name))) for name in ("model", "detector")):
        if model.suffix == ".py" and model.is_file():
            from mmdiffusiontrack.runtime.configs import load_config

            text += repr(load_config(model).to_dict())
    files = []
    for path in (Path(name) for name in re.findall(r"""['"]([^'"]{1,1000})['"]""", text)):
        with suppress(OSError):  # most of these are not paths
            files += _versions(sorted([*path.glob("*.onnx"), *path.glob("*model*")]) if path.is_dir() else [path])
    return digest(text, files, package_digest())


class Receipt:
    """Says that `outputs` came from `inputs` under some `settings`. It is kept in the cache, not among the results."""

    def __init__(self, settings: object, inputs: list[Path], outputs: list[Path]) -> None:
        self._made_from, self._outputs = (settings, _versions(inputs)), outputs
        self._path = cache_folder() / "receipts" / digest(outputs[0].resolve())

    def holds(self) -> bool:
        return self._path.is_file() and self._path.read_text() == self._content()

    def write(self) -> None:
        with suppress(OSError):  # without a cache, a rerun does everything again
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(self._content())

    def _content(self) -> str:
        return digest(self._made_from, _versions(self._outputs))
