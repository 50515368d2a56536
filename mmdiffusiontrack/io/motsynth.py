"""MOTSynth's two label formats. Once read, frames count from 1, which is the image `0000.jpg`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.coco import corners_of, read_json
from mmdiffusiontrack.io.mot import Boxes, read_tracks

FPS = 20.0
INTRINSICS = (1158, 1158, 960, 540)
VISIBLE = 2


def read_mot_style(path: Path, length: int | None = None) -> Boxes:
    """A `gt.txt` of 12 columns. Its corners count from 1, and its frames from 0 or from 1."""
    boxes = read_tracks(path, length, may_start_at_zero=True)
    return replace(boxes, bboxes=boxes.bboxes - 1)


def read_coco_style(path: Path, joint: int) -> Boxes:
    """An `annotations/<sequence>.json`. Distances are ranges to `joint`."""
    content = read_json(path)
    try:
        frames = {image["id"]: image["frame_n"] for image in content["images"]}
        first = min(frames.values(), default=0)
        rows = [
            (
                frames[box["image_id"]] + 1 - min(first, 1),
                box["ped_id"],
                *corners_of(box),
                not box.get("iscrowd"),
                np.mean(np.array(box["keypoints"][2::3]) == VISIBLE),
                np.linalg.norm(box["keypoints_3d"][4 * joint : 4 * joint + 3]) or np.nan,
            )
            for box in content["annotations"]
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a MOTSynth annotation file: {error!r}.") from error
    table = np.array(rows, float).reshape(-1, 9)
    columns = dict(zip(("scores", "visibility", "distances"), table[:, 6:].T, strict=True))
    return Boxes.of(table[:, 0], table[:, 1], table[:, 2:6], classes=np.ones(len(table)), **columns)
