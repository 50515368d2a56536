"""Each track's position and velocity, from the distances of its detections."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.structures import Tracks
from mmdiffusiontrack.trackers import kalman
from mmdiffusiontrack.trackers.kalman import VALUE, VELOCITY, VELOCITY_VARIANCE
from mmdiffusiontrack.trackers.track_table import TrackTable

MEMORY_SECONDS = 5.0  # of a track that is not reported
# Deviations, in metres and seconds, for x, y and z. When the camera turns, far objects swing sideways.
JITTER = np.array([0.15, 0.1, 0.3])  # of a measurement, over its distance's deviation
ACCELERATION, SWING = np.array([1.0, 0.3, 2.0]), np.array([0.1, 0.01, 0.03])  # the second for each metre of distance
FIRST_SPEED = np.array([4.0, 0.5, 8.0])
USUAL_SPREAD = 0.02  # of a distance that comes without a deviation

Size = tuple[float, float]


class Locator:
    """An object's height never changes, so the mean of a track's estimates of it corrects each of its distances.

    A Kalman filter then follows the object in the camera's frame.
    """

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.reset()

    def reset(self) -> None:
        # `sums` are of the weights, and of the weighted log heights.
        self.table = TrackTable(states=np.empty((0, 5, 3)), sums=np.empty((0, 2)))

    def follow(self, tracks: Tracks, size: Size | None, is_measured: np.ndarray | bool = True) -> None:
        """Complete the next frame's `tracks`. Those without a fresh distance get a predicted position."""
        if tracks.distances is not None and size is not None:
            self._report(tracks, self._filtered(tracks, size, is_measured))

    def in_hindsight(self, video: Sequence[Tracks], size: Size | None, are_measured: Sequence[np.ndarray]) -> None:
        """Complete all frames at once, each track by its past and its future."""
        if not video or video[0].distances is None or size is None:
            return
        if video[0].heights is not None:
            ids = np.concatenate([tracks.ids for tracks in video])
            terms = np.concatenate([_height_terms(*pair) for pair in zip(video, are_measured, strict=True)])
            means = _mean_heights(np.column_stack([np.bincount(ids, column) for column in terms.T]))
            for tracks in video:
                _rescale(tracks, means[tracks.ids])
        passes = []
        for step in (1, -1):
            self.reset()
            frames = list(zip(video, are_measured, strict=True))[::step]
            passes.append([self._filtered(replace(t, time=step * t.time), size, fresh) for t, fresh in frames][::step])
        self.reset()
        for tracks, forward, backward in zip(video, *passes, strict=True):
            backward[:, VELOCITY] *= -1
            both = np.stack([forward, backward])
            weights = np.nan_to_num(1 / both[:, :, 2:4])
            with np.errstate(invalid="ignore"):  # NaN where neither pass knows anything
                forward[:, :2] = (np.nan_to_num(both[:, :, :2]) * weights).sum(0) / weights.sum(0)
            forward[:, VELOCITY_VARIANCE] = np.fmin(*both[:, :, VELOCITY_VARIANCE])
            self._report(tracks, forward)

    def _filtered(self, tracks: Tracks, size: Size, is_measured: np.ndarray | bool) -> np.ndarray:
        """The tracks' Kalman states (N, 5, 3), NaN until they have had a distance."""
        table, rows = self.table, self._rows_of(tracks)
        states, gaps = table.states[rows], (tracks.time - table.seen[rows])[:, None]
        if tracks.heights is not None:
            before = _mean_heights(table.sums[rows])
            table.sums[rows] += _height_terms(tracks, is_measured)
            _rescale(tracks, heights := _mean_heights(table.sums[rows]))
            states[:, :2] *= np.nan_to_num(heights / before, nan=1)[:, None, None]  # which is no motion
        reach = np.linalg.norm(states[:, VALUE], axis=1, keepdims=True)
        states = kalman.moved(states, gaps, 0, ACCELERATION**2 + (SWING * reach) ** 2)

        assert tracks.distances is not None
        distances = np.where(
            is_measured & (tracks.distances > 0) & (tracks.distances < np.inf), tracks.distances, np.nan
        )
        deviations = np.nan if tracks.deviations is None else tracks.deviations
        deviations = np.where(np.isfinite(deviations), deviations, USUAL_SPREAD * distances)
        points, variances = (
            self._directions(tracks.bboxes, size) * distances[:, None],
            np.outer(deviations, JITTER) ** 2 + 1e-6,
        )
        zeros = np.zeros_like(points)
        first = np.stack([points, zeros, variances, zeros + FIRST_SPEED**2, zeros], 1)
        updated = np.where(np.isnan(states[:, :1]), first, kalman.measured(states, points, variances))
        table.states[rows] = states = np.where(np.isnan(distances)[:, None, None], states, updated)
        table.seen[rows] = tracks.time
        return states

    def _rows_of(self, tracks: Tracks) -> np.ndarray:
        table = self.table
        table.keep(tracks.time - table.seen <= MEMORY_SECONDS)
        known = {track_id: row for row, track_id in enumerate(table.ids.tolist())}
        rows = np.array([known.get(track_id, -1) for track_id in tracks.ids.tolist()], int)
        if (is_new := rows < 0).any():
            blanks = np.full((is_new.sum(), 5, 3), np.nan)
            rows[is_new] = table.start(tracks.time, tracks.labels[is_new], ids=tracks.ids[is_new], states=blanks)
        return rows

    def _directions(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        """(N, 3) of length 1, towards the boxes' centres."""
        pixels = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, np.ones(len(boxes))])
        rays = pixels @ np.linalg.inv(self.camera.matrix(int(size[0]), int(size[1]))).T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def _report(self, tracks: Tracks, states: np.ndarray) -> None:
        if tracks.heights is not None:  # a sensor's distances stay as they were given
            _scale_distances(tracks, np.linalg.norm(states[:, VALUE], axis=1) / tracks.distances)
        if tracks.is_metric and self.camera.is_known:
            is_known = states[:, VELOCITY_VARIANCE, 2:] < FIRST_SPEED[2] ** 2  # from the second sighting
            tracks.positions, tracks.velocities = states[:, VALUE], np.where(is_known, states[:, VELOCITY], np.nan)


def _height_terms(tracks: Tracks, is_measured: np.ndarray | bool) -> np.ndarray:
    assert tracks.distances is not None and tracks.deviations is not None and tracks.heights is not None
    weights = is_measured * (tracks.heights / tracks.deviations) ** 2  # which an error of scale leaves as they are
    terms = np.column_stack([weights, weights * np.log(tracks.heights)])
    return np.where(np.isfinite(terms[:, 1:]), terms, 0)


def _mean_heights(sums: np.ndarray) -> np.ndarray:
    return np.exp(sums[:, 1] / np.where(sums[:, 0] > 0, sums[:, 0], np.nan))


def _rescale(tracks: Tracks, heights: np.ndarray) -> None:
    _scale_distances(tracks, heights / tracks.heights)
    tracks.heights = heights


def _scale_distances(tracks: Tracks, factors: np.ndarray) -> None:
    factors = np.nan_to_num(factors, nan=1)
    tracks.distances, tracks.deviations = factors * tracks.distances, factors * tracks.deviations
