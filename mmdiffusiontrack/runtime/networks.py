"""A network as a function of arrays, on either engine. The code around it cannot tell which."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.limits import usable_cores
from mmdiffusiontrack.runtime.devices import CUDA_PROVIDER, onnx_device, onnx_providers
from mmdiffusiontrack.runtime.onnx_import import onnxruntime


class Network(Protocol):
    runs_ahead: bool  # whether several calls with `one_thread` may run at once

    def __call__(self, *inputs: Any, one_thread: bool = False) -> Sequence[Any]:
        """Its outputs may stay on its device, to be passed back in. `to_numpy` fetches one."""


class OnnxNetwork:
    """A graph, given its path or its bytes. By default, it uses all cores. A copy of it opens the graph again."""

    def __init__(self, path: Path | bytes, device: str | None = None, threads: int | None = None) -> None:
        self.path = path.absolute() if isinstance(path, Path) else path
        self.device, self.threads = onnx_device(device), threads
        self.runs_ahead = self.device == "cpu"
        self.session = self._open(threads or usable_cores())
        self._serial = self.session if (threads or usable_cores()) == 1 or not self.runs_ahead else None
        self._names = [node.name for node in self.session.get_inputs()]

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNetwork, (self.path, self.device, self.threads)

    def __call__(self, *inputs: Any, one_thread: bool = False) -> list[Any]:
        if one_thread and self._serial is None:
            self._serial = self._open(1)
        session = self._serial if one_thread and self._serial else self.session
        return session.run(None, dict(zip(self._names, inputs, strict=True)))

    def _open(self, threads: int) -> onnxruntime.InferenceSession:
        if isinstance(self.path, Path) and not self.path.is_file():
            raise InputError(f"{self.path} does not exist.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # other work needs the cores between calls
        try:
            session = onnxruntime.InferenceSession(self.path, options, onnx_providers(self.device))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{self.path!s:.300} is damaged, or ONNX Runtime cannot run it: {error}") from error
        if self.device != "cpu" and CUDA_PROVIDER not in session.get_providers():
            raise InputError(
                f"ONNX Runtime cannot start on {self.device}. Check its CUDA and cuDNN, or use the device cpu."
            )
        session.disable_fallback()
        return session


class TorchNetwork:
    """`function(model, *inputs)`, on whichever device the model is."""

    runs_ahead = False

    def __init__(self, function: Callable[..., Sequence[Any]], model: Any) -> None:
        self.function, self.model = function, model

    def __call__(self, *inputs: Any, one_thread: bool = False) -> Sequence[Any]:
        import torch

        device = next(self.model.parameters()).device
        with torch.no_grad():
            return self.function(self.model, *(torch.as_tensor(values).to(device) for values in inputs))
