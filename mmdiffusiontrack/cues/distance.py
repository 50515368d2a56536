"""DistSynth on a video, frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmdiffusiontrack.classes import labels_named, labels_of
from mmdiffusiontrack.cues.cue import Cue
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import as_array, check_fps, to_numpy
from mmdiffusiontrack.io.images import as_bgr, letterbox
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE
from mmdiffusiontrack.runtime.networks import Network
from mmdiffusiontrack.structures import Detections, Frame

OUT_OF_VIEW = np.full((1, 4), -99, np.float32)  # stands for no boxes, as a graph takes no empty axes


@dataclass(frozen=True)
class DistanceNetwork:
    """A DistSynth on arrays. Its two steps are the model's `encode_canvas` and `estimate_boxes`."""

    classes: Sequence[str]
    size: tuple[int, int]  # width and height that frames are scaled to fit
    num_frames: int
    stride_seconds: float
    knows_cameras: bool  # if not, its metres hold for its training camera only
    estimator: Network
    encoder: Network | None = None  # only the estimator reads its outputs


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


class DistanceEstimator(Cue):
    """Gives what the model would on each frame's whole clip, but runs the backbone on each frame only once."""

    title = "Estimating distances"

    def __init__(self, network: DistanceNetwork, camera: Camera, fps: float) -> None:
        self.network, self.camera, self.classes = network, camera, tuple(network.classes)
        self.reset(fps)

    def reset(self, fps: float | None = None) -> None:
        """Forget the earlier frames, before another video, which may have another `fps`."""
        self.fps: float = self.fps if fps is None else check_fps(fps)
        self._memories: tuple[Any, ...] = ()

    def update(self, image: Any, bboxes: Any, classes: str | Sequence[str] | None = None) -> Distances:
        """Estimate for the next frame: a BGR `image`, and `bboxes` (N, 4) as x1 y1 x2 y2.

        `classes` names the class of each box, or of all.
        """
        network, image, boxes = self.network, as_bgr(image), _checked(bboxes)
        labels = self._labels(classes, len(boxes))
        canvas, scale = letterbox(image, network.size, divisor=32)
        to_canvas = np.tile(scale, 2).astype(np.float32)
        boxes = (boxes * to_canvas).astype(np.float32)
        encoded = self._encode(network.encoder, canvas, boxes if len(boxes) else OUT_OF_VIEW) if network.encoder else []
        columns = np.empty((2, 0))
        if len(boxes):
            size = image.shape[1::-1]
            camera = [np.array(values, np.float32) for values in (self.camera.matrix(*size), size)]
            columns = to_numpy(network.estimator(boxes, labels, to_canvas, *camera, *encoded)[0]).astype(float)
        return Distances(columns[0], columns[1], self.camera.is_known and network.knows_cameras)

    def measure(self, frame: Frame, found: Detections) -> None:
        """Boxes of classes that the model does not know get NaN."""
        if "distance" in found.cues:
            return
        boxes, self.fps = found.rows[:, :4], 1 / frame.clock.period
        known = np.isin(found.labels, labels_named(self.classes, found.names)) & has_distance(boxes)
        ranges = self.update(frame.image, boxes[known], [found.names[label] for label in found.labels[known].tolist()])
        columns = np.full((2, len(boxes)), np.nan)
        columns[:, known] = ranges.relative_distances, ranges.relative_deviations
        found.cues["distance"], found.deviations, found.is_metric = columns[0], columns[1], ranges.is_metric

    def _encode(self, encoder: Network, canvas: np.ndarray, boxes: np.ndarray) -> list[Any]:
        """The memories of the frame's clip, oldest first, and then its own maps."""
        memory, *maps = encoder(canvas, boxes)
        stride, steps = max(round(self.network.stride_seconds * self.fps), 1), self.network.num_frames - 1
        earlier = self._memories if self._memories and self._memories[-1].shape == memory.shape else ()
        self._memories = kept = (*earlier, memory)[-stride * steps - 1 :]
        return [kept[max(len(kept) - 1 - back * stride, 0)] for back in range(steps, -1, -1)] + maps

    def _labels(self, classes: str | Sequence[str] | None, count: int) -> np.ndarray:
        if classes is None and count and len(self.classes) > 1:
            raise InputError(f"Name each box's class, one of {', '.join(self.classes)}: its size tells its distance.")
        names = [classes or self.classes[0]] * count if classes is None or isinstance(classes, str) else list(classes)
        if len(names) != count:
            raise InputError(f"There are {count} boxes, but {len(names)} classes.")
        return np.array(labels_of(names, self.classes), np.int64)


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
