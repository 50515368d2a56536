"""A YOLO in an ONNX file, as ultralytics or YOLOX export it, with that library's own steps before and after."""

import ast
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import cv2
import numpy as np

from mmdiffusiontrack.classes import COCO, as_names
from mmdiffusiontrack.detectors.detector import BoxSettings, Detector
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.images import GREY
from mmdiffusiontrack.runtime.networks import OnnxNetwork
from mmdiffusiontrack.structures import Detections, Frame

PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))  # strides
MAX_BOXES = 1000
TYPES: dict[str, Any] = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Layout(Enum):
    """Of the first output, for A anchors and C classes. A box is a centre and a size, unless said otherwise."""

    ULTRALYTICS = auto()  # (1, 4 + C, A), and then any masks' or keypoints' rows
    FINAL = auto()  # (1, K, 6) x1 y1 x2 y2 score class, from a model with no need of suppression
    V5 = auto()  # (1, 3 A, 5 + C), with an objectness
    YOLOX = auto()  # (1, A, 5 + C) likewise, on BGR bytes
    YOLOX_GRID = auto()  # the same, with boxes relative to their cells


class YoloDetector(Detector):
    """`size`, the input's longer side, is for a file that takes any."""

    def __init__(self, path: Path, device: str | None, size: int | None = None) -> None:
        self.path = path
        self.network = network = OnnxNetwork(path, device)
        facts, (first, *others) = network.session.get_modelmeta().custom_metadata_map, network.session.get_inputs()
        fixed = [side if isinstance(side, int) and side > 0 else None for side in first.shape]
        if others or first.type not in TYPES or len(fixed) != 4 or fixed[0] not in (1, None) or fixed[1] != 3:
            self._refuse("it does not take one RGB image of floats, as (1, 3, H, W)")
        if facts.get("task", "detect") not in ("detect", "segment", "pose"):
            self._refuse(f"its task is {facts['task']}")
        self.dtype, self.is_fixed = TYPES[first.type], all(fixed[2:])
        if self.is_fixed and size not in (None, max(first.shape[2:])):
            raise InputError(f"{path} takes only {fixed[3]}x{fixed[2]} pixels. Export it again for the size {size}.")
        self.stride = int(facts.get("stride", 32))
        stated = [size] * 2 if size else ast.literal_eval(facts.get("imgsz", "[640, 640]"))
        self.shape = tuple(first.shape[2:] if self.is_fixed else [side + -side % self.stride for side in stated])

        names = as_names(ast.literal_eval(facts.get("names", "None")))
        self.layout, self.count = self._tell_layout(
            len(names), "True" in facts.get("end2end", ""), facts.get("args", "")
        )
        self.is_yolox = self.layout in (Layout.YOLOX, Layout.YOLOX_GRID)
        super().__init__(names or as_names(COCO if self.count == len(COCO) else None))
        self.settings = BoxSettings(nms_thr={Layout.ULTRALYTICS: 0.7, Layout.FINAL: 1.0}.get(self.layout, 0.45))
        self.runs_ahead = network.runs_ahead

    def _tell_layout(self, named: int, is_end_to_end: bool, arguments: str) -> tuple[Layout, int]:
        """From the output for a blank image. Also returns the number of classes, or 0 if nothing tells it."""
        output = self.network(np.full((1, 3, *self.shape), 0.5, self.dtype))[0]
        anchors = [len(_cells(self.shape, strides)) for strides in PYRAMIDS]
        if output.ndim == 3 and min(output.shape[1:]) > 4:
            _, rows, columns = output.shape
            in_pixels, is_final = np.abs(output[0, :, :2]).max() > 16, is_end_to_end or "'nms': True" in arguments
            if (
                named
                and (is_final or (columns == 6 and rows <= MAX_BOXES))
                and (in_pixels or not output[0, :, :4].any())
            ):
                return Layout.FINAL, named
            if columns in anchors and rows >= 4 + named:
                return Layout.ULTRALYTICS, named or rows - 4
            if columns > 5 and rows / 3 in anchors and in_pixels:
                return Layout.V5, named or columns - 5
            # Others decode to the same shape, but take other input. They have no objectness, or a constant one.
            is_named_so = self.network.session.get_outputs()[0].name == "output"
            if columns > 5 and rows in anchors[:2] and (output[0, :, 4] < 1).all() and (is_named_so or not in_pixels):
                return Layout.YOLOX if in_pixels else Layout.YOLOX_GRID, columns - 5
        self._refuse("its output has another layout")

    def _refuse(self, reason: str) -> NoReturn:
        session = self.network.session
        inputs, outputs = (
            ", ".join(f"{node.name} {node.shape}" for node in nodes)
            for nodes in (session.get_inputs(), session.get_outputs())
        )
        raise InputError(
            f"{self.path} is not a YOLO as ultralytics or YOLOX export it: {reason}. It takes {inputs}, and "
            f"gives {outputs}. Pass any other detector as a function, or its boxes as --detections."
        )

    def prepare(self, image: np.ndarray, one_thread: bool = False) -> Detections:
        blob, zooms, corner = self._blob(image)
        found = self._decode(self.network(blob, one_thread=one_thread)[0][0].astype(np.float32, copy=False), blob.shape)
        found = self.filtered(found)
        boxes = (found.rows[:, :4] - np.tile(corner, 2)) / np.tile(zooms, 2)
        found.rows[:, :4] = boxes if self.is_yolox else boxes.clip(0, np.tile(image.shape[1::-1], 2))
        return found.take(np.flatnonzero((found.rows[:MAX_BOXES, 2:4] > found.rows[:MAX_BOXES, :2]).all(1)))

    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        return frame.prepared

    def _blob(self, image: np.ndarray) -> tuple[np.ndarray, tuple[float, float], tuple[int, int]]:
        """The network's input, and the zooms in x and y and the top left corner of the image in it."""
        zoom = min(limit / side for limit, side in zip(self.shape, image.shape[:2], strict=True))
        height, width = (max((int if self.is_yolox else round)(side * zoom), 1) for side in image.shape[:2])
        below, beside = self.shape[0] - height, self.shape[1] - width
        if not self.is_fixed and not self.is_yolox:
            below, beside = below % self.stride, beside % self.stride
        top, left = (0, 0) if self.is_yolox else (below // 2, beside // 2)
        canvas = cv2.copyMakeBorder(
            cv2.resize(image, (width, height)), top, below - top, left, beside - left, cv2.BORDER_CONSTANT, value=GREY
        )
        zooms = (zoom, zoom) if self.is_yolox else (width / image.shape[1], height / image.shape[0])
        planes = np.stack(cv2.split(canvas)[:: 1 if self.is_yolox else -1])[None]
        return np.divide(planes, self.dtype(1 if self.is_yolox else 255), dtype=self.dtype), zooms, (left, top)

    def _decode(self, output: np.ndarray, shape: tuple[int, ...]) -> Detections:
        """In the pixels of the input, whose `shape` is given."""
        if self.layout is Layout.FINAL:
            return Detections(output[:, :5].astype(float), output[:, 5].astype(int), self.names, {})
        least = self.settings.detection_score ** (1 / self.settings.score_exponent)
        if self.layout is Layout.ULTRALYTICS:
            likely = np.flatnonzero(output[4 : 4 + self.count].max(0) >= least)
            boxes, scores = np.split(output[: 4 + self.count, likely].T, [4], 1)
        else:
            likely = np.flatnonzero(output[:, 4] >= least)
            boxes, objectness, scores = np.split(output[likely, : 5 + self.count], [4, 5], 1)
            scores = scores * objectness
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        if self.layout is Layout.YOLOX_GRID:
            cells = next(grid for strides in PYRAMIDS if len(grid := _cells(shape[2:], strides)) == len(output))[likely]
            centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:]
        rows = np.column_stack([centres - sizes / 2, centres + sizes / 2, scores.max(1)]).astype(float)
        return Detections(rows, scores.argmax(1), self.names, {})


@lru_cache
def _cells(shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """(A, 3) the column, row and stride of each cell of a pyramid on an input of that height and width."""
    grids = [(np.indices([side // stride for side in shape]).reshape(2, -1), stride) for stride in strides]
    return np.concatenate([np.column_stack([*grid[::-1], np.full(grid.shape[1], stride)]) for grid, stride in grids])
