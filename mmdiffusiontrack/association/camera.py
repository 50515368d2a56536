"""The camera's motion between two frames, as a (2, 3) affine map of pixels."""

from typing import Any

import numpy as np

from mmdiffusiontrack.association.boxes import points_within
from mmdiffusiontrack.association.flow_memory import CENTRE, SIZE, Observed, velocities
from mmdiffusiontrack.association.track_table import UNCONFIRMED, TrackTable
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import as_array

WORKING_WIDTH = 640  # pixels
MIN_CORNERS, MIN_BOXES = 12, 4


class CameraFollower:
    """Takes the motion that a caller gives, or else estimates it from its `source`: "frames", "boxes" or None."""

    def __init__(self, source: str | None) -> None:
        if source not in (None, "frames", "boxes"):
            raise InputError(f"camera_motion must be 'frames', 'boxes' or None, not {source!r}.")
        self.source = source
        self.reset()

    def reset(self) -> None:
        self._previous: tuple[np.ndarray, np.ndarray | None] | None = None  # the small grey frame, and its corners

    def motion(
        self, given: Any, frame: Any, observed: Observed, table: TrackTable, last_time: float | None
    ) -> np.ndarray | None:
        if given is not None:
            self.reset()
            matrix = as_array(given, "camera_motion")
            if matrix.shape != (2, 3) or not np.isfinite(matrix).all() or not 0.01 < np.linalg.det(matrix[:, :2]) < 100:
                raise InputError("camera_motion must be a (2, 3) affine matrix of finite numbers, near the identity.")
            return matrix
        if self.source == "frames":
            if frame is None:
                raise InputError("camera_motion='frames' needs each frame's image.")
            return self._from_frame(frame, observed.rows)
        return _from_boxes(observed, table, last_time) if self.source == "boxes" else None

    def _from_frame(self, frame: Any, boxes: np.ndarray) -> np.ndarray | None:
        """Follow corners of the background by optical flow, and fit a rotation, zoom and shift to them."""
        import cv2  # slow to import, and tracking on boxes does without

        from mmdiffusiontrack.io.images import as_bgr

        frame = as_bgr(frame)
        zoom = min(WORKING_WIDTH / max(frame.shape[:2]), 1)
        size = [max(round(side * zoom), 1) for side in frame.shape[1::-1]]
        grey = cv2.cvtColor(cv2.resize(frame, size), cv2.COLOR_BGR2GRAY)
        background = np.full_like(grey, 255)
        for centre, extent in zip(boxes[:, CENTRE] * zoom, boxes[:, SIZE] * zoom, strict=True):
            cv2.rectangle(
                background, (centre - extent / 2).astype(int), (centre + extent / 2).astype(int), 0, cv2.FILLED
            )
        previous, self._previous = self._previous, (grey, cv2.goodFeaturesToTrack(grey, 150, 0.01, 12, mask=background))
        if previous is None or previous[1] is None or previous[0].shape != grey.shape:
            return None
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            previous[0], grey, previous[1], previous[1].copy(), winSize=(15, 15)
        )
        found = status.ravel() == 1
        if found.sum() < MIN_CORNERS:
            return None
        matrix, inliers = cv2.estimateAffinePartial2D(previous[1][found], moved[found], ransacReprojThreshold=1.0)
        return None if matrix is None or inliers.sum() < MIN_CORNERS else matrix / [1, 1, zoom]


def _from_boxes(observed: Observed, table: TrackTable, last_time: float | None) -> np.ndarray | None:
    """The shift that most active tracks share, beyond their own velocities."""
    states, found = table.states[(table.seen == last_time) & (table.ids != UNCONFIRMED)], observed.rows
    if last_time is None or min(len(states), len(found)) < MIN_BOXES:
        return None
    expected = np.column_stack([states[:, CENTRE] + velocities(states) * (observed.time - last_time), states[:, 3]])
    points = found[:, [0, 1, 3]]
    rows, columns = points_within(expected, expected[:, 2:] * [0.7, 0.5, 0.15], points)
    offsets = points[columns] - expected[rows]
    order = np.lexsort((np.abs(offsets).sum(1), rows))
    nearest = order[np.unique(rows[order], return_index=True)[1]]
    if len(nearest) < MIN_BOXES:
        return None
    return np.column_stack([np.eye(2), np.median(offsets[nearest, :2], axis=0)])
