"""An exported DiffusionTrack, on ONNX Runtime."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.association.classes import labels_of
from mmdiffusiontrack.association.distances import DistanceEstimator
from mmdiffusiontrack.association.one_pass import OnePass
from mmdiffusiontrack.association.track_table import Tracks
from mmdiffusiontrack.association.tracker import Tracker, only_frame
from mmdiffusiontrack.io.exports import open_graph, read_export
from mmdiffusiontrack.io.images import letterbox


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
        self._encoder, self._denoiser = open_graph(graphs["encoder"]), open_graph(graphs["denoiser"])
        super().__init__(fps)

    def reset(self) -> None:
        super().reset()
        self.one_pass.reset()
        self._previous: tuple[tuple[int, ...], np.ndarray] | None = None  # the canvas's shape, and its features

    def _track(
        self, time: float, detections: Any, labels: Any, cues: dict[str, Any], frame: Any, camera_motion: Any
    ) -> Tracks:
        image = only_frame(frame, detections, cues)
        canvas, scale = letterbox(image, self.size, divisor=32)
        cells, levels, seeds = self._encoder(canvas)
        earlier = self._previous[1] if self._previous and self._previous[0] == canvas.shape else cells

        def denoise(*inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pairs, scores = self._denoiser(earlier, cells, levels, *inputs)
            return pairs, scores * self._kept

        self.one_pass.linker.fps, measure = self.fps, None
        if self.estimator is not None:
            if self.time is None:
                self.estimator.reset(self.fps)
            measure = partial(self.estimator.where_known, image, self.class_names or ())
        tracks = self.one_pass.update(denoise, seeds, scale, image, time, camera_motion, measure)
        self._previous = canvas.shape, cells
        return tracks
