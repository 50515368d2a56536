"""Detection, then distance, then association."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from mmdet.models.mot import BaseMOTModel
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine.config import Config
from mmengine.structures import InstanceData
from torchvision.ops import batched_nms

from mmdiffusiontrack.association.appearance import colour_embeddings
from mmdiffusiontrack.association.classes import labels_of
from mmdiffusiontrack.association.distances import DistanceEstimator, DistanceNetwork
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.integrations.samples import clock_of, image_of
from mmdiffusiontrack.io.checkpoints import load_checkpoint
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.models.distance.stream import torch_network
from mmdiffusiontrack.models.layers.fixed import Fixed
from mmdiffusiontrack.models.mot.frame_model import FrameModel
from mmdiffusiontrack.registry import MODELS


@MODELS.register_module()
class TrackingChain(BaseMOTModel):
    """Trained parts in a row. Each brings its own weights and preprocessing, so the dataset only packs.

    Args:
        detector: `model`, its test `pipeline` and its `checkpoint`: any mmdet detector, or DiffusionTrack.
        classes: The names of the detector's labels.
        tracker: Any of our trackers on detections, or of mmdet's.
        distance: The camera's `intrinsics` or `field_of_view`, and the `model`, `size` and `checkpoint` of a
            DistSynth, or its `exported` folder, if not the shipped one. Classes that it does not know get no distance.
        keep: The names of the classes to track. By default, all.
        score_exponent: Scores are raised to this, for detectors whose false alarms score near 1.
        min_score: Weaker detections, after that, are dropped.
        nms_thr: If given, suppresses overlapping detections, for detectors that do not.
        colours: Whether the objects' colours serve a TrackFlow tracker as its appearance cue.
    """

    def __init__(
        self,
        detector: dict[str, Any],
        classes: Sequence[str],
        tracker: dict[str, Any],
        distance: dict[str, Any] | None = None,
        keep: Sequence[str] | None = None,
        score_exponent: float = 1.0,
        min_score: float = 0.05,
        nms_thr: float | None = None,
        colours: bool = False,
    ) -> None:
        super().__init__()
        self.classes, self.colours = tuple(classes), colours
        self.score_exponent, self.min_score, self.nms_thr = score_exponent, min_score, nms_thr
        self.kept_labels = torch.tensor(labels_of(keep or classes, classes))
        self.detector = FrameModel(**detector)
        self.tracker = MODELS.build(tracker)
        self.estimator = None
        if distance is not None:
            camera = Camera(distance.get("intrinsics"), distance.get("field_of_view"))
            self.estimator = DistanceEstimator(self._distance_network(distance), camera, fps=1)

    def _distance_network(self, distance: dict[str, Any]) -> DistanceNetwork:
        if "exported" in distance:
            return DistanceNetwork.exported(Path(distance["exported"]))
        if "model" not in distance:
            shipped = Config.fromfile(NETWORKS["distsynth"][0])
            distance = {"model": shipped.model, "size": shipped.size, "checkpoint": "distsynth", **distance}
        self.distance = Fixed(MODELS.build(distance["model"]))
        load_checkpoint(self.distance.network, distance["checkpoint"])
        return torch_network(self.distance.network, distance["size"])

    def loss(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("A TrackingChain does not train. Train each part from its own config.")

    def predict(self, inputs: Any, data_samples: list[TrackDataSample], **kwargs: Any) -> list[TrackDataSample]:
        for frame in data_samples[0].video_data_samples:
            image, (time, fps) = image_of(frame), clock_of(frame)
            clock = {"frame_id": frame.frame_id, "time": time, "fps": fps}
            found = self._detect(image, clock)
            self._add_distances(found, image, frame.frame_id, fps)
            if self.colours:
                found.embeds = torch.from_numpy(colour_embeddings(image, found.bboxes.numpy()))
            sample = DetDataSample(metainfo=clock | {"camera_motion": frame.get("camera_motion")}, pred_instances=found)
            sample.set_field(image, "image", field_type="metainfo")
            frame.pred_track_instances = self.tracker.track(model=self, img=None, data_sample=sample)
            if self.estimator is not None:
                frame.pred_track_instances.set_metainfo({"is_metric": found.is_metric})
        return data_samples

    def _detect(self, image: np.ndarray, clock: dict[str, Any]) -> InstanceData:
        found = self.detector(image, clock).cpu()
        found = InstanceData(bboxes=found.bboxes, scores=found.scores**self.score_exponent, labels=found.labels)
        found = found[(found.scores >= self.min_score) & torch.isin(found.labels, self.kept_labels)]
        return (
            found
            if self.nms_thr is None
            else found[batched_nms(found.bboxes, found.scores, found.labels, self.nms_thr)]
        )

    def _add_distances(self, found: InstanceData, image: np.ndarray, frame_id: int, fps: float) -> None:
        if (estimator := self.estimator) is None:
            return
        if frame_id == 0:
            estimator.reset(fps)
        estimates = estimator.where_known(image, self.classes, found.bboxes.numpy(), found.labels.numpy())
        found.distances = torch.from_numpy(estimates.relative_distances)
        found.deviations = torch.from_numpy(estimates.relative_deviations)
        found.set_metainfo({"is_metric": estimates.is_metric})
