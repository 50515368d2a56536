"""mmengine's Runner, with checkpoints that are safe to open and must fit, ranks on CPUs, and a short opening."""

import logging
from typing import Any
from unittest import mock

from mmengine import runner
from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel, is_model_wrapper

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import load_weights, placed, read_checkpoint
from mmdiffusiontrack.models.trackflow.format1_checkpoints import is_format1
from mmdiffusiontrack.registry import RUNNERS

# How the messages begin that only the log file gets.
DETAILS = (
    "\n---",
    "Config:",
    "Hooks will",
    "paramwise_options",
    "Distributed training is not",
    '"FileClient"',
    '"HardDisk',
)


@RUNNERS.register_module()
class Runner(runner.Runner):
    @classmethod
    def from_cfg(cls, cfg: Any) -> Any:
        if cfg.get("validates_on_test_set") and not cfg.get(
            "val_dataloader"
        ):  # with any changes that a user made to it
            cfg = cfg.copy()
            cfg.update(val_dataloader=cfg["test_dataloader"], val_evaluator=cfg["test_evaluator"], val_cfg={})
        return super().from_cfg(cfg)

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        logger = super().build_logger(*args, **kwargs)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(lambda record: not str(record.msg).startswith(DETAILS))
        logger.info(f"The environment and the whole config are in {logger.log_file}")
        return logger

    def build_model(self, model: Any) -> Any:
        model = super().build_model(model)
        resumed = self._resume and (self._load_from or runner.find_latest_checkpoint(self.work_dir))
        if resumed and hasattr(model, "drop_absent_parts"):  # before the optimiser takes their weights
            model.drop_absent_parts(read_checkpoint(resumed)["state_dict"])
        return model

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
        if isinstance(self._train_loop, runner.BaseLoop) and not self._resume and hasattr(model, "to_start_from"):
            checkpoint["state_dict"] = model.to_start_from(checkpoint["state_dict"])
            checkpoint.pop("ema_state_dict", None)
        load_weights(model, checkpoint["state_dict"], filename)  # before the hooks, for the clearer error
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        if self._resume:  # EMAHook has put the raw weights back in place of their average
            load_weights(model, checkpoint["state_dict"], filename)
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint
