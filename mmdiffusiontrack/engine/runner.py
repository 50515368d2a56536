"""mmengine's Runner, with checkpoints that are safe to open and must fit."""

from typing import Any

from mmengine import runner
from mmengine.model import is_model_wrapper

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import load_weights, read_checkpoint
from mmdiffusiontrack.registry import RUNNERS


@RUNNERS.register_module()
class Runner(runner.Runner):
    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = read_checkpoint(filename)
        if self._resume and not {"meta", "message_hub", "optimizer"} <= checkpoint.keys():
            raise InputError(f"{filename} holds weights only. To start from them, set load_from without --resume.")
        checkpoint.get("meta", {}).pop("config", None)  # mmengine would execute it
        if "message_hub" in checkpoint:
            checkpoint["message_hub"]["log_scalars"] = {}  # pickled objects, which are not read
        model = self.model.module if is_model_wrapper(self.model) else self.model
        load_weights(model, checkpoint["state_dict"], filename)  # before the hooks, for the clearer error
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        if self._resume:  # EMAHook has put the raw weights back in place of their average
            load_weights(model, checkpoint["state_dict"], filename)
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint
