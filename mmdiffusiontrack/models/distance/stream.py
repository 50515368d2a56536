"""DistSynth on a video, frame by frame."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import as_array, check_fps
from mmdiffusiontrack.io.images import as_bgr, letterbox
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE
from mmdiffusiontrack.models.distance.distsynth import DistSynth

SYNONYMS = {"pedestrian": "person"}


@dataclass(frozen=True)
class Distances:
    """Ranges from the camera to the centres of N objects, and their standard deviations, each (N,)."""

    relative_distances: np.ndarray  # right in their ratios
    relative_deviations: np.ndarray
    is_metric: bool  # whether the camera is known, so that those are metres

    @property
    def distances(self) -> np.ndarray | None:
        """In metres. None if the camera is unknown."""
        return self.relative_distances if self.is_metric else None

    @property
    def deviations(self) -> np.ndarray | None:
        return self.relative_deviations if self.is_metric else None


class DistanceEstimator:
    """Gives what the model would on each frame's whole clip, but runs the backbone on each frame only once.

    Args:
        size: Width and height that frames are scaled to fit.
    """

    def __init__(self, model: DistSynth, size: tuple[int, int], camera: Camera, fps: float) -> None:
        self.model, self.size, self.camera, self.fps = model, size, camera, check_fps(fps)
        self.reset()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    def reset(self) -> None:
        """Forget the earlier frames, before another video."""
        self._stride = max(round(self.model.stride_seconds * self.fps), 1)
        self._memories: deque[Tensor] = deque(maxlen=self._stride * (self.model.num_frames - 1) + 1)

    @torch.no_grad()
    def update(self, image: Any, bboxes: Any, classes: str | Sequence[str] | None = None) -> Distances:
        """Estimate for the next frame: a BGR `image`, and `bboxes` (N, 4) as x1 y1 x2 y2.

        `classes` names the class of each box, or of all.
        """
        model, device, image = self.model, self.model.data_preprocessor.device, as_bgr(image)
        boxes = _checked(bboxes)
        labels = self._labels(classes, len(boxes))
        canvas, scale = letterbox(image, self.size, divisor=32)
        found = InstanceData(bboxes=torch.tensor(boxes * np.tile(scale, 2), dtype=torch.float32), labels=labels).to(
            device
        )
        features = None
        if model.backbone is not None:
            batch = {"inputs": [torch.from_numpy(canvas).permute(2, 0, 1)[None]], "data_samples": None}
            maps = model.encode(model.data_preprocessor(batch)["inputs"][:, 0], [found.bboxes])
            memory = model.neck.remember(maps[-1])
            if self._memories and self._memories[-1].shape != memory.shape:
                self.reset()
            self._memories.append(memory)
            newest = len(self._memories) - 1
            steps_back = range(model.num_frames - 1, -1, -1)
            features = model.neck(maps, [self._memories[max(newest - back * self._stride, 0)] for back in steps_back])
        intrinsics = self.camera.matrix(*image.shape[1::-1])
        frame = DetDataSample(metainfo={"scale_factor": scale, "ori_shape": image.shape[:2], "intrinsics": intrinsics})
        result = model.in_metres(model.estimate(features, [found], [frame])).numpy()
        # Without geometry, a model's metres hold for its training camera only.
        return Distances(
            result.distances.astype(float),
            result.deviations.astype(float),
            self.camera.is_known and model.geometry is not None,
        )

    def label_of(self, name: str) -> int | None:
        name = str(name).lower()
        known = [SYNONYMS.get(known.lower(), known.lower()) for known in self.classes]
        return known.index(SYNONYMS.get(name, name)) if SYNONYMS.get(name, name) in known else None

    def _labels(self, classes: str | Sequence[str] | None, count: int) -> Tensor:
        if classes is None and count and len(self.classes) > 1:
            raise InputError(f"Name each box's class, one of {', '.join(self.classes)}: its size tells its distance.")
        names = [classes or self.classes[0]] * count if classes is None or isinstance(classes, str) else list(classes)
        if len(names) != count:
            raise InputError(f"There are {count} boxes, but {len(names)} classes.")
        labels = [self.label_of(str(name)) for name in names]
        if None in labels:
            raise InputError(f"This model knows {', '.join(self.classes)}, but not {names[labels.index(None)]!r}.")
        return torch.tensor(labels, dtype=torch.long)


def _checked(bboxes: Any) -> np.ndarray:
    boxes = as_array(bboxes, "bboxes")
    if boxes.size == 0:
        return np.empty((0, 4))
    if boxes.ndim != 2 or boxes.shape[1] != 4 or len(boxes) > MAX_BOXES_PER_FRAME:
        raise InputError(
            f"bboxes must be (N, 4), x1 y1 x2 y2, with N up to {MAX_BOXES_PER_FRAME:,}, not {boxes.shape}."
        )
    if not (usable := has_distance(boxes)).all():
        raise InputError(f"Box {usable.argmin()}, {boxes[usable.argmin()].tolist()}, has NaN, infinity or no area.")
    return boxes


def has_distance(boxes: np.ndarray) -> np.ndarray:
    """Which of `boxes` (N, 4) are large enough, and near enough to the image, to estimate for."""
    return (np.abs(boxes) < MAX_COORDINATE / 100).all(1) & (boxes[:, 2:] >= boxes[:, :2] + 0.1).all(1)
