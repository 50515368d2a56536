"""Tracking data: MOTChallenge folders, mmdet's COCO-video files, and COCO files of stills."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.datasets.clip_dataset import ClipDataset, Frame
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.coco import LabelledVideo, read_coco_videos
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences, list_images
from mmdiffusiontrack.registry import DATASETS


def half_range(half: str | None, length: int) -> range:
    """The frames, from 0, of the customary "first" or "second" half of a sequence; all of them for None."""
    middle = length // 2 + 1
    halves = {None: range(length), "first": range(min(middle, length)), "second": range(middle, length)}
    if half not in halves:
        raise InputError(f"half must be 'first', 'second' or None, not {half!r}.")
    return halves[half]


def is_selected(name: str, patterns: Sequence[str] | None) -> bool:
    return patterns is None or any(name == pattern or fnmatch(name, pattern) for pattern in patterns)


@DATASETS.register_module()
class MOTVideoDataset(ClipDataset):
    """Pairs of frames for training, and single frames in order for testing.

    With `ann_file`, reads that COCO or COCO-video file, whose categories are picked by the names in
    `metainfo["classes"]`. Without it, reads the sequence folders in `data_prefix["img_path"]`.

    Args:
        sequences: Names or glob patterns of the sequences to use. By default, all.
        half: "first" or "second", to use that half of each sequence.
        max_gap: Most frames between the two of a pair, in either direction. With 0, items are stills.
        visibility_thr: Less visible objects are not trained on.
        class_ids: The number in `gt.txt`'s class column of each class. By default 1, 2, 3...
    """

    METAINFO = {"classes": ("pedestrian",)}  # noqa: RUF012

    def __init__(
        self,
        sequences: Sequence[str] | None = None,
        half: str | None = None,
        max_gap: int = 5,
        visibility_thr: float = -1,
        class_ids: Sequence[int] | None = None,
        **options: Any,
    ) -> None:
        self.sequences, self.half, self.max_gap, self.visibility_thr = sequences, half, max_gap, visibility_thr
        self.class_ids = class_ids
        super().__init__(**{"data_prefix": {"img_path": ""}, **options})

    def clip_positions(self, position: int, video: list[Frame]) -> list[int]:
        if self.test_mode or self.max_gap == 0:
            return [position]
        return [
            position,
            np.random.randint(max(position - self.max_gap, 0), min(position + self.max_gap + 1, len(video))),
        ]

    def load_videos(self) -> list[list[Frame]]:
        root, classes = Path(self.data_prefix["img_path"]), self._metainfo["classes"]
        source = Path(self.ann_file) if self.ann_file else root
        if not source.exists():
            raise InputError(
                f"The dataset {source} does not exist. Put it there, or pass --cfg-options data_root=FOLDER."
            )
        if self.ann_file:
            class_ids, found = read_coco_videos(source, root, classes)
            found = [video for video in found if is_selected(video.name, self.sequences)]
        else:
            class_ids, found = list(self.class_ids or range(1, len(classes) + 1)), self._read_folders(root)
        if not found:
            raise InputError(f"{source} holds no sequences" + (f" named {self.sequences}." if self.sequences else "."))
        if not found[0].images[0].is_file():
            raise InputError(f"{source} lists the image {found[0].images[0]}, which does not exist.")
        videos = [self._frames(*video, class_ids) for video in found]
        if not self.test_mode and not any(
            not i["ignore_flag"] for video in videos for f in video for i in f["instances"]
        ):
            raise InputError(f"{source} has no labels of the classes {class_ids}. Set the dataset's class_ids.")
        return videos

    def _read_folders(self, root: Path) -> list[LabelledVideo]:
        found = []
        for sequence in find_sequences(root):
            if not is_selected(sequence.name, self.sequences):
                continue
            if not sequence.images:
                raise InputError(f"{sequence.folder} has no images in img1/. Name the ones that have in `sequences`.")
            if sequence.labels is None and not self.test_mode:
                raise InputError(f"{sequence.folder} has no gt/gt.txt to train on.")
            labels = read_tracks(sequence.labels, sequence.length) if sequence.labels else Boxes.join([])
            if self.class_ids is None and (labels.classes == 0).any():
                raise InputError(
                    f"{sequence.labels} numbers its classes from 0. Set the dataset's class_ids to [0, ...]."
                )
            found.append(LabelledVideo(sequence.name, sequence.fps, sequence.images, labels))
        return found

    def _frames(
        self, name: str, fps: float | None, images: list[Path], boxes: Boxes, class_ids: list[int]
    ) -> list[Frame]:
        """Frames whose instances carry mmdet's keys. Boxes that are not to be learned have `ignore_flag` set."""
        label_of = {NO_CLASS: 0} | {class_id: label for label, class_id in enumerate(class_ids)}
        has_area = (boxes.bboxes[:, 2:] > boxes.bboxes[:, :2]).all(1)
        learnable = has_area & (boxes.scores != 0) & ~(boxes.visibility < self.visibility_thr)
        columns = (boxes.bboxes, boxes.ids, boxes.classes, boxes.scores, boxes.visibility, boxes.distances, learnable)
        instances = [
            {
                "bbox": bbox,
                "bbox_label": label_of.get(category, -1),
                "ignore_flag": int(not (usable and category in label_of)),
                "instance_id": identity,
                "category_id": category,
                "mot_conf": score,
                "visibility": visibility,
                "distance": distance,
            }
            for bbox, identity, category, score, visibility, distance, usable in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]
        kept = half_range(self.half, len(images))
        return [
            {
                "img_path": str(images[index]),
                "video_name": name,
                "fps": fps,
                "class_ids": class_ids,
                "instances": instances[rows],
            }
            for index, rows in zip(kept, boxes.slices(np.array(kept) + 1), strict=True)
        ]


@DATASETS.register_module()
class KittiVideoDataset(MOTVideoDataset):
    """KITTI tracking's `training` or `testing` folder, with all of KITTI's classes.

    Args:
        labels: The folder in it that holds the labels, or a tracker's results in their place.
        min_score: Weaker results are marked as ignored.
    """

    METAINFO: Any = {"classes": tuple(kitti.CLASSES)}  # noqa: RUF012

    def __init__(self, labels: str = "label_02", min_score: float = 0.0, **options: Any) -> None:
        self.labels, self.min_score = labels, min_score
        super().__init__(**options)

    def _read_folders(self, root: Path) -> list[LabelledVideo]:
        found = []
        for path in sorted((root / self.labels).glob("*.txt")):
            if is_selected(path.stem, self.sequences) and (images := list_images(root / "image_02" / path.stem)):
                boxes = kitti.read_kitti(path, len(images)).boxes
                boxes.scores[boxes.scores < self.min_score] = 0
                found.append(LabelledVideo(path.stem, kitti.FPS, images, boxes))
        return found
