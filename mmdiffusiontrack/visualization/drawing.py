"""Tracks drawn on frames."""

from collections import deque
from itertools import pairwise

import cv2
import numpy as np

from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.structures import Tracks
from mmdiffusiontrack.visualization.birds_eye import BirdsEye
from mmdiffusiontrack.visualization.captions import Box, Captioner, Colour, Subject, colour_of, to_pixels

TRAIL_SECONDS, TRAIL_FRAMES = 1.0, 60
LONGEST_NAME = 24  # characters


class TrackPainter:
    """Draws one video's boxes, captions and trails. Hidden objects are dashed.

    If the first frame's tracks have distances, a bird's-eye view stands on the right. The `camera` gives its bearings.
    """

    def __init__(self, camera: Camera | None = None) -> None:
        self._birds_eye, self._captioner = BirdsEye(camera or Camera()), Captioner()
        self._has_map: bool | None = None
        self._footprints: deque[tuple[float, dict[int, list[int]]]] = deque(maxlen=TRAIL_FRAMES)

    def draw(self, image: np.ndarray, tracks: Tracks) -> np.ndarray:
        """A copy of `image` (H, W, 3) with `tracks` on it, and any map beside it."""
        if self._has_map is None:
            self._has_map = tracks.distances is not None
        height, width = image.shape[:2]
        canvas = np.empty((height, width + self._has_map * min(width // 2, 3 * height // 2) * 4 // 5, 3), np.uint8)
        picture, line = canvas[:, :width], max(round((width * height) ** 0.5 / 58), 14)
        picture[:] = image
        thickness = max(round(line / 12), 1 + (min(width, height) >= 360))

        ids, boxes = tracks.ids.tolist(), to_pixels(tracks.bboxes).tolist()
        hidden = [False] * len(ids) if tracks.hidden is None else tracks.hidden.tolist()
        subjects = [Subject(*fields) for fields in zip(ids, boxes, _texts(tracks), hidden, strict=True)]
        self._draw_trails(picture, subjects, tracks.time, thickness)
        for subject in subjects:
            if subject.is_hidden:
                _draw_dashed(picture, subject.box, colour_of(subject.id), thickness)
            else:
                cv2.rectangle(picture, subject.box[:2], subject.box[2:], colour_of(subject.id), thickness)
        self._captioner.draw(picture, subjects, line)
        if canvas.shape[1] > width:
            self._birds_eye.draw(canvas[:, width:], tracks, (width, height), line)
        return canvas

    def _draw_trails(self, picture: np.ndarray, subjects: list[Subject], time: float, thickness: int) -> None:
        footprints = self._footprints
        footprints.append((time, {track_id: [(x1 + x2) // 2, y2] for track_id, (x1, _, x2, y2), *_ in subjects}))
        while time - footprints[0][0] > TRAIL_SECONDS:
            footprints.popleft()
        for subject in subjects:
            trail = np.array([feet[subject.id] for _, feet in footprints if subject.id in feet], np.int32)
            cv2.polylines(picture, [trail], False, colour_of(subject.id), thickness, cv2.LINE_AA)


def _texts(tracks: Tracks) -> list[str]:
    """Such as "car 12, 34 m"."""
    texts = [str(track_id) for track_id in tracks.ids.tolist()]
    if (names := tracks.class_names) is not None:
        texts = [f"{' '.join(name.split())[:LONGEST_NAME]} {text}" for name, text in zip(names, texts, strict=True)]
    if tracks.distances is not None and tracks.is_metric:
        for index in np.flatnonzero(tracks.distances > 0):
            texts[index] += f", {tracks.distances[index]:.{int(tracks.distances[index] < 9.95)}f} m"
    return texts


def _draw_dashed(picture: np.ndarray, box: Box, colour: Colour, thickness: int) -> None:
    x1, y1, x2, y2 = box
    for start, end in pairwise([(x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)]):
        dashes = max(round(abs(sum(end) - sum(start)) / (10 * thickness)), 2)
        ends = to_pixels(np.linspace(start, end, 2 * dashes)).reshape(-1, 2, 2)
        cv2.polylines(picture, list(ends), False, colour, thickness)
