"""Tracks drawn on frames."""

import colorsys
from collections import deque

import cv2
import numpy as np

from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.structures import Tracks

Colour = tuple[int, int, int]
BIRDS_EYE_RANGE = 60  # metres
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
    """Draws one video's boxes, ids and distances, with trails that look back `trail_frames`.

    Tracks with distances also get a bird's-eye view, whose bearings come from the `camera`.
    """

    def __init__(self, trail_frames: int = 30, camera: Camera | None = None) -> None:
        self.camera = camera or Camera()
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
        if tracks.distances is not None:
            self._draw_birds_eye(image, tracks, tracks.distances)
        return image

    def _draw_birds_eye(self, image: np.ndarray, tracks: Tracks, distances: np.ndarray) -> None:
        """A map in the top right corner, with the camera at its foot and a line for each deviation."""
        side = min(image.shape[0] // 2, image.shape[1] // 3)
        panel, origin, zoom = (
            image[:side, image.shape[1] - side :].copy() // 4,
            np.array([side // 2, side]),
            side / BIRDS_EYE_RANGE,
        )
        for ring in range(10, BIRDS_EYE_RANGE, 10):
            cv2.circle(panel, origin.tolist(), round(ring * zoom), (90, 90, 90), 1, cv2.LINE_AA)
            if tracks.is_metric:
                cv2.putText(
                    panel,
                    f"{ring} m",
                    (side // 2 + 2, round(side - ring * zoom) - 2),
                    cv2.FONT_HERSHEY_SIMPLEX,
                    side / 800,
                    (200,) * 3,
                )
        (focal, _, middle), *_ = self.camera.matrix(*image.shape[1::-1])
        bearings = np.arctan((tracks.bboxes[:, ::2].mean(1) - middle) / focal)
        deviations = np.zeros(len(tracks)) if tracks.deviations is None else tracks.deviations
        for index in np.flatnonzero(np.isfinite(distances)):
            ranges = distances[index] + deviations[index] * np.array([[-1], [0], [1]])
            near, centre, far = to_pixels(
                origin + zoom * ranges * [np.sin(bearings[index]), -np.cos(bearings[index])]
            ).tolist()
            cv2.line(panel, near, far, colour_of(tracks.ids[index]), 1, cv2.LINE_AA)
            cv2.circle(panel, centre, max(side // 70, 2), colour_of(tracks.ids[index]), cv2.FILLED, cv2.LINE_AA)
        image[:side, image.shape[1] - side :] = panel

    def _distance_text(self, tracks: Tracks, index: int) -> str:
        if tracks.distances is None or not np.isfinite(tracks.distances[index]):
            return ""
        spread = "" if tracks.deviations is None else f"+-{tracks.deviations[index]:.1f}"
        return f": {tracks.distances[index]:.1f}{spread}" + (" m" if tracks.is_metric else " rel.")
