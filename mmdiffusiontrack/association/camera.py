"""The camera's motion between two frames, as a (2, 3) affine map of pixels."""

from typing import Any

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import as_array

WORKING_WIDTH = 640  # pixels
MIN_CORNERS = 12

View = tuple[np.ndarray, np.ndarray | None]  # a small grey frame, and the corners of its background


class CameraFollower:
    """Takes the motion that a caller gives or else, if it `watches_frames`, measures it there."""

    def __init__(self, watches_frames: bool) -> None:
        self.watches_frames = watches_frames
        self.reset()

    def reset(self) -> None:
        self.last_view: View | None = None

    def motion(self, given: Any, frame: Any, boxes: np.ndarray) -> tuple[np.ndarray | None, View | None]:
        """The motion, if known, and what to keep as `last_view` once the frame is accepted."""
        if given is not None:
            matrix = as_array(given, "camera_motion")
            if matrix.shape != (2, 3) or not np.isfinite(matrix).all() or not 0.01 < np.linalg.det(matrix[:, :2]) < 100:
                raise InputError("camera_motion must be a (2, 3) affine matrix of finite numbers, near the identity.")
            return matrix, None
        if not self.watches_frames:
            return None, None
        if frame is None:
            raise InputError("camera_motion='frames' needs each frame's image.")
        return self._from_frame(frame, boxes)

    def _from_frame(self, frame: Any, boxes: np.ndarray) -> tuple[np.ndarray | None, View]:
        """Follow corners of the background by optical flow, and fit a rotation, zoom and shift to them."""
        import cv2  # slow to import, and tracking on boxes does without

        from mmdiffusiontrack.io.images import as_bgr

        frame = as_bgr(frame)
        zoom = min(WORKING_WIDTH / max(frame.shape[:2]), 1)
        size = [max(round(side * zoom), 1) for side in frame.shape[1::-1]]
        grey = cv2.cvtColor(cv2.resize(frame, size), cv2.COLOR_BGR2GRAY)
        background = np.full_like(grey, 255)
        for box in (boxes[:, :4] * zoom).astype(int):
            cv2.rectangle(background, box[:2], box[2:], 0, cv2.FILLED)
        previous, view = self.last_view, (grey, cv2.goodFeaturesToTrack(grey, 150, 0.01, 12, mask=background))
        if previous is None or previous[1] is None or previous[0].shape != grey.shape:
            return None, view
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            previous[0], grey, previous[1], previous[1].copy(), winSize=(15, 15)
        )
        found = status.ravel() == 1
        if found.sum() < MIN_CORNERS:
            return None, view
        matrix, inliers = cv2.estimateAffinePartial2D(previous[1][found], moved[found], ransacReprojThreshold=1.0)
        return (None if matrix is None or inliers.sum() < MIN_CORNERS else matrix / [1, 1, zoom]), view
