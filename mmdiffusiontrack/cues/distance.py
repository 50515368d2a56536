"""DistSynth on a video, frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from mmdiffusiontrack.classes import labels_named, labels_of
from mmdiffusiontrack.cues.cue import Cue
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.crops import crop
from mmdiffusiontrack.io.detections import as_array, check_fps, per_detection, to_numpy
from mmdiffusiontrack.io.images import as_bgr, letterbox
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE
from mmdiffusiontrack.runtime.networks import Network
from mmdiffusiontrack.structures import Detections, Frame
from mmdiffusiontrack.trackers.boxes import hidden_shares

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
class PinholeNetwork:
    """A PinholeDistSynth on arrays: the model's `estimate_boxes`."""

    classes: Sequence[str]
    crop_size: int  # pixels; 0 if it reads none
    margin: float  # a crop's sides over its box's
    estimator: Network
    knows_cameras = True


def crop_around(image: np.ndarray, box: np.ndarray, size: int, margin: float) -> np.ndarray:
    """(size, size, 3) RGB, from a BGR `image`."""
    reach = (box[2:] - box[:2]) * (margin - 1) / 2
    return cv2.cvtColor(
        crop(image, np.concatenate([box[:2] - reach, box[2:] + reach]), (size, size)), cv2.COLOR_BGR2RGB
    )


@dataclass(frozen=True)
class Distances:
    """Ranges from the camera to the centres of N objects, and their standard deviations, each (N,)."""

    relative_distances: np.ndarray  # right in their ratios
    relative_deviations: np.ndarray
    is_metric: bool  # whether the camera is known, so that those are metres
    heights: np.ndarray | None = None  # of the objects themselves, in metres, if the model estimates them

    @property
    def distances(self) -> np.ndarray | None:
        """In metres. None if the camera is unknown."""
        return self.relative_distances if self.is_metric else None

    @property
    def deviations(self) -> np.ndarray | None:
        return self.relative_deviations if self.is_metric else None


class DistanceEstimator(Cue):
    """A model of clips gives what it would on each frame's whole clip, but its backbone runs on a frame only once."""

    title = "Estimating distances"

    def __init__(self, network: DistanceNetwork | PinholeNetwork, camera: Camera, fps: float) -> None:
        self.network, self.camera, self.classes = network, camera, tuple(network.classes)
        self.reset(fps)

    def reset(self, fps: float | None = None) -> None:
        """Forget the earlier frames, before another video, which may have another `fps`."""
        self.fps: float = self.fps if fps is None else check_fps(fps)
        self._memories: tuple[Any, ...] = ()

    def update(
        self, image: Any, bboxes: Any, classes: str | Sequence[str] | None = None, scores: Any = None
    ) -> Distances:
        """Estimate for the next frame: a BGR `image`, and `bboxes` (N, 4) as x1 y1 x2 y2.

        `classes` names the class of each box, or of all. A detector's `scores` (N,) tell how far to trust its boxes.
        """
        network, image, boxes = self.network, as_bgr(image), _checked(bboxes)
        labels, size = self._labels(classes, len(boxes)), image.shape[1::-1]
        scores = np.full(len(boxes), np.nan) if scores is None else per_detection(scores, len(boxes), "scores")
        camera = [np.array(values, np.float32) for values in (self.camera.matrix(*size), size)]
        if isinstance(network, PinholeNetwork):
            columns = _from_pinhole(network, image, boxes, labels, scores, camera)
        else:
            columns = self._from_clip(network, image, boxes, labels, camera)
        distances, deviations, *heights = to_numpy(columns).astype(float)
        return Distances(distances, deviations, self.camera.is_known and network.knows_cameras, *heights)

    def measure(self, frame: Frame, found: Detections) -> None:
        """Boxes of classes that the model does not know get NaN."""
        if "distance" in found.cues:
            return
        boxes, self.fps = found.rows[:, :4], 1 / frame.clock.period
        known = np.isin(found.labels, labels_named(self.classes, found.names)) & has_distance(boxes)
        names = [found.names[label] for label in found.labels[known].tolist()]
        ranges = self.update(frame.image, boxes[known], names, found.rows[known, 4])
        columns = np.full((3, len(boxes)), np.nan)
        columns[:2, known] = ranges.relative_distances, ranges.relative_deviations
        found.cues["distance"], found.deviations, found.is_metric = columns[0], columns[1], ranges.is_metric
        if ranges.heights is not None:
            columns[2, known], found.heights = ranges.heights, columns[2]

    def _from_clip(
        self, network: DistanceNetwork, image: np.ndarray, boxes: np.ndarray, labels: np.ndarray, camera: list[Any]
    ) -> Any:
        canvas, scale = letterbox(image, network.size, divisor=32)
        to_canvas, encoded = np.tile(scale, 2).astype(np.float32), []
        boxes = (boxes * to_canvas).astype(np.float32)
        if network.encoder:
            memory, *maps = network.encoder(canvas, boxes if len(boxes) else OUT_OF_VIEW)
            stride, steps = max(round(network.stride_seconds * self.fps), 1), network.num_frames - 1
            earlier = self._memories if self._memories and self._memories[-1].shape == memory.shape else ()
            self._memories = kept = (*earlier, memory)[-stride * steps - 1 :]
            encoded = [kept[max(len(kept) - 1 - back * stride, 0)] for back in range(steps, -1, -1)] + maps
        return network.estimator(boxes, labels, to_canvas, *camera, *encoded)[0] if len(boxes) else np.empty((2, 0))

    def _labels(self, classes: str | Sequence[str] | None, count: int) -> np.ndarray:
        if classes is None and count and len(self.classes) > 1:
            raise InputError(f"Name each box's class, one of {', '.join(self.classes)}: its size tells its distance.")
        names = [classes or self.classes[0]] * count if classes is None or isinstance(classes, str) else list(classes)
        if len(names) != count:
            raise InputError(f"There are {count} boxes, but {len(names)} classes.")
        return np.array(labels_of(names, self.classes), np.int64)


def _from_pinhole(
    network: PinholeNetwork,
    image: np.ndarray,
    boxes: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
    camera: list[Any],
) -> Any:
    if not len(boxes):
        return np.empty((3, 0))
    covers = hidden_shares(np.column_stack([boxes, np.nan_to_num(scores, nan=1)]))
    inputs = [boxes.astype(np.float32), labels, scores.astype(np.float32), covers.astype(np.float32), *camera]
    if network.crop_size:
        inputs.append(np.stack([crop_around(image, box, network.crop_size, network.margin) for box in boxes]))
    return network.estimator(*inputs)[0]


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
