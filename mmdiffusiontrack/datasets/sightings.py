"""KITTI's drives as one table of boxes, true or detected, each with the 3D box of the object that it covers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.classes import COCO, kind_of
from mmdiffusiontrack.datasets.association.labelled import overlapping_pairs
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.images import image_size
from mmdiffusiontrack.io.mot import Boxes, read_detections
from mmdiffusiontrack.io.sequences import list_images
from mmdiffusiontrack.io.tables import read_numbers
from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.boxes import iou

SIGHTING = np.dtype(
    [
        ("drive", int),
        ("source", "U16"),  # "true", or a detector's name
        ("frame", int),  # from 0
        ("bbox", np.float32, 4),
        ("label", int),
        ("score", np.float32),
        # Of the object. A box that covers none has -1 and NaN.
        ("track", int),
        ("true_label", int),
        ("true_bbox", np.float32, 4),
        ("centre", np.float32, 3),  # metres
        ("size", np.float32, 3),  # height, width, length
        ("alpha", np.float32),  # its heading, as seen from the camera
    ]
)
MIN_IOU, MIN_SCORE, MIN_SIDE = 0.5, 0.1, 2
MIN_LIDAR_LOGIT, MIN_LIDAR_IOU = 1.0, 0.55
PEOPLE = [kitti.CLASSES[name] for name in ("pedestrian", "person", "cyclist")]
_KITTI_NUMBERS = {"person": kitti.CLASSES["pedestrian"]} | {k: v for k, v in kitti.CLASSES.items() if k != "person"}


@dataclass(frozen=True)
class Drive:
    name: str  # such as "training/0000"
    intrinsics: np.ndarray
    size: tuple[int, int]
    images: list[Path]  # may be empty


def read_sightings(
    data_root: str | Path, names: Sequence[str], classes: Sequence[str], detectors: Sequence[dict[str, Any]] = ()
) -> tuple[list[Drive], np.ndarray]:
    """The drives, and their rows of SIGHTING by drive, source and frame.

    Args:
        names: Folders under `KITTI/`, each with a drive's number. Those in `testing` have no labels: their objects
            are PointRCNN's, from LiDAR, where PermaTrack's boxes in the image confirm them.
        detectors: Each has a `name` and a `folder`; and, unless that is RRC's layout or numbers COCO's classes
            from 1, the one `kind` of its boxes.
    """
    root, drives, tables = Path(data_root), [], []
    labels = np.full(max(kitti.CLASSES.values()) + 1, -1)
    labels[[kitti.CLASSES[name] for name in classes]] = range(len(classes))
    for index, name in enumerate(names):
        folder, number = root / "KITTI" / Path(name).parent, Path(name).name
        if not (folder / "calib").is_dir():
            raise InputError(f"{folder} does not exist. Put it there, or pass --cfg-options data_root=FOLDER.")
        images = list_images(folder / "image_02" / number)
        if folder.name == "testing":
            truth, cuboids = _from_lidar(folder / "pointrcnn", number)
            found = kitti.read_kitti(folder / "permatrack" / f"{number}.txt").boxes
            sources = {"permatrack": _matched(found, truth, cuboids, MIN_LIDAR_IOU)}
            rows = sources["permatrack"]  # LiDAR knows no vans, and no identities
            rows["true_label"], rows["track"] = np.where(rows["true_label"] < 0, -1, [found.classes, found.ids])
        else:
            read = kitti.read_kitti(folder / "label_02" / f"{number}.txt")
            assert read.cuboids is not None
            is_object = np.isfinite(read.boxes.distances)
            truth, cuboids = read.boxes[is_object], read.cuboids[is_object]
            parts: dict[str, list[Boxes]] = {"true": [truth]}
            for detector in detectors:
                if (detected := _detections(root / detector["folder"], number, detector.get("kind"))) is not None:
                    parts.setdefault(detector["name"], []).append(detected)
            sources = {key: _matched(Boxes.join(boxes), truth, cuboids, MIN_IOU) for key, boxes in parts.items()}
        for source, rows in sources.items():
            rows["drive"], rows["source"], rows["label"] = index, source, labels[rows["label"]]
            rows["true_label"] = np.where(rows["true_label"] < 0, -1, labels[rows["true_label"]])
            is_large = (rows["bbox"][:, 2:] - rows["bbox"][:, :2] > MIN_SIDE).all(1)
            tables.append(rows[is_large & (rows["label"] >= 0) & (rows["score"] >= MIN_SCORE)])
        size = image_size(images[0]) if images else kitti.size_from(truth)
        drives.append(Drive(name, kitti.read_intrinsics(folder / "calib" / f"{number}.txt"), size, images))
    return drives, np.concatenate(tables)


def ranges_of(rows: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """True distances in metres. NaN for a box that covers no object of the classes, ahead and within the `limit`."""
    ranges = np.linalg.norm(rows["centre"], axis=1)
    return np.where((rows["true_label"] >= 0) & (rows["centre"][:, 2] > 0) & (ranges <= limit), ranges, np.nan)


def _detections(folder: Path, number: str, kind: str | None) -> Boxes | None:
    if (folder / "Car").is_dir():
        return kitti.read_kitti_detections(folder, number)
    if not (folder / f"{number}.txt").is_file():
        return None
    found = read_detections(folder / f"{number}.txt")
    kinds = [kind or COCO[label - 1] for label in found.classes.tolist()]
    return replace(found, classes=np.array([_KITTI_NUMBERS.get(kind_of(name), 0) for name in kinds], int))


def _from_lidar(folder: Path, number: str) -> tuple[Boxes, np.ndarray]:
    """Rows of `frame, class, x1, y1, x2, y2, logit, h, w, l, x, y, z, yaw, alpha`, in a folder for each class."""
    names = ("Car", "Pedestrian", "Cyclist")
    parts = [read_numbers(folder / name / f"{number}.txt", min_columns=15).values for name in names]
    values = np.vstack(parts)
    values[:, 1] = np.repeat([kitti.CLASSES[name.lower()] for name in names], list(map(len, parts)))
    values = values[values[:, 6] > MIN_LIDAR_LOGIT]
    values = values[np.argsort(values[:, 0], kind="stable")]
    centres = values[:, 10:13] - np.outer(values[:, 7] / 2, [0, 1, 0])
    boxes = Boxes.of(values[:, 0] + 1, np.zeros(len(values)), values[:, 2:6], classes=values[:, 1])
    return boxes, np.hstack([centres, values[:, 7:10], values[:, 14:]])


def _matched(found: Boxes, truth: Boxes, cuboids: np.ndarray, min_iou: float) -> np.ndarray:
    """With KITTI's numbers for labels. A person's box may cover a cyclist, and a car's any vehicle."""
    objects, boxes = overlapping_pairs(truth, found)
    overlaps = iou(truth.bboxes[objects], found.bboxes[boxes])
    is_alike = np.isin(truth.classes[objects], PEOPLE) == np.isin(found.classes[boxes], PEOPLE)
    chosen = assign(objects, boxes, overlaps * (is_alike & (overlaps >= min_iou)))
    rows, objects, boxes = np.zeros(len(found), SIGHTING), objects[chosen], boxes[chosen]
    rows["frame"], rows["bbox"], rows["label"], rows["score"] = (
        found.frames - 1,
        found.bboxes,
        found.classes,
        found.scores,
    )
    facts = {"track": truth.ids, "true_label": truth.classes, "true_bbox": truth.bboxes}
    for name, values in (facts | {"centre": cuboids[:, :3], "size": cuboids[:, 3:6], "alpha": cuboids[:, 6]}).items():
        rows[name] = -1 if name in ("track", "true_label") else np.nan
        rows[name][boxes] = values[objects]
    return rows
