"""Training and testing from configs."""

from pathlib import Path

from mmdiffusiontrack.engine import Runner  # first, to say what to install if mmengine is missing

# isort: split
import torch
from mmengine.config import Config
from mmengine.device import get_device

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import load_checkpoint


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
