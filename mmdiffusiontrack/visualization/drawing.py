"""Tracks drawn on frames."""

import colorsys
from collections import deque

import cv2
import numpy as np

from mmdiffusiontrack.association.track_table import Tracks

Colour = tuple[int, int, int]
GOLDEN_RATIO = 0.618033988749895


def colour_of(track_id: int) -> Colour:
    """A stable BGR colour. Close ids get far hues."""
    red, green, blue = colorsys.hsv_to_rgb(track_id * GOLDEN_RATIO % 1, 0.75, 1)
    return int(255 * blue), int(255 * green), int(255 * red)


def to_pixels(points: np.ndarray) -> np.ndarray:
    return np.clip(points, -30_000, 30_000).round().astype(np.int32)


def draw_caption(image: np.ndarray, text: str, corner: tuple[int, int], colour: Colour, scale: float) -> None:
    """Dark `text` on a patch of `colour` whose bottom left is `corner`, moved into the image if need be."""
    weight = max(round(1.5 * scale), 1)
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, weight)
    left, bottom = max(corner[0], 0), max(corner[1], height + 5)
    cv2.rectangle(image, (left, bottom - height - 5), (left + width + 3, bottom), colour, cv2.FILLED)
    cv2.putText(image, text, (left + 2, bottom - 3), cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), weight, cv2.LINE_AA)


class TrackPainter:
    """Draws one video's boxes, ids and distances, with trails that look back `trail_frames`."""

    def __init__(self, trail_frames: int = 30) -> None:
        self._footprints: deque[dict[int, list[int]]] = deque(maxlen=trail_frames)

    def draw(self, image: np.ndarray, tracks: Tracks) -> np.ndarray:
        """A copy of `image` (H, W, 3) with `tracks` on it."""
        image = image.copy()
        thickness, scale = max(round(min(image.shape[:2]) / 400), 1), max(min(image.shape[:2]) / 1300, 0.35)
        ids, boxes = tracks.ids.tolist(), to_pixels(tracks.bboxes).tolist()
        self._footprints.append({i: [(x1 + x2) // 2, y2] for i, (x1, _, x2, y2) in zip(ids, boxes, strict=True)})
        for index, (track_id, (x1, y1, x2, y2)) in enumerate(zip(ids, boxes, strict=True)):
            colour = colour_of(track_id)
            trail = np.array([feet[track_id] for feet in self._footprints if track_id in feet], np.int32)
            cv2.polylines(image, [trail], False, colour, thickness)
            cv2.rectangle(image, (x1, y1), (x2, y2), colour, thickness)
            draw_caption(image, f"{track_id}{self._distance_text(tracks, index)}", (x1, y1), colour, scale)
        return image

    def _distance_text(self, tracks: Tracks, index: int) -> str:
        if tracks.distances is None or not np.isfinite(tracks.distances[index]):
            return ""
        spread = "" if tracks.deviations is None else f"+-{tracks.deviations[index]:.1f}"
        return f": {tracks.distances[index]:.1f}{spread}" + (" m" if tracks.is_metric else " rel.")
