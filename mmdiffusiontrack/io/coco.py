"""COCO files, and mmdet's COCO-video extension of them."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text
from mmdiffusiontrack.io.mot import Boxes


class LabelledVideo(NamedTuple):
    name: str
    fps: float | None
    images: list[Path]
    boxes: Boxes


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error


def read_coco_videos(path: Path, image_root: Path, classes: Sequence[str]) -> tuple[list[int], list[LabelledVideo]]:
    """The category ids of `classes`, and the videos. An image outside any video is a video of one frame."""
    content = read_json(path)
    try:
        categories = {category["name"]: int(category["id"]) for category in content["categories"]}
        if unknown := [name for name in classes if name not in categories]:
            raise InputError(
                f"{path} has no category {unknown[0]!r}, only {', '.join(categories)}. Set metainfo's classes."
            )
        return [categories[name] for name in classes], _videos(content, image_root)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a COCO file: {error!r}.") from error


def corners_of(box: dict[str, Any]) -> tuple[float, ...]:
    """An annotation's x1 y1 x2 y2."""
    left, top, width, height = map(float, box["bbox"])
    if not math.isfinite(left + top + width + height):
        raise ValueError(f"image {box['image_id']} has the box {box['bbox']}")
    return left, top, left + width, top + height


def _videos(content: dict[str, Any], image_root: Path) -> list[LabelledVideo]:
    annotations, frames = defaultdict(list), defaultdict(list)
    for annotation in content.get("annotations", []):
        annotations[annotation["image_id"]].append(annotation)
    for image in content["images"]:
        frames[image.get("video_id", image["file_name"])].append(image)
    described = {video["id"]: video for video in content.get("videos", [])}

    videos = []
    for key, images in frames.items():
        images.sort(key=lambda image: float(image.get("frame_id", image["id"])))
        rows = [
            (
                frame,
                box.get("instance_id", box.get("track_id", box["id"])),
                *corners_of(box),
                0 if int(box.get("iscrowd") or 0) or int(box.get("ignore") or 0) else box.get("mot_conf", 1),
                box["category_id"],
                box.get("visibility", 1),
            )
            for frame, image in enumerate(images, 1)
            for box in annotations[image["id"]]
        ]
        table = np.array(rows, float).reshape(-1, 9)
        boxes = Boxes.of(
            table[:, 0], table[:, 1], table[:, 2:6], scores=table[:, 6], classes=table[:, 7], visibility=table[:, 8]
        )
        video = described.get(key, {})
        paths = [image_root / image["file_name"] for image in images]
        videos.append(LabelledVideo(str(video.get("name", key)), float(video.get("fps") or 0) or None, paths, boxes))
    return videos
