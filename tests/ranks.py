"""Parts for `test_scaling.py`, which its other processes import."""

import os
import signal
from pathlib import Path

import torch
from mmengine.dist import get_rank, get_world_size
from mmengine.hooks import Hook
from torch.utils.data import Sampler

from mmdiffusiontrack.models.task_modules.noise import RelativeNoise
from mmdiffusiontrack.models.task_modules.proposers import SeededProposer
from mmdiffusiontrack.registry import DATA_SAMPLERS, HOOKS, TASK_UTILS

# Ranks draw their own random numbers, so these parts make a sample's draws depend on that sample alone.


@TASK_UTILS.register_module()
class RepeatableProposer(SeededProposer):
    def for_training(self, targets, *others):
        torch.manual_seed(int(targets.sum()))
        return super().for_training(targets, *others)


@TASK_UTILS.register_module()
class RepeatableNoise(RelativeNoise):
    def corrupt(self, anchors, steps, canvas, generator=None):
        return self.blend(anchors, anchors.sin(), steps, canvas)


@DATA_SAMPLERS.register_module()
class FirstAndLast(Sampler):
    def __init__(self, dataset, **_):
        self.indices = [0, len(dataset) - 1][get_rank() :: get_world_size()]

    def __iter__(self):
        return iter(self.indices)

    def __len__(self):
        return len(self.indices)


@HOOKS.register_module()
class KillOnce(Hook):
    def before_train_iter(self, runner, **_):
        mark = Path(runner.work_dir) / "killed"
        if runner.iter == 3 and get_rank() == 1 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
