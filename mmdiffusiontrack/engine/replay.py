"""Training on a frozen backbone at a fraction of its cost."""

import random
from collections import deque
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine.model import is_model_wrapper
from mmengine.runner import IterBasedTrainLoop
from torch import Tensor, nn

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.registry import LOOPS
from mmdiffusiontrack.runtime.fast_copies import choose_dtype, inference_copy

OPENING_STEPS = 4  # whose clips are loaded first, so that they do not dwell on one
Encoded = tuple[list[Tensor], list[DetDataSample]]  # the backbone's (T, C, H, W) maps, and the frames' labels


@LOOPS.register_module()
class ReplayTrainLoop(IterBasedTrainLoop):
    """Passes each augmented clip through the backbone, and a frozen neck, once, and trains on it several times.

    Each step draws clips of one length from the latest `capacity`, forwards or backwards at random.
    The dataloader's clips must all have one size.

    Args:
        batch_size: Clips per step.
        steps_per_load: Steps between two batches from the dataloader.
        capacity: Clips kept, in bfloat16.
        dropout: Share of the channels that are dropped each time, so that a repeat is not the same.
    """

    def __init__(
        self,
        runner: Any,
        dataloader: Any,
        batch_size: int,
        steps_per_load: int,
        capacity: int = 200,
        dropout: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(runner, dataloader, **options)
        self.batch_size, self.steps_per_load, self.dropout = batch_size, steps_per_load, dropout
        self.clips: deque[Encoded] = deque(maxlen=capacity)

    def run(self) -> Any:
        runner = self.runner
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        if any(parameter.requires_grad for parameter in model.backbone.parameters()):
            raise InputError("ReplayTrainLoop needs a frozen backbone.")
        dtype = choose_dtype(model.precision, model.data_preprocessor.device)
        backbone = inference_copy(model.backbone, dtype)
        if "neck" in model.frozen:
            backbone = nn.Sequential(backbone, inference_copy(model.neck, dtype))

        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        while self._iter < self._max_iters and not self.stop_training:
            if self._iter % self.steps_per_load == 0:
                self._load(model.data_preprocessor, backbone, dtype)
            while len(self.clips) < min(self._max_iters, self.clips.maxlen or 0, OPENING_STEPS * self.batch_size):
                self._load(model.data_preprocessor, backbone, dtype)
            runner.model.train()
            self.run_iter(self._draw())
            if runner.val_loop is not None and (self._iter % self.val_interval == 0 or self._iter == self._max_iters):
                runner.val_loop.run()
        runner.call_hook("after_train_epoch")
        runner.call_hook("after_train")
        return runner.model

    @torch.no_grad()
    def _load(self, preprocessor: Any, backbone: nn.Module, dtype: torch.dtype) -> None:
        """The labels stay on the CPU, where the targets are made."""
        batch = next(self.dataloader_iterator)
        images = preprocessor({"inputs": [torch.cat(batch["inputs"])], "data_samples": None})["inputs"][0]
        maps = [level.to(torch.bfloat16, memory_format=torch.channels_last) for level in backbone(images.to(dtype))]
        levels = zip(*(level.split([len(clip) for clip in batch["inputs"]]) for level in maps), strict=True)
        for own, sample in zip(levels, batch["data_samples"], strict=True):
            self.clips.append((list(own), sample.video_data_samples))

    def _draw(self) -> dict[str, Any]:
        length = len(random.choice(self.clips)[1])
        maps, samples = [], []
        for levels, frames in random.choices(
            [clip for clip in self.clips if len(clip[1]) == length], k=self.batch_size
        ):
            order = list(range(length))[:: random.choice((1, -1))]
            maps += [[level[index : index + 1] for level in levels] for index in order]
            samples.append([frames[index] for index in order])
        features = [F.dropout2d(torch.cat(level), self.dropout, inplace=True) for level in zip(*maps, strict=True)]
        return {"features": features, "data_samples": samples}
