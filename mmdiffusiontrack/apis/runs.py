"""Training and testing from configs."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.registry import MODELS  # first, to say what to install if mmengine is missing

# isort: split
import torch
from mmengine import DefaultScope
from mmengine.config import Config
from mmengine.device import get_device

from mmdiffusiontrack.engine import Runner
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import load_checkpoint


def load_config(
    path: str | Path, options: dict[str, Any] | None = None, work_dir: str | None = None, launcher: str = "none"
) -> Config:
    """Read a config and apply `options`. Among them, `data_root` moves every dataset that is under the old one."""
    if not Path(path).is_file():
        raise InputError(f"The config {path} does not exist.")
    config = Config.fromfile(path)
    options = dict(options or {})
    if "data_root" in options and "data_root" in config:
        _move_data(config._cfg_dict, Path(config.data_root), Path(str(options.pop("data_root"))))
    config.merge_from_dict(options)
    config.launcher = launcher
    config.work_dir = work_dir or config.get("work_dir") or f"work_dirs/{Path(path).stem}"
    return config


def _move_data(node: Any, old: Path, new: Path) -> None:
    if isinstance(node, dict):
        if node.get("data_root") and Path(node["data_root"]).is_relative_to(old):
            node["data_root"] = str(new / Path(node["data_root"]).relative_to(old))
        node = list(node.values())
    for child in node if isinstance(node, list | tuple) else ():
        _move_data(child, old, new)


def build_model(config: Config, checkpoint: str | Path | None, device: str | None = None) -> Any:
    """The config's model with its weights, ready to predict on `device`: by default, the best one."""
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(config.model)
    load_checkpoint(model, checkpoint)
    model.to(device or get_device()).eval()
    return model


def train(config: Config, resume: str | None = None, amp: bool = False, auto_scale_lr: bool = False) -> Runner:
    """`resume` is a checkpoint, or "auto" for the latest in the work folder."""
    if amp:
        config.optim_wrapper.type = (
            "AmpOptimWrapper" if get_device() != "cpu" else "mmdiffusiontrack.CpuAmpOptimWrapper"
        )
    if auto_scale_lr:
        if "base_batch_size" not in config.get("auto_scale_lr", {}):
            raise InputError("--auto-scale-lr needs auto_scale_lr.base_batch_size in the config.")
        config.auto_scale_lr.enable = True
    if resume == "auto" and (Path(config.work_dir) / "last_checkpoint").is_file():
        config.resume, config.load_from = True, None
    elif resume not in (None, "auto"):
        config.resume, config.load_from = True, resume
    torch.set_flush_denormal(True)  # vanishing gradients would otherwise slow a CPU severalfold
    runner = Runner.from_cfg(config)
    runner.train()
    return runner


def test(config: Config, checkpoint: str | None, show_dir: str | None = None) -> dict[str, float]:
    """Run the test set and return its scores."""
    config.load_from, config.resume = checkpoint or config.get("load_from"), False
    # A checkpoint holds the averaged weights already, so EMA would only double the memory.
    config.custom_hooks = [hook for hook in config.get("custom_hooks") or [] if not hook["type"].endswith("EMAHook")]
    if show_dir:
        config.custom_hooks.append({"type": "mmdiffusiontrack.DrawTracksHook", "out_dir": show_dir})
    runner = Runner.from_cfg(config)
    if not config.load_from:
        load_checkpoint(getattr(runner.model, "module", runner.model), None)
    return runner.test()
