"""`association.one_pass` on the torch head."""

from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmdiffusiontrack.association.one_pass import OnePass
from mmdiffusiontrack.integrations.samples import clock_of, image_of, to_instances
from mmdiffusiontrack.models.track_heads.diffusion_head import DiffusionTrackHead
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.registry import MODELS


def denoise_once(
    head: DiffusionTrackHead, features: FeatureTable, anchors: Tensor, noise: Tensor, step: Tensor
) -> tuple[Tensor, Tensor]:
    """A `Denoiser` on the two frames of `features`, from the diffusion `step` (1,)."""
    steps, canvas = step.expand(1, 2), (features.levels[0, 1:3] * features.levels[0, 3]).float().cpu()
    starts = head.noise.decode(head.noise.blend(anchors[None], noise[None], steps, canvas), anchors[None], canvas)
    predicted = head(features, torch.arange(2)[None], starts, steps)[-1]
    return predicted.boxes[0], predicted.class_logits[0].sigmoid()


@MODELS.register_module()
class OnePassTracker:
    """Ours: one pass a frame, on seeds and tracks, linked by TrackFlow. It takes `OnePass`'s options."""

    def __init__(self, **options: Any) -> None:
        self.options, self.tracker = options, OnePass(**options)
        self.reset()

    def reset(self) -> None:
        self.tracker.reset()
        self.previous: FeatureTable | None = None

    def track(
        self, head: DiffusionTrackHead, features: FeatureTable, seeds: Tensor, data_sample: DetDataSample
    ) -> InstanceData:
        """Track one frame, given its `features` and the `seeds` (S, 5), as canvas boxes and scores."""
        if data_sample.get("frame_id") == 0:
            self.reset()
        time, self.tracker.linker.fps = clock_of(data_sample)
        previous = self.previous if self.previous and torch.equal(self.previous.levels, features.levels) else features
        both = previous.followed_by(features)

        def denoise(*inputs: np.ndarray) -> list[np.ndarray]:
            return [output.cpu().numpy() for output in denoise_once(head, both, *map(torch.from_numpy, inputs))]

        image, motion = image_of(data_sample), data_sample.get("camera_motion")
        tracks = self.tracker.update(denoise, seeds.cpu().numpy(), data_sample.scale_factor, image, time, motion)
        self.previous = features
        return to_instances(tracks, features.cells.device)
