"""A TrackFlow file, ready to run."""

from functools import cached_property
from typing import Any

import numpy as np

from mmdiffusiontrack.runtime.onnx_import import onnxruntime
from mmdiffusiontrack.trackers.trackflow import layout
from mmdiffusiontrack.trackers.trackflow.flow_files import open_flow

_RUN_OPTIONS = onnxruntime.RunOptions()  # or each frame would make its own


class FlowGraph:
    """The network in the `content` of a file, whose `name` is for messages. It holds no state."""

    def __init__(self, content: bytes, name: str) -> None:
        self._content, self._name = content, name
        self.description = open_flow(content, name)[1]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}  # it cannot be copied

    @cached_property
    def session(self) -> Any:
        return open_flow(self._content, self._name)[0]

    @property
    def state_width(self) -> int:
        return self.description["state_width"]

    @property
    def first_scene(self) -> list[np.ndarray]:
        return [np.array(part, np.float32) for part in self.description["scene"].values()]

    @cached_property
    def _names(self) -> tuple[list[str], list[str]]:
        scene = self.description["scene"]
        return [*layout.INPUTS, *scene], [*layout.OUTPUTS, *(f"next_{name}" for name in scene)]

    def run(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """From the inputs of `layout` to its outputs."""
        names, outputs = self._names
        # Past its Python wrapper, whose checks of the names take a thirtieth of a small frame's time.
        return self.session._sess.run(outputs, dict(zip(names, inputs, strict=False)), _RUN_OPTIONS)
