"""An exported DiffusionTrack, on ONNX Runtime."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.association.classes import labels_of
from mmdiffusiontrack.association.clock import Clock
from mmdiffusiontrack.association.distances import DistanceEstimator
from mmdiffusiontrack.association.one_pass import OnePass
from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.association.tracker import Frame, Tracker, only_frame
from mmdiffusiontrack.io.exports import Graph, GraphFile, read_export
from mmdiffusiontrack.io.images import letterbox
from mmdiffusiontrack.io.limits import usable_cores

MAX_ENCODERS = 8  # more would only wait for the decoding and linking


class ExportedTracker(Tracker):
    """Finds and tracks objects without torch.

    Args:
        folder: From `mmdiffusiontrack export`.
        classes: The names of the classes to track. By default, all.
        estimator: Gives the objects' distances, which then serve as a cue.
        options: Of `OnePass`.
    """

    needs_frames = True

    def __init__(
        self,
        folder: Path,
        fps: float,
        classes: Sequence[str] | None = None,
        estimator: DistanceEstimator | None = None,
        **options: Any,
    ) -> None:
        graphs, facts = read_export(folder, "DiffusionTrack")
        self.class_names = names = tuple(facts["classes"])
        self.size, self.estimator = facts["size"], estimator
        self._kept = np.isin(np.arange(len(names)), labels_of(classes or names, names))
        self.one_pass = OnePass(**facts["tracker"] | {"weights": graphs["trackflow"]} | options)
        self._encoder, self._serial_encoder = (GraphFile(graphs["encoder"], threads) for threads in (None, 1))
        self._denoiser = GraphFile(graphs["denoiser"], threads=1)  # too small to share out
        self._next: tuple[np.ndarray, Future[Any]] | None = None  # the image last yielded, and its encoding
        super().__init__(fps)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_next": None}  # work under way cannot be copied

    def reset(self) -> None:
        super().reset()
        self.one_pass.reset()
        self._previous: tuple[tuple[int, ...], np.ndarray] | None = None  # the canvas's shape, and its features

    def looking_ahead(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Each core encodes a frame of its own, which is faster than all sharing each, and hides the other work."""
        count = min(usable_cores(), MAX_ENCODERS)
        with ThreadPoolExecutor(count) as pool:
            started = ((frame, pool.submit(self._encode, self._serial_encoder, frame[0])) for frame in frames)
            queue = deque(islice(started, count + 2))
            while queue:
                frame, encoding = queue.popleft()
                self._next = frame[0], encoding
                yield frame
                queue.extend(islice(started, 1))

    def _encode(self, encoder: Graph, image: np.ndarray) -> tuple[Any, ...]:
        canvas, scale = letterbox(image, self.size, divisor=32)
        return canvas.shape, scale, *encoder(canvas)

    def _track(
        self, clock: Clock, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks:
        image = only_frame(frame, detections, cues)
        if self._next and self._next[0] is frame:
            shape, scale, cells, levels, seeds = self._next[1].result()
        else:
            shape, scale, cells, levels, seeds = self._encode(self._encoder, image)
        earlier = self._previous[1] if self._previous and self._previous[0] == shape else cells

        def denoise(*inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pairs, scores = self._denoiser(earlier, cells, levels, *inputs)
            return pairs, scores * self._kept

        self.one_pass.linker.fps, measure = self.fps, None
        if self.estimator is not None:
            if self.time is None:
                self.estimator.reset(self.fps)
            measure = partial(self.estimator.where_known, image, self.class_names or ())
        tracks = self.one_pass.update(denoise, seeds, scale, image, clock.time, camera_motion, measure)
        self._previous = shape, cells
        return tracks
