"""Our way to run DiffusionTrack: one pass a frame, on the tracks' predicted boxes and the seed head's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mmdiffusiontrack.detectors.detector import SKIPPED, Detector, suppress
from mmdiffusiontrack.detectors.gears import SURVEY_SECONDS, SURVEYED_SCORE, Gear, as_gears, gear_for, suitable
from mmdiffusiontrack.io.detections import to_numpy
from mmdiffusiontrack.io.images import letterbox
from mmdiffusiontrack.io.options import Ranged, ranged
from mmdiffusiontrack.runtime.networks import Network
from mmdiffusiontrack.structures import ClassNames, Detections, Frame
from mmdiffusiontrack.trackers.boxes import pairwise_iou
from mmdiffusiontrack.trackers.trackflow.head_links import link_cue

SEED_NMS_THR = 0.6
SUPPORTING_SEEDS = 300
SURE_SEED, SURE_SCORE = 0.625, 0.9  # our scores foretell an overlap, so they seldom pass these
DETECTOR_SCORES = (0.1, 0.95)  # the range that trackers are used to


@dataclass(frozen=True)
class DiffusionSettings(Ranged):
    max_seeds: int = ranged(100, 1, 1000)
    seed_score: float = ranged(0.15, 0, 1)  # weaker seeds are not denoised, so the number of boxes follows the scene
    step: int = ranged(50, 0, 999)  # of the 1,000 of diffusion, that proposals start from
    detection_score: float = ranged(0.35, 0, 0.85)  # weaker boxes are dropped
    nms_thr: float = ranged(0.5, 0, 1)
    seed: int = ranged(0, 0, 2**32)  # of the noise. A video gives the same tracks each time
    links: bool = ranged(True, 0, 1)  # whether the tracker hears what the head makes of each link


class Encoded(NamedTuple):
    """A frame's features. Only the denoiser reads `cells` and `levels`."""

    shape: tuple[int, ...]  # the canvas's height and width
    scale: tuple[float, float]  # from the image to the canvas
    cells: Any
    levels: Any
    seeds: Any  # (S, 5) canvas boxes and scores, best first


class DiffusionDetector(Detector):
    """Runs two networks, on either engine.

    Args:
        encoder: From a canvas (H, W, 3) to `cells`, `levels` and `seeds`.
        denoiser: From two frames' cells, the levels, pairs (N, 2, 4) in canvas pixels, standard normal noise of that
            shape and a diffusion step (1,), to the denoised pairs and their boxes' class scores (N, 2, classes).
            With a link head, also to the pairs' scores (N,) and the later boxes' embeddings (N, D).
        size: The width and height that images are scaled to fit, unless the option `gears` is given.
    """

    settings = DiffusionSettings()
    uses_priors = True

    def __init__(
        self, encoder: Network, denoiser: Network, size: tuple[int, int], names: ClassNames, preset: dict[str, Any]
    ) -> None:
        super().__init__(names, preset)
        self.encoder, self.denoiser, self.size, self.runs_ahead = encoder, denoiser, size, encoder.runs_ahead
        self.gears: list[Gear] = []

    def resized(self, size: int | None) -> "DiffusionDetector":
        """With a `size`, every frame is detected with that longer side, whatever the scene."""
        if size:
            self.size, self.preset = (size, size), self.preset | {"gears": ()}
        return self

    def configure(self, names: ClassNames, options: dict[str, Any], may_skip: bool) -> None:
        super().configure(names, options, may_skip)
        self.gears = as_gears(options.pop("gears", ()))
        self.may_skip = may_skip and any(gear.period for gear in self.gears)

    def reset(self) -> None:
        self._random = np.random.default_rng(self.settings.seed)
        self._previous: Encoded | None = None
        self._gear = self.gears[0] if self.gears else None
        self._surveyed = self._detected = self._planned = -np.inf

    def plan(self, image: np.ndarray, time: float) -> Callable[..., Any]:
        if self._gear is None:
            return super().plan(image, time)
        elapsed, self._planned = time - self._planned, time
        if self.may_skip and time + elapsed / 2 < self._detected + self._gear.period:
            return lambda *_: SKIPPED
        self._detected = time
        if time - self._surveyed >= SURVEY_SECONDS and len(gears := suitable(self.gears, image)) > 1:
            closest = self.prepare(image, size=gears[-1].canvas(image))
            objects = _distinct(to_numpy(closest.seeds), SURVEYED_SCORE)[:, :4] / np.tile(closest.scale, 2)
            self._surveyed, self._gear = time, gear_for(gears, image, objects)
            if self._gear == gears[-1]:
                return lambda *_: closest
        return partial(self.prepare, image, size=self._gear.canvas(image))

    def prepare(self, image: np.ndarray, one_thread: bool = False, size: tuple[int, int] | None = None) -> Encoded:
        canvas, scale = letterbox(image, size or self.size, divisor=32)
        return Encoded(canvas.shape[:2], scale, *self.encoder(canvas, one_thread=one_thread))

    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        assert priors is not None
        settings, now = self.settings, frame.prepared
        earlier = self._previous if self._previous and self._previous.shape == now.shape else now
        seeds, to_canvas, self._previous = to_numpy(now.seeds), np.tile(now.scale, 2), now
        chosen = _distinct(seeds, settings.seed_score)[: settings.max_seeds]
        stills = (chosen if len(chosen) else seeds[:1])[:, None, :4].repeat(2, 1)
        anchors = np.concatenate([stills, priors * to_canvas], dtype=np.float32)

        noise, step = self._random.standard_normal(anchors.shape, np.float32), np.array([settings.step], np.int64)
        outputs = self.denoiser(earlier.cells, now.cells, now.levels, anchors, noise, step, one_thread=True)
        pairs = to_numpy(outputs[0])
        usable = np.isfinite(pairs).all((1, 2)) & (pairs[:, 1, 2:] >= pairs[:, 1, :2] + 1).all(1)
        pairs, class_scores, *linking = (to_numpy(output)[usable] for output in outputs)
        boxes, class_scores, seeds = pairs[:, 1], class_scores[:, 1], seeds[:SUPPORTING_SEEDS]

        # The head tends to believe a track's own proposal, so the seeds, which know no tracks, have an equal say.
        support = (pairwise_iou(boxes, seeds[:, :4]) ** 2 * seeds[:, 4]).max(1)
        scores, labels = np.sqrt(class_scores.max(1) * np.minimum(support / SURE_SEED, 1)), class_scores.argmax(1)
        kept = suppress(boxes, scores, labels, settings.detection_score, settings.nms_thr)
        scores = np.interp(scores, (settings.detection_score, SURE_SCORE), DETECTOR_SCORES)
        cues = {}
        if linking and settings.links:
            pair_scores, embeddings = linking
            cues["link"] = link_cue(pairs / to_canvas, pair_scores * (earlier is not now), embeddings, kept)
        return Detections(np.column_stack([boxes / to_canvas, scores])[kept], labels[kept], self.names, cues)


def _distinct(seeds: np.ndarray, min_score: float) -> np.ndarray:
    return seeds[suppress(seeds[:, :4], seeds[:, 4], np.zeros(len(seeds)), min_score, SEED_NMS_THR)]
