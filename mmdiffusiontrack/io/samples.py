"""Between OpenMMLab's data samples and our own structures."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.structures import InstanceData

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.structures import Tracks

CUE_FIELDS = {"distance": "distances", "appearance": "embeds"}
SPATIAL_FIELDS = ("distances", "deviations", "heights", "positions", "velocities")


class FrameCounter(NamedTuple):
    """A sample's metainfo. OpenMMLab's trackers count frames, and start afresh at frame 0."""

    frame_id: int = -1
    time: float = 0.0
    fps: float = DEFAULT_FPS

    def after(self, clock: Clock) -> "FrameCounter":
        """Frames are counted at the rate that they really come at."""
        if self.frame_id < 0:
            return FrameCounter(0, 0.0, 1 / clock.period)
        frames = max(round(clock.elapsed / clock.period), 1)
        return FrameCounter(self.frame_id + frames, self.time + clock.elapsed, 1 / clock.period)


def clock_of(sample: Any, fps: float | None = None) -> tuple[float, float]:
    """A frame's time in seconds, and the frame rate: `fps` if given, or else the sample's own."""
    fps = fps or sample.get("fps") or DEFAULT_FPS
    time = sample.get("time")
    if sample.get("frame_id") is None:
        raise InputError("A data sample needs `frame_id`, from 0, in its metainfo.")
    return (sample.frame_id / fps if time is None else time), fps


def track_sample(tracker: Any, sample: Any, fps: float | None = None, **inputs: Any) -> Tracks:
    """Give a `Tracker` the frame of a data sample, whose metainfo may hold `time`, `fps` and `camera_motion`."""
    time, tracker.fps = clock_of(sample, fps)
    if sample.frame_id == 0:
        tracker.reset()
    has_image = "image" in sample or Path(sample.get("img_path") or "").is_file()
    image = image_of(sample) if tracker.needs_frames or (has_image and tracker.uses_frames()) else None
    tracker.image_size = image_size_of(sample)
    return tracker.update(frame=image, time=time, camera_motion=sample.get("camera_motion"), **inputs)


def image_of(sample: Any) -> np.ndarray:
    """A frame's original BGR image: the one that a live source attached, or else its file."""
    if "image" not in sample and not sample.get("img_path"):
        raise InputError("This tracker looks at the frames, so a sample needs `img_path` or `image` in its metainfo.")
    return sample.image if "image" in sample else read_image(Path(sample.img_path))


def image_size_of(sample: Any) -> tuple[float, float] | None:
    """The width and height of a frame's original image, if its metainfo has them."""
    shape = sample.get("ori_shape")
    return None if shape is None else (shape[1], shape[0])


def cues_of(detections: InstanceData, names: Iterable[str]) -> dict[str, Any]:
    """Those of the cues `names` that `detections` carry."""
    fields = {name: CUE_FIELDS.get(name, name) for name in names}
    return {name: detections.get(field) for name, field in fields.items() if field in detections}


def to_instances(tracks: Tracks, device: torch.device) -> InstanceData:
    """`tracks` in the form that mmdet's trackers return."""
    columns = {
        "instances_id": tracks.ids,
        "bboxes": tracks.bboxes,
        "scores": tracks.scores,
        "labels": tracks.labels,
        "detection_indices": tracks.detection_indices,
        **{name: getattr(tracks, name) for name in SPATIAL_FIELDS},
    }
    arrays = {name: v.astype("float32") if v.dtype == float else v for name, v in columns.items() if v is not None}
    tensors = {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}
    return InstanceData(metainfo={"is_metric": tracks.is_metric}, **tensors)


def to_tracks(instances: InstanceData) -> Tracks:
    """The reverse of `to_instances`, for any tracker's output."""
    columns = {name: value.cpu().numpy() for name, value in instances.items()}
    return Tracks(
        columns["instances_id"],
        columns["bboxes"].astype(float),
        columns["scores"].astype(float),
        columns["labels"],
        columns.get("detection_indices", np.full(len(instances), -1)),
        **{name: columns[name] for name in SPATIAL_FIELDS if name in columns},
        is_metric=instances.get("is_metric", True),
    )
