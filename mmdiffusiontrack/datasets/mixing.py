"""Mosaic and MixUp for clips, under `mmdet.MultiImageMixDataset`. Every frame of a clip gets the same layout."""

from collections.abc import Sized

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from mmdiffusiontrack.datasets.transforms import BOX_KEYS, Clip, warp_frame
from mmdiffusiontrack.io.images import GREY
from mmdiffusiontrack.registry import TRANSFORMS


def _fit(clip: Clip, size: tuple[int, int]) -> tuple[float, np.ndarray]:
    """The zoom that fits a clip's frames into `size`, and their size then."""
    original = np.array(clip["img"][0].shape[1::-1])
    zoom = float((np.array(size) / original).min())
    return zoom, original * zoom


def _merge_boxes(clips: list[Clip]) -> Clip:
    """The first clip with the boxes of all. Equal ids in different clips stay different objects."""
    for number, clip in enumerate(clips):
        clip["gt_instances_ids"] = [ids * len(clips) + number for ids in clip["gt_instances_ids"]]
    merged = {
        key: [np.concatenate(parts) for parts in zip(*(clip[key] for clip in clips), strict=True)] for key in BOX_KEYS
    }
    return clips[0] | merged


@TRANSFORMS.register_module()
class ClipMosaic(BaseTransform):
    """Four clips, each fitted to `size`, meet at a random point of a canvas twice as large."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size

    def get_indexes(self, dataset: Sized) -> list[int]:
        return np.random.randint(len(dataset), size=3).tolist()

    def transform(self, clip: Clip) -> Clip:
        clips, canvas = [clip, *clip.pop("mix_results")], 2 * np.array(self.size)
        centre = (np.random.uniform(0.5, 1.5, 2) * self.size).astype(int)
        images = [np.full((canvas[1], canvas[0], 3), GREY, np.uint8) for _ in clip["img"]]
        for tile, before in zip(clips, np.array([[1, 1], [0, 1], [1, 0], [0, 0]], bool), strict=True):
            zoom, fitted = _fit(tile, self.size)
            (left, top), (right, bottom) = low, high = np.where(before, 0, centre), np.where(before, centre, canvas)
            matrix = np.column_stack([zoom * np.eye(2), np.where(before, centre - fitted, 0)])
            for index, image in enumerate(images):
                warp_frame(tile, index, matrix, tuple((high - low).tolist()))
                image[top:bottom, left:right] = tile["img"][index]
                tile["gt_bboxes"][index] += np.tile(low, 2)
        return _merge_boxes(clips) | {"img": images, "img_shape": [image.shape[:2] for image in images]}


@TRANSFORMS.register_module()
class ClipMixUp(BaseTransform):
    """Blend a clip evenly with another, which is zoomed within `scale` and placed at random."""

    def __init__(self, scale: tuple[float, float] = (0.5, 1.5)) -> None:
        self.scale = scale

    def get_indexes(self, dataset: Sized) -> list[int]:
        return [np.random.randint(len(dataset))]

    def transform(self, clip: Clip) -> Clip:
        (other,), size = clip.pop("mix_results"), clip["img"][0].shape[1::-1]
        zoom, fitted = _fit(other, size)
        jitter = np.random.uniform(*self.scale)
        matrix = np.column_stack([zoom * jitter * np.eye(2), np.random.random(2) * (size - fitted * jitter)])
        for index, image in enumerate(clip["img"]):
            warp_frame(other, index, matrix, size)
            clip["img"][index] = cv2.addWeighted(image, 0.5, other["img"][index], 0.5, 0)
        return _merge_boxes([clip, other])
