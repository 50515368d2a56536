"""Detection, then distance, then association, from one config."""

from typing import Any, NoReturn

import torch
from mmdet.models.mot import BaseMOTModel
from mmdet.structures import TrackDataSample

from mmdiffusiontrack.assembly import assemble
from mmdiffusiontrack.detectors.openmmlab import from_chain
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.samples import to_instances, track_sample
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class TrackingChain(BaseMOTModel):
    """Trained parts in a row. Each brings its own weights and preprocessing, so the dataset only packs.

    Args:
        detector: `model`, its test `pipeline` and its `checkpoint`: any mmdet detector, or DiffusionTrack.
        classes: The names of the detector's labels, or "coco".
        tracker: Any of our trackers on detections, or of mmdet's.
        distance: The camera's `intrinsics` or `field_of_view`, and the `model`, `size` and `checkpoint` of a
            DistSynth, or its `exported` folder, if not the shipped one. Classes that it does not know get no distance.
        keep: The names of the classes to track. By default, all.
        settings: Options of `create_tracker`, such as `appearance` and the detector's `nms_thr`.
    """

    has_own_weights = True

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = options
        self.place = torch.nn.Parameter(torch.empty(0), requires_grad=False)  # mmdet reads a model's device from one
        self._pipelines: dict[str, Tracker] = {}

    def loss(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("A TrackingChain does not train. Train each part from its own config.")

    def predict(self, inputs: Any, data_samples: list[TrackDataSample], **kwargs: Any) -> list[TrackDataSample]:
        if (device := str(self.place.device)) not in self._pipelines:
            self._pipelines = {device: assemble(from_chain(**self.options, device=device), DEFAULT_FPS, device)}
        for frame in data_samples[0].video_data_samples:
            frame.pred_track_instances = to_instances(track_sample(self._pipelines[device], frame), self.place.device)
        return data_samples
