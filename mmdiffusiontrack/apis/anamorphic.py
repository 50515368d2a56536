"""Video whose pixels are not square. Models see it as a viewer would, and boxes stay in the source's pixels."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.structures import Tracks

WithBoxes = TypeVar("WithBoxes", Boxes, Tracks)


def widened_image(image: np.ndarray, factor: float) -> np.ndarray:
    import cv2  # tracking on boxes does without

    return cv2.resize(image, (round(image.shape[1] * factor), image.shape[0]))


def widened_boxes(boxes: WithBoxes, factor: float) -> WithBoxes:
    return replace(boxes, bboxes=boxes.bboxes * [factor, 1, factor, 1])


def widened_motions(motions: np.ndarray, factor: float) -> np.ndarray:
    """`motions` are (N, 2, 3)."""
    return motions * [[1, factor, factor], [1 / factor, 1, 1]]


def widened_camera(camera: Camera, factor: float) -> Camera:
    return camera if camera.intrinsics is None else Camera(camera.intrinsics * [[factor], [1], [1]])


def widened_frames(
    frames: Iterator[tuple[Any, float | None]], factor: float, originals: deque[Any]
) -> Iterator[tuple[Any, float | None]]:
    """The images that came in are added to `originals`."""
    for image, stamp in frames:
        originals.append(image)
        yield None if image is None else widened_image(image, factor), stamp


@contextmanager
def widened_tracker(tracker: Tracker, factor: float) -> Iterator[None]:
    """For as long as the block lasts, what the tracker was told in pixels is widened too."""
    size = tracker.image_size
    camera = tracker.locator and tracker.locator.camera

    def tell(factor: float) -> None:
        tracker.image_size = size and (size[0] * factor, size[1])
        for part in (*tracker.cues, tracker.locator):
            if camera and hasattr(part, "camera"):
                part.camera = widened_camera(camera, factor)  # type: ignore[union-attr]

    tell(factor)
    try:
        yield
    finally:
        tell(1)
