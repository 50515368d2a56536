"""The contract of a part that finds objects in a frame."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from mmdiffusiontrack.io.limits import usable_cores
from mmdiffusiontrack.io.options import Ranged, ranged
from mmdiffusiontrack.structures import ClassNames, Detections, Frame

SKIPPED = "skipped"  # in place of what `prepare` gives, for a frame that the detector passes over
MAX_WAITING = 40  # frames
MAX_THREADS = 8  # more would only wait for the decoding and linking


@dataclass(frozen=True)
class BoxSettings(Ranged):
    detection_score: float = ranged(0.05, 0, 1)  # weaker boxes are dropped
    nms_thr: float = ranged(1.0, 0, 1)  # of two boxes of a class that overlap more, the weaker is dropped
    score_exponent: float = ranged(1.0, 0.01, 100)  # comes first, for a detector whose false alarms score near 1


class Detector(ABC):
    """Finds the objects of the classes `names`.

    Attributes:
        preset: The options of `assemble` that suit this detector. A user's replace them.
        runs_ahead: Whether `prepare` is most of the work, and can run on several frames at once.
        may_skip: Whether its `plan` may pass over frames.
    """

    settings: Any = BoxSettings()
    uses_priors = runs_ahead = may_skip = False

    def __init__(self, names: ClassNames, preset: dict[str, Any] | None = None) -> None:
        self.names, self.preset = names, preset or {}

    def configure(self, names: ClassNames, options: dict[str, Any], may_skip: bool) -> None:
        """Take its own of a tracker's `options`."""
        self.names, self.settings = names, self.settings.taking(options)

    def reset(self) -> None:  # noqa: B027
        """Forget the earlier frames."""

    def prepare(self, image: np.ndarray, one_thread: bool = False) -> Any:
        """The work on a BGR `image` that needs no other frame. The result comes back as `frame.prepared`."""
        return None

    def plan(self, image: np.ndarray, time: float) -> Callable[..., Any]:
        """Sees each frame in turn. The result takes `one_thread`, and gives what `prepare` does, or SKIPPED."""
        return partial(self.prepare, image)

    @abstractmethod
    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        """`priors` (T, 2, 4) are the tracks' last and predicted boxes, if it `uses_priors`."""

    def filtered(self, found: Detections) -> Detections:
        """What `BoxSettings` leave of a detector's output."""
        settings = self.settings
        rows = found.rows = np.column_stack([found.rows[:, :4], found.rows[:, 4] ** settings.score_exponent])
        if settings.nms_thr < 1:
            return found.take(
                suppress(rows[:, :4], rows[:, 4], found.labels, settings.detection_score, settings.nms_thr)
            )
        return found.take(np.flatnonzero(rows[:, 4] >= settings.detection_score))

    def looking_ahead(
        self, frames: Iterator[tuple[np.ndarray, float]], every: int = 1
    ) -> Iterator[tuple[np.ndarray, float, Any]]:
        """A file's images and times in seconds, `every` n-th with what its `plan` gave.

        Each core takes a frame of its own, which is faster than all sharing each, and hides the other work.
        """
        count = min(usable_cores(), MAX_THREADS)
        pool = ThreadPoolExecutor(count)
        try:
            started = (
                (image, time, None if index % every else pool.submit(self.plan(image, time), True))
                for index, (image, time) in enumerate(frames)
            )
            queue = deque(islice(started, min((count + 2) * (6 if self.may_skip else every), MAX_WAITING)))
            while queue:
                image, time, work = queue.popleft()
                yield image, time, work and work.result()
                queue.extend(islice(started, 1))
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for the whole queue


def suppress(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, min_score: float, iou: float) -> np.ndarray:
    """The indices that non-maximum suppression keeps within each class, best first."""
    import cv2  # tracking on boxes does without

    rectangles: Any = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float)
    rectangles[:, :2] -= rectangles[:, :2].min(initial=0)  # OpenCV parts the classes by their largest coordinate
    return np.array(cv2.dnn.NMSBoxesBatched(rectangles, scores, labels.astype(np.int32), min_score, iou), int)  # type: ignore[arg-type]
