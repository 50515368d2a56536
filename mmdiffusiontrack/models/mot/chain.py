"""Detection, then distance, then association."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from mmdet.models.mot import BaseMOTModel
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine.config import Config
from mmengine.structures import InstanceData
from torchvision.ops import batched_nms

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.integrations.samples import clock_of, image_of
from mmdiffusiontrack.io.checkpoints import load_checkpoint
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.shipped import DISTSYNTH_CONFIG
from mmdiffusiontrack.models.distance.stream import DistanceEstimator, has_distance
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
            DistSynth if not the shipped one. Classes that it does not know get no distance.
        keep: The names of the classes to track. By default, all.
        score_exponent: Scores are raised to this, for detectors whose false alarms score near 1.
        min_score: Weaker detections, after that, are dropped.
        nms_thr: If given, suppresses overlapping detections, for detectors that do not.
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
    ) -> None:
        super().__init__()
        self.classes, self.score_exponent, self.min_score, self.nms_thr = (
            tuple(classes),
            score_exponent,
            min_score,
            nms_thr,
        )
        self.kept_labels = torch.tensor(labels_of(keep or classes, classes))
        self.detector = FrameModel(**detector)
        self.tracker = MODELS.build(tracker)
        self.estimator = None
        if distance is not None:
            if "model" not in distance:
                shipped = Config.fromfile(DISTSYNTH_CONFIG)
                distance = {"model": shipped.model, "size": shipped.size, "checkpoint": "distsynth", **distance}
            camera = Camera(distance.get("intrinsics"), distance.get("field_of_view"))
            self.distance = Fixed(MODELS.build(distance["model"]))
            load_checkpoint(self.distance.network, distance["checkpoint"])
            self.estimator = DistanceEstimator(self.distance.network, distance["size"], camera, fps=1)

    def loss(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("A TrackingChain does not train. Train each part from its own config.")

    def predict(self, inputs: Any, data_samples: list[TrackDataSample], **kwargs: Any) -> list[TrackDataSample]:
        for frame in data_samples[0].video_data_samples:
            image, (time, fps) = image_of(frame), clock_of(frame)
            clock = {"frame_id": frame.frame_id, "time": time, "fps": fps}
            found = self._detect(image, clock)
            self._add_distances(found, image, frame.frame_id, fps)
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
            estimator.fps = fps
            estimator.reset()
        names, boxes = np.array(self.classes)[found.labels.numpy()], found.bboxes.numpy()
        known = np.array([estimator.label_of(name) is not None for name in names], bool) & has_distance(boxes)
        estimates = estimator.update(image, boxes[known], names[known].tolist())
        columns = np.full((2, len(found)), np.nan)
        columns[:, known] = estimates.relative_distances, estimates.relative_deviations
        found.distances, found.deviations = torch.from_numpy(columns)
        found.set_metainfo({"is_metric": estimates.is_metric})


def labels_of(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The labels of class `names`. "person" and "pedestrian" stand for each other."""
    labels = {name: label for label, name in enumerate(classes)}
    labels = {a: labels[b] for a, b in (("person", "pedestrian"), ("pedestrian", "person")) if b in labels} | labels
    if unknown := [name for name in names if name not in labels]:
        raise InputError(f"This model has no class {unknown[0]!r}, only {', '.join(classes)}.")
    return [labels[name] for name in names]
