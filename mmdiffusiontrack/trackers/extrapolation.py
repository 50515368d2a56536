"""Tracks on the frames that the detector skips."""

from dataclasses import replace

import numpy as np

from mmdiffusiontrack.structures import Tracks

SMOOTHING_SECONDS = 0.25  # of a velocity


class Extrapolator:
    """Moves the last reported boxes on at their recent velocities."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._last: Tracks | None = None
        self._velocities = np.empty((0, 2))  # of the centres, in pixels a second; NaN for a new track
        self._camera: np.ndarray | None = None  # (3, 3) the given motions since then

    def observe(self, tracks: Tracks) -> None:
        velocities, last = np.full((len(tracks), 2), np.nan), self._last
        if last is not None:
            _, now, before = np.intersect1d(tracks.ids, last.ids, assume_unique=True, return_indices=True)
            elapsed = tracks.time - last.time
            measured = (tracks.bboxes[now] - last.bboxes[before]).reshape(-1, 2, 2).mean(1) / elapsed
            blended = measured + np.exp(-elapsed / SMOOTHING_SECONDS) * (self._velocities[before] - measured)
            velocities[now] = np.where(np.isnan(blended), measured, blended)
        self._last, self._velocities, self._camera = replace(tracks, bboxes=tracks.bboxes.copy()), velocities, None

    def predict(self, time: float, camera_motion: np.ndarray | None) -> Tracks:
        assert self._last is not None
        if (whole := self.since_detection(camera_motion)) is not None:
            self._camera = np.vstack([whole, [0, 0, 1]])
        last, shifts = self._last, np.nan_to_num(self._velocities) * (time - self._last.time)
        return replace(
            last, bboxes=last.bboxes + np.tile(shifts, 2), detection_indices=np.full(len(last), -1), time=time
        )

    def since_detection(self, camera_motion: np.ndarray | None) -> np.ndarray | None:
        """A frame's `camera_motion` (2, 3), after those of the skipped frames before it."""
        return camera_motion if camera_motion is None or self._camera is None else camera_motion @ self._camera
