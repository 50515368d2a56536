"""A picture of DiffusionTrack at work on one pair of frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmdiffusiontrack.visualization.captions import DARK, colour_of, draw_text, to_pixels

PANEL_WIDTH = 400
FAINT = (200, 200, 200)


def draw_denoising(images: Sequence[np.ndarray], stages: dict[str, np.ndarray], is_object: np.ndarray) -> np.ndarray:
    """A row for each of two BGR `images`, and a column for each stage's pairs (N, 2, 4) in their pixels.

    Pairs marked in `is_object` (N,) keep one colour throughout. The rest are faint, and gone from the last column.
    """
    rows = []
    for slot, image in enumerate(images):
        zoom = PANEL_WIDTH / image.shape[1]
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        panels: list[np.ndarray] = []
        for title, pairs in stages.items():
            panel, boxes = small.copy(), to_pixels(pairs[:, slot] * zoom)
            for box in boxes[~is_object] if len(panels) < len(stages) - 1 else []:
                cv2.rectangle(panel, box[:2], box[2:], FAINT)
            panel = cv2.addWeighted(panel, 0.5, small, 0.5, 0)
            for index, box in enumerate(boxes[is_object]):
                cv2.rectangle(panel, box[:2], box[2:], colour_of(index))
            draw_text(panel, f"{('earlier', 'later')[slot]} frame: {title}", (0, 0), 17, DARK, (255, 255, 255))
            panels.append(cv2.copyMakeBorder(panel, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255)))
        rows.append(np.hstack(panels))
    return np.vstack(rows)
