"""Transforms that treat all frames of a clip alike.

A clip is mmdet's dict of lists, an entry per frame, and ends in `PackClip`.
Boxes are clipped only on request: MOT labels cover the whole body. Sizes are (width, height).
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import PackTrackInputs
from mmengine.dataset import Compose

from mmdiffusiontrack.io.images import GREY, letterbox, read_image
from mmdiffusiontrack.registry import TRANSFORMS
from mmdiffusiontrack.structures import UNKNOWN
from mmdiffusiontrack.trackers.boxes import areas, intersections, warp_boxes

Clip = dict[str, list[Any]]

# Each per-box key of a clip, with the instance's key that fills it and its type.
BOX_KEYS = {
    "gt_bboxes": ("bbox", np.float32),
    "gt_bboxes_labels": ("bbox_label", np.int64),
    "gt_instances_ids": ("instance_id", np.int64),
    "gt_visibility": ("visibility", np.float32),
    "gt_distances": ("distance", np.float32),
}


def warp_frame(clip: Clip, index: int, matrix: np.ndarray, size: tuple[int, int], min_inside: float = 0.2) -> None:
    """Apply the affine `matrix` (2, 3) to one frame, and drop the boxes that end up tiny or mostly outside."""
    # OpenCV measures from pixel centres, and boxes from pixel edges.
    centred = np.column_stack([matrix[:, :2], matrix[:, 2] + matrix[:, :2].sum(1) / 2 - 0.5])
    clip["img"][index] = cv2.warpAffine(clip["img"][index], centred, size, borderValue=GREY)
    clip["img_shape"][index] = size[::-1]
    boxes = clip["gt_bboxes"][index] = warp_boxes(clip["gt_bboxes"][index], matrix).astype(np.float32)
    kept = intersections(boxes, np.array([0, 0, *size])) > min_inside * areas(boxes)
    kept &= (boxes[:, 2:] - boxes[:, :2] > 2).all(1)
    for key in BOX_KEYS:
        clip[key][index] = clip[key][index][kept]


@TRANSFORMS.register_module()
class LoadClip(BaseTransform):
    """Read each frame's image, unless the clip has them, and its boxes to learn.

    Args:
        transforms: Follow at once. mmdet's `inference_mot` needs this key in a test pipeline's first step.
    """

    def __init__(self, transforms: Sequence[dict[str, Any]] = ()) -> None:
        self.transforms = Compose(list(transforms))

    def transform(self, clip: Clip) -> Clip:
        if "img" in clip:
            clip["img"] = [image.astype(np.uint8, copy=False) for image in clip["img"]]
        elif clip["img_path"][0] is not None:
            images = {path: read_image(Path(path)) for path in set(clip["img_path"])}
            clip["img"] = [images[path] for path in clip["img_path"]]
        if "img" in clip:
            clip["image"] = list(clip["img"])
            clip["ori_shape"] = [image.shape[:2] for image in clip["img"]]
            clip["img_shape"] = list(clip["ori_shape"])
        instances = clip.get("instances") or [[] for _ in clip["img"]]
        kept = [[box for box in boxes if not box["ignore_flag"]] for boxes in instances]
        for key, (name, dtype) in BOX_KEYS.items():
            clip[key] = [np.array([box[name] for box in boxes], dtype) for boxes in kept]
        clip["gt_bboxes"] = [boxes.reshape(-1, 4) for boxes in clip["gt_bboxes"]]
        return self.transforms(clip)


@TRANSFORMS.register_module()
class Letterbox(BaseTransform):
    """Scale each frame to fit `size`, and put it at the top left of a grey canvas.

    Args:
        divisor: If given, the canvas is only the scaled frame, rounded up to a multiple of this.
    """

    def __init__(self, size: tuple[int, int], divisor: int | None = None) -> None:
        self.size, self.divisor = size, divisor

    def transform(self, clip: Clip) -> Clip:
        clip["scale_factor"] = []
        for index, image in enumerate(clip["img"]):
            clip["img"][index], scale = letterbox(image, self.size, self.divisor)
            clip["img_shape"][index] = clip["img"][index].shape[:2]
            clip["scale_factor"].append(scale)
            clip["gt_bboxes"][index] = clip["gt_bboxes"][index] * np.tile(scale, 2).astype(np.float32)
        return clip


@TRANSFORMS.register_module()
class ClipAffine(BaseTransform):
    """One random view of `size` for the whole clip, and a little camera shake for each frame.

    Distances do not survive it: for those, use `ClipFlip` and `ClipColorJitter`.

    Args:
        scale: Range of the zoom, sampled evenly in its logarithm.
        degrees: Largest rotation, and `shear` the largest shear, in degrees.
        flip: Probability of mirroring.
        shake: Deviation of each frame's own shift, as a share of the view's height.
        focus: Probability that the view is placed around one of the objects.
        clipped: The labels whose boxes end at the view's border, as vehicles' do in most data sets.
    """

    def __init__(
        self,
        size: tuple[int, int],
        scale: tuple[float, float] = (1.0, 1.0),
        degrees: float = 0.0,
        shear: float = 0.0,
        flip: float = 0.5,
        shake: float = 0.0,
        focus: float = 0.0,
        clipped: Sequence[int] = (),
    ) -> None:
        self.size, self.scale, self.degrees, self.shear = (size[0], size[1]), scale, degrees, shear
        self.flip, self.shake, self.focus, self.clipped = flip, shake, focus, clipped

    def transform(self, clip: Clip) -> Clip:
        random, view = np.random, np.array(self.size)
        boxes = clip["gt_bboxes"][0][clip["gt_bboxes_labels"][0] != UNKNOWN]
        zoom = math.exp(random.uniform(*np.log(self.scale)))
        slant = np.tan(np.radians(random.uniform(-self.shear, self.shear, 2)))
        linear = cv2.getRotationMatrix2D((0, 0), random.uniform(-self.degrees, self.degrees), zoom)[:, :2]
        linear = np.array([[1, slant[0]], [slant[1], 1]]) @ linear
        if random.random() < self.flip:
            linear[0] *= -1

        middle = np.array(clip["img"][0].shape[1::-1]) / 2
        slack = np.abs(middle - view / zoom / 2)  # the view stays inside the frame, or the frame inside the view
        centre = middle + slack * random.uniform(-1, 1, 2)
        if len(boxes) and random.random() < self.focus:
            target = boxes[random.randint(len(boxes))].reshape(2, 2).mean(0)
            centre = np.clip(target + view / zoom * random.uniform(-0.4, 0.4, 2), middle - slack, middle + slack)
        for index in range(len(clip["img"])):
            offset = view / 2 - linear @ centre + random.normal(0, self.shake * view[1], 2)
            warp_frame(clip, index, np.column_stack([linear, offset]), self.size)
            is_clipped = np.isin(clip["gt_bboxes_labels"][index], self.clipped)
            clip["gt_bboxes"][index][is_clipped] = clip["gt_bboxes"][index][is_clipped].clip(0, np.tile(view, 2))
        return clip


@TRANSFORMS.register_module()
class ClipColorJitter(BaseTransform):
    """One random change of saturation, contrast, brightness and tint for the whole clip."""

    def __init__(self, strength: float = 0.3) -> None:
        self.strength = strength

    def transform(self, clip: Clip) -> Clip:
        saturation, contrast, brightness, *tint = np.random.uniform(-self.strength, self.strength, 6)
        colours = (1 + 2 * saturation) * np.eye(3) - 2 * saturation / 3
        gains = (1 + contrast) * (1 + np.array(tint) / 3)
        matrix = np.column_stack([gains[:, None] * colours, np.full(3, 114 * (brightness - contrast))])
        clip["img"] = [cv2.transform(image, matrix) for image in clip["img"]]
        return clip


@TRANSFORMS.register_module()
class ClipFlip(BaseTransform):
    """Mirrors a clip and its camera with some `probability`, so distances stay true. It goes before `Letterbox`."""

    def __init__(self, probability: float = 0.5) -> None:
        self.probability = probability

    def transform(self, clip: Clip) -> Clip:
        flip = np.random.random() < self.probability
        clip["flip"] = [flip] * len(clip["img"])
        for index, image in enumerate(clip["img"] if flip else []):
            mirror = np.array([[-1, 0, image.shape[1]], [0, 1, 0], [0, 0, 1]])
            clip["img"][index] = cv2.flip(image, 1)
            clip["gt_bboxes"][index] = warp_boxes(clip["gt_bboxes"][index], mirror[:2]).astype(np.float32)
            if "intrinsics" in clip:
                clip["intrinsics"][index] = mirror @ clip["intrinsics"][index] * [-1, 1, 1]
        return clip


@TRANSFORMS.register_module()
class PackClip(PackTrackInputs):
    """mmdet's packing, with the keys that our models and metrics read.

    Args:
        with_instances: Keep what tracking and its scores need: each frame's original image, and all its labels.
    """

    mapping_table = PackTrackInputs.mapping_table | {"gt_visibility": "visibility", "gt_distances": "distances"}

    def __init__(self, with_instances: bool = False) -> None:
        image = ("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "flip", "intrinsics")
        video = ("frame_id", "video_id", "video_name", "ori_video_length", "fps")
        super().__init__(
            default_meta_keys=image + video + (("image", "instances", "class_ids") if with_instances else ())
        )
