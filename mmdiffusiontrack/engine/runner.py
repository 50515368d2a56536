"""mmengine's Runner, with checkpoints that are safe to open and must fit, and with ranks on CPUs."""

from typing import Any
from unittest import mock

from mmengine import runner
from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel, is_model_wrapper

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import load_weights, placed, read_checkpoint
from mmdiffusiontrack.models.trackflow.format1_checkpoints import is_format1
from mmdiffusiontrack.registry import RUNNERS


@RUNNERS.register_module()
class Runner(runner.Runner):
    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if not self.distributed or get_device() != "cpu":
            return super().setup_env(env_cfg)
        with mock.patch("torch.cuda.set_device"):  # each of mmengine's launchers calls it, whatever the backend
            return super().setup_env({**env_cfg, "dist_cfg": {**env_cfg.get("dist_cfg", {}), "backend": "gloo"}})

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: Any) -> Any:
        if self.distributed and not any(parameter.requires_grad for parameter in model.parameters()):
            return model.to(get_device())  # a chain of trained parts has no gradients to share
        if self.distributed and get_device() == "cpu":  # mmengine would name a GPU
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(model, broadcast_buffers=False, find_unused_parameters=unused)
        return super().wrap_model(model_wrapper_cfg, model)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = read_checkpoint(filename)
        if is_format1(checkpoint["state_dict"]):
            raise InputError(
                f"{filename} holds release 0.1.0's TrackFlow, whose network is no longer trained. To track with it, "
                f"run: mmdiffusiontrack export CONFIG --checkpoint {filename} --out DIR"
            )
        if self._resume and not {"meta", "message_hub", "optimizer"} <= checkpoint.keys():
            raise InputError(f"{filename} holds weights only. To start from them, set load_from without --resume.")
        checkpoint.get("meta", {}).pop("config", None)  # mmengine would execute it
        if "message_hub" in checkpoint:
            checkpoint["message_hub"]["log_scalars"] = {}  # pickled objects, which are not read
        model = self.model.module if is_model_wrapper(self.model) else self.model
        checkpoint["state_dict"] = placed(checkpoint["state_dict"], model)
        load_weights(model, checkpoint["state_dict"], filename)  # before the hooks, for the clearer error
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        if self._resume:  # EMAHook has put the raw weights back in place of their average
            load_weights(model, checkpoint["state_dict"], filename)
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint
