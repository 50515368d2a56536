"""Our way to track with DiffusionTrack, as the `tracker` entry of its config."""

from typing import Any

from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmdiffusiontrack.assembly import assemble
from mmdiffusiontrack.detectors.diffusion import Encoded
from mmdiffusiontrack.io.samples import to_instances, track_sample
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class OnePassTracker:
    """One pass a frame, on seeds and tracks, linked by TrackFlow. It takes the options of `create_tracker`."""

    first_id = 1

    def __init__(self, **options: Any) -> None:
        self.options = options
        self._pipeline: Tracker | None = None

    def reset(self) -> None:
        self._pipeline = None

    def track(
        self, model: Any, features: FeatureTable | None, seeds: Tensor | None, data_sample: DetDataSample
    ) -> InstanceData:
        """Track one frame, from its `features` and `seeds` (S, 5), as canvas boxes and scores, or from its image."""
        canvas = data_sample.batch_input_shape
        self._pipeline = self._pipeline or assemble(model.as_detector(canvas[::-1], {}), DEFAULT_FPS)
        encoded = features and Encoded(canvas, data_sample.scale_factor, features.cells, features.levels, seeds)
        return to_instances(track_sample(self._pipeline, data_sample, prepared=encoded), model.fast.device)
