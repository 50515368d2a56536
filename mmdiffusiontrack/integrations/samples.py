"""Between OpenMMLab's data samples and the arrays of `association`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.sequences import DEFAULT_FPS

CUE_FIELDS = {"distance": "distances", "appearance": "embeds"}


def clock_of(sample: Any, fps: float | None = None) -> tuple[float, float]:
    """A frame's time in seconds, and the frame rate: `fps` if given, or else the sample's own."""
    fps = fps or sample.get("fps") or DEFAULT_FPS
    time = sample.get("time")
    if sample.get("frame_id") is None:
        raise InputError("A data sample needs `frame_id`, from 0, in its metainfo.")
    return (sample.frame_id / fps if time is None else time), fps


def image_of(sample: Any) -> np.ndarray:
    """A frame's original BGR image: the one that a live source attached, or else its file."""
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
        "bboxes": tracks.bboxes.astype("float32"),
        "scores": tracks.scores.astype("float32"),
        "labels": tracks.labels,
        "detection_indices": tracks.detection_indices,
        "distances": tracks.distances,
        "deviations": tracks.deviations,
    }
    return InstanceData(**{name: torch.as_tensor(v, device=device) for name, v in columns.items() if v is not None})


def to_tracks(instances: InstanceData) -> Tracks:
    """The reverse of `to_instances`, for any tracker's output."""
    columns = {name: value.cpu().numpy() for name, value in instances.items()}
    return Tracks(
        columns["instances_id"],
        columns["bboxes"].astype(float),
        columns["scores"].astype(float),
        columns["labels"],
        columns.get("detection_indices", np.full(len(instances), -1)),
        distances=columns.get("distances"),
        deviations=columns.get("deviations"),
        is_metric=instances.get("is_metric", True),
    )
