"""KITTI's tracking files. Their frames count from 0; once read, from 1 like all others."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text
from mmdiffusiontrack.io.mot import Boxes, check_frames
from mmdiffusiontrack.io.tables import read_numbers

FPS = 10.0
SMALLEST_IMAGE = (1224, 370)
# TrackEval's numbering.
CLASSES = {
    "car": 1,
    "van": 2,
    "truck": 3,
    "pedestrian": 4,
    "person": 5,
    "cyclist": 6,
    "tram": 7,
    "misc": 8,
    "dontcare": 9,
}
_NAME = re.compile(rf"\b({'|'.join(CLASSES)})(?:_sitting)?\b", re.IGNORECASE)
_ROW = re.compile(rf"""\W*([-\d.]+[\s,;"]+){{2}}{_NAME.pattern}([\s,;"]+[-+\d.e]+){{14}}""", re.IGNORECASE)


@dataclass(frozen=True)
class KittiLabels:
    boxes: Boxes  # distances are ranges to the centres of the 3D boxes
    truncation: np.ndarray  # (N,) levels 0 to 2
    occlusion: np.ndarray  # (N,) levels 0 to 2; 3 is unknown
    cuboids: np.ndarray | None = None  # (N, 7) the centre's x y z; height, width and length; and the angle `alpha`


def is_kitti(path: Path) -> bool:
    """Whether a file's rows have a class's name third, and at least 14 numbers after it."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return any(map(_ROW.match, file.readlines(4000)))


def read_kitti(path: Path, length: int | None = None) -> KittiLabels:
    """Read labels or results: `frame id class truncation occlusion alpha x1 y1 x2 y2 h w l x y z yaw [score]`."""
    text = _NAME.sub(lambda match: str(CLASSES[match[1].lower()]), read_text(path))
    table = read_numbers(path, min_columns=17, text=text)
    check_frames(table, length, first=0)
    values = table.values[np.argsort(table.values[:, 0], kind="stable")]
    centres = values[:, 13:16] - np.outer(values[:, 10] / 2, [0, 1, 0])  # the file gives the bottom's centre
    distances = np.where((values[:, 15] > -999) & (values[:, 10] > 0), np.linalg.norm(centres, axis=1), np.nan)
    scores = values[:, 17] if values.shape[1] > 17 else np.ones(len(values))
    # The levels mean fully visible, partly hidden and largely hidden; these shares stand for them.
    visibility = np.select([values[:, 4] == level for level in range(3)], [1.0, 0.6, 0.35], np.nan)
    boxes = Boxes.of(
        values[:, 0] + 1, values[:, 1], values[:, 6:10],
        scores=scores, classes=values[:, 2], visibility=visibility, distances=distances,
    )  # fmt: skip
    return KittiLabels(boxes, values[:, 3], values[:, 4], np.hstack([centres, values[:, 10:13], values[:, 5:6]]))


def read_kitti_detections(folder: Path, sequence: str) -> Boxes:
    """Read `Car/<sequence>.txt` and `Pedestrian/<sequence>.txt`, of rows `frame, x1, y1, x2, y2, score`."""
    parts = []
    for name in ("Car", "Pedestrian"):
        table = read_numbers(folder / name / f"{sequence}.txt", min_columns=6)
        check_frames(table, None, first=0)
        values = table.values
        if values.shape[1] != 6:
            raise InputError(f"{table.path} has {values.shape[1]} columns, but needs frame, x1, y1, x2, y2, score.")
        ids, classes = np.full(len(values), -1), np.full(len(values), CLASSES[name.lower()])
        parts.append(Boxes.of(values[:, 0] + 1, ids, values[:, 1:5], scores=values[:, 5], classes=classes))
    return Boxes.join(parts)


def size_from(boxes: Boxes) -> tuple[int, int]:
    """The images' width and height. Labels are clipped to the last pixel, so the outermost ones give them."""
    width, height = np.maximum(boxes.bboxes[:, 2:].max(0, initial=0) + 1, SMALLEST_IMAGE).astype(int).tolist()
    return width, height


def read_intrinsics(path: Path) -> np.ndarray:
    """The (3, 3) camera matrix of the left colour camera, from a calibration file."""
    line = re.search(r"^\s*P2:?\s(.*)$", read_text(path), re.MULTILINE)
    try:
        return np.array(line[1].split() if line else [], float).reshape(3, 4)[:, :3]
    except ValueError as error:
        raise InputError(f"{path} needs a line `P2:` with the 12 numbers of a projection matrix.") from error
