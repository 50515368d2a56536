"""Tracks with distances, as seen from above."""

import math

import cv2
import numpy as np

from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.structures import Tracks
from mmdiffusiontrack.visualization.captions import (
    DARK,
    Captioner,
    Subject,
    colour_of,
    draw_text,
    text_width,
    to_pixels,
)

GROUND, RING, INK = (52, 45, 41), (98, 90, 84), (205, 200, 195)
MARGIN = 1.15  # of the scale, beyond the farthest object
ARROW_SECONDS = 1.0
SHRINKING = 0.01  # of the scale in a frame, once there is room to spare


class BirdsEye:
    """A map with the camera at its foot. Its scale grows at once to hold every object, and shrinks slowly."""

    def __init__(self, camera: Camera) -> None:
        self.camera, self._captioner = camera, Captioner()
        self.reach = 0.0  # the distance that the map's height stands for

    def draw(self, panel: np.ndarray, tracks: Tracks, image_size: tuple[int, int], line: int) -> None:
        """Fill `panel` (H, W, 3). `line` is the height of its text, in pixels."""
        (focal, _, middle), *_ = self.camera.matrix(*image_size)
        distances = np.full(len(tracks), np.nan) if tracks.distances is None else tracks.distances
        shown = np.flatnonzero(np.isfinite(distances) & (distances > 0))
        bearings = np.arctan((tracks.bboxes[shown, ::2].mean(1) - middle) / focal)
        ways, distances = np.column_stack([np.sin(bearings), -np.cos(bearings)]), distances[shown, None]
        origin = np.array([panel.shape[1] // 2, panel.shape[0] - line])
        room = np.maximum(origin - [line, 2 * line], 1)
        needed = MARGIN * (abs(ways * distances) * room[1] / room).max(initial=0)
        if needed and not self.reach / 1.5 < needed / MARGIN < self.reach:
            self.reach = max(needed, self.reach * (1 - SHRINKING))

        zoom = room[1] / (self.reach or 1)
        self._draw_ground(panel, origin, np.arctan((np.array([0, image_size[0]]) - middle) / focal), zoom, tracks, line)
        deviations = np.zeros(len(shown)) if tracks.deviations is None else np.nan_to_num(tracks.deviations[shown])
        ranges = distances + deviations[:, None] * [-1, 0, 1]
        points, radius = to_pixels(origin + zoom * ranges[..., None] * ways[:, None]).tolist(), max(line // 4, 2)
        if tracks.velocities is not None:
            self._draw_arrows(panel, tracks, shown, origin + zoom * distances * ways, zoom, line)
        subjects = []
        for track_id, (near, (x, y), far) in zip(tracks.ids[shown].tolist(), points, strict=True):
            cv2.line(panel, near, far, colour_of(track_id), max(line // 16, 1), cv2.LINE_AA)
            cv2.circle(panel, (x, y), radius, colour_of(track_id), cv2.FILLED, cv2.LINE_AA)
            subjects.append(Subject(track_id, (x + radius, y - radius, x - radius, y + radius), str(track_id), True))
        self._captioner.draw(panel, subjects, max(round(0.85 * line), 10))

    def _draw_arrows(
        self, panel: np.ndarray, tracks: Tracks, shown: np.ndarray, starts: np.ndarray, zoom: float, line: int
    ) -> None:
        """To where each object will be in ARROW_SECONDS."""
        assert tracks.velocities is not None
        steps = zoom * ARROW_SECONDS * np.nan_to_num(tracks.velocities[shown, ::2]) * [1, -1]
        for track_id, start, step in zip(tracks.ids[shown].tolist(), starts, steps, strict=True):
            if (length := float(np.hypot(*step))) > line / 2:
                (tail, tip), thickness = to_pixels(np.array([start, start + step])).tolist(), max(line // 10, 1)
                cv2.arrowedLine(panel, tail, tip, colour_of(track_id), thickness, cv2.LINE_AA, 0, line / 3 / length)

    def _draw_ground(
        self, panel: np.ndarray, origin: np.ndarray, edges: np.ndarray, zoom: float, tracks: Tracks, line: int
    ) -> None:
        """The field of view between the bearings `edges`, with rings at round distances."""
        (x, y), far = origin.tolist(), sum(panel.shape[:2])
        cv2.rectangle(panel, (0, 0), panel.shape[1::-1], DARK, cv2.FILLED)
        angles, (start, end) = np.linspace(edges[0], edges[1], 5), np.degrees(edges)
        view = origin + far * np.column_stack([np.sin(angles), -np.cos(angles)])
        cv2.fillConvexPoly(panel, to_pixels(np.vstack([origin, view])), GROUND)
        if self.reach:
            power = 10 ** math.floor(math.log10(self.reach / 6))
            step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= self.reach / 6)
            for ring in np.arange(step, self.reach + step / 100, step):
                radius = round(ring * zoom)
                cv2.ellipse(panel, (x, y), (radius, radius), -90, start, end, RING, 1, cv2.LINE_AA)
                if tracks.is_metric:  # at the ring's left end, as objects gather straight ahead
                    text, small = f"{ring:g} m", round(0.85 * line)
                    left = max(round(x + radius * math.sin(edges[0])) - text_width(text, small), 0)
                    rise = math.sqrt(max(radius**2 - (x - left - text_width(text, small)) ** 2, 0))
                    draw_text(panel, text, (left, round(y - rise) - small // 2), small, INK)
        cv2.circle(panel, (x, y), max(line // 4, 2), INK, cv2.FILLED, cv2.LINE_AA)
        draw_text(panel, "From above" + ("" if tracks.is_metric else ", relative distances"), (0, line // 4), line, INK)
