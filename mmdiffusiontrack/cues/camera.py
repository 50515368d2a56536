"""The camera's motion between two frames, as a (2, 3) affine map of pixels."""

import cv2
import numpy as np

from mmdiffusiontrack.cues.cue import Cue
from mmdiffusiontrack.structures import Detections, Frame

WORKING_WIDTH = 640  # pixels
MIN_CORNERS = 12

View = tuple[np.ndarray, np.ndarray | None]  # a small grey frame, and the corners of its background


class CameraCue(Cue):
    title = "camera_motion='frames'"
    last_view: View | None = None

    def reset(self) -> None:
        self.last_view = None

    def measure(self, frame: Frame, found: Detections) -> None:
        if frame.camera_motion is None:
            frame.camera_motion, self.last_view = self._motion(frame.image, found.rows)
        else:
            self.last_view = None

    def _motion(self, frame: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray | None, View]:
        """Follow corners of the background by optical flow, and fit a rotation, zoom and shift to them."""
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
