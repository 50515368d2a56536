"""Clips with each object's distance, for DistSynth."""

from abc import ABC
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.datasets.clip_dataset import ClipDataset, Frame
from mmdiffusiontrack.datasets.video_dataset import is_selected
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io import kitti, motsynth
from mmdiffusiontrack.io.files import visible_entries
from mmdiffusiontrack.io.images import image_size
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences, list_images
from mmdiffusiontrack.registry import DATASETS


class DistanceDataset(ClipDataset, ABC):
    """A frame with the ones before it, oldest first. At a video's start, its first frame is repeated.

    Args:
        sequences: Names or glob patterns of the sequences to use. By default, all.
        num_frames: In a clip, `stride_seconds` apart. These two must be the model's.
        max_distance: In metres. Farther objects, and those less visible than `visibility_thr`, are marked
            in the images but have no distance to learn or to score.
    """

    def __init__(
        self,
        sequences: Sequence[str] | None = None,
        num_frames: int = 6,
        stride_seconds: float = 0.4,
        max_distance: float = 70.0,
        visibility_thr: float = 0.0,
        **options: Any,
    ) -> None:
        self.sequences, self.num_frames, self.stride_seconds = sequences, num_frames, stride_seconds
        self.max_distance, self.visibility_thr = max_distance, visibility_thr
        super().__init__(**options)
        if not any(box["distance"] > 0 for video in self.videos for frame in video for box in frame["instances"]):
            raise InputError(
                f"{self.data_root} holds no labels with a distance" + (f" in {sequences}." if sequences else ".")
            )

    def clip_positions(self, position: int, video: list[Frame]) -> list[int]:
        stride = max(round(self.stride_seconds * video[0]["fps"]), 1)
        return [max(position - back * stride, 0) for back in reversed(range(self.num_frames))]

    def frames_of(
        self,
        name: str,
        fps: float,
        images: Sequence[Path | None],
        size: tuple[int, int],
        camera: Camera,
        boxes: Boxes,
        labels: dict[int, int],
    ) -> list[Frame]:
        """One video. `labels` maps the classes to keep, as `boxes` number them, to their labels."""
        boxes = boxes[
            np.isin(boxes.classes, list(labels))
            & (boxes.scores != 0)
            & (boxes.bboxes[:, 2:] >= boxes.bboxes[:, :2] + 1).all(1)
        ]
        counts = (boxes.distances <= self.max_distance) & ~(boxes.visibility < self.visibility_thr)
        columns = (boxes.bboxes, boxes.ids, boxes.classes, boxes.visibility, np.where(counts, boxes.distances, np.nan))
        instances = [
            {
                "bbox": bbox,
                "instance_id": identity,
                "bbox_label": labels[category],
                "visibility": visibility,
                "distance": distance,
                "ignore_flag": 0,
            }
            for bbox, identity, category, visibility, distance in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
        facts = {"video_name": name, "fps": fps, "ori_shape": size[::-1], "intrinsics": camera.matrix(*size)}
        rows = boxes.slices(np.arange(len(images)) + 1)
        return [
            facts | {"img_path": image and str(image), "instances": instances[part]}
            for image, part in zip(images, rows, strict=True)
        ]

    def files_in(self, folder: Path, suffix: str) -> list[Path]:
        if not folder.is_dir():
            raise InputError(
                f"The dataset {folder} does not exist. Put it there, or pass --cfg-options data_root=FOLDER."
            )
        return [
            path for path in visible_entries(folder) if path.suffix == suffix and is_selected(path.stem, self.sequences)
        ]


@DATASETS.register_module()
class KittiDistanceDataset(DistanceDataset):
    """KITTI tracking's `training` folder. Distances are ranges to the centres of the 3D boxes.

    Args:
        with_images: If False, no image is needed: for the geometry alone.
    """

    METAINFO = {"classes": ("car", "pedestrian")}  # noqa: RUF012

    def __init__(self, with_images: bool = True, **options: Any) -> None:
        self.with_images = with_images
        super().__init__(**options)

    def load_videos(self) -> list[list[Frame]]:
        root, videos = Path(self.data_root), []
        labels = {kitti.CLASSES[name]: label for label, name in enumerate(self._metainfo["classes"])}
        for path in self.files_in(root / "label_02", ".txt"):
            images = list_images(root / "image_02" / path.stem)
            if self.with_images and not images:
                raise InputError(f"{root / 'image_02' / path.stem} holds no images.")
            boxes = kitti.read_kitti(path, len(images) or None).boxes
            size = image_size(images[0]) if images else kitti.size_from(boxes)
            camera = Camera(kitti.read_intrinsics(root / "calib" / path.name))
            frames: Sequence[Path | None] = images if self.with_images else [None] * (len(images) or boxes.last_frame)
            videos.append(self.frames_of(path.stem, kitti.FPS, frames, size, camera, boxes, labels))
        return videos


@DATASETS.register_module()
class MOTDistanceDataset(DistanceDataset):
    """Sequence folders whose `gt.txt` ends in three columns of position, as generated scenes have.

    Args:
        intrinsics: Of the camera, as fx fy cx cy.
    """

    METAINFO = {"classes": ("person",)}  # noqa: RUF012

    def __init__(self, intrinsics: Sequence[float], **options: Any) -> None:
        self.camera = Camera(intrinsics)
        super().__init__(**options)

    def load_videos(self) -> list[list[Frame]]:
        labels, videos = {NO_CLASS: 0} | {label + 1: label for label in range(len(self._metainfo["classes"]))}, []
        for sequence in find_sequences(Path(self.data_root)):
            if is_selected(sequence.name, self.sequences):
                if not (sequence.images and sequence.labels and sequence.fps):
                    raise InputError(f"{sequence.folder} needs images, gt/gt.txt, and a frameRate in seqinfo.ini.")
                boxes, size = read_tracks(sequence.labels, sequence.length), image_size(sequence.images[0])
                videos.append(
                    self.frames_of(sequence.name, sequence.fps, sequence.images, size, self.camera, boxes, labels)
                )
        return videos


@DATASETS.register_module()
class MOTSynthDistanceDataset(DistanceDataset):
    """MOTSynth's `frames/`, with its COCO-style `annotations/` or its MOT-style `mot_annotations/`.

    Args:
        joint: With the COCO style, the joint whose range is the label; 1 is the head's centre.
            None picks the MOT style, whose position is between the feet.
    """

    METAINFO = {"classes": ("person",)}  # noqa: RUF012

    def __init__(self, joint: int | None = 1, **options: Any) -> None:
        self.joint = joint
        super().__init__(**options)

    def load_videos(self) -> list[list[Frame]]:
        root, videos = Path(self.data_root), []
        for path in (
            self.files_in(root / "mot_annotations", "")
            if self.joint is None
            else self.files_in(root / "annotations", ".json")
        ):
            if not (images := list_images(root / "frames" / path.stem / "rgb")):
                raise InputError(f"{root / 'frames' / path.stem / 'rgb'} holds no images.")
            boxes = (
                motsynth.read_mot_style(path / "gt/gt.txt", len(images))
                if self.joint is None
                else motsynth.read_coco_style(path, self.joint)
            )
            camera = Camera(motsynth.INTRINSICS)
            videos.append(self.frames_of(path.stem, motsynth.FPS, images, image_size(images[0]), camera, boxes, {1: 0}))
        return videos
