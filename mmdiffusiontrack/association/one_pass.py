"""Our way to run DiffusionTrack: one pass a frame, from tracks and seeds, linked by TrackFlow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import cv2
import numpy as np

from mmdiffusiontrack.association import kalman
from mmdiffusiontrack.association.appearance import colour_embeddings
from mmdiffusiontrack.association.boxes import areas, intersections, pairwise_iou
from mmdiffusiontrack.association.distances import Distances
from mmdiffusiontrack.association.flow_layout import CORNERS, SEEN
from mmdiffusiontrack.association.flow_settings import FlowSettings
from mmdiffusiontrack.association.flow_tracker import FlowTracker
from mmdiffusiontrack.association.track_table import UNCONFIRMED, Tracks
from mmdiffusiontrack.errors import InputError

# From pairs (N, 2, 4) in canvas pixels, standard normal noise of that shape and a diffusion step (1,),
# to the denoised pairs and their boxes' class scores (N, 2, classes).
Denoiser = Callable[[np.ndarray, np.ndarray, np.ndarray], Sequence[np.ndarray]]
SEED_NMS_THR = 0.6
SUPPORTING_SEEDS = 300
SLACK = 1e-6  # seconds, so that the rounding of a clock decides nothing
SURE_SEED, SURE_SCORE = 0.625, 0.9  # our scores foretell an overlap, so they seldom pass these
DETECTOR_SCORES = (0.1, 0.95)  # the range that TrackFlow is used to
# Of the settings that are not shares.
RANGES: dict[str, tuple[float, float]] = {
    "max_seeds": (1, 1000),
    "prior_seconds": (0, 60),
    "step": (0, 999),
    "detection_score": (0, 0.85),
    "coast_seconds": (0, 60),
    "seed": (0, 2**32),
}


@dataclass(frozen=True)
class Settings:
    max_seeds: int = 100
    seed_score: float = 0.15  # weaker seeds are not denoised, so the number of boxes follows the scene
    prior_seconds: float = 0.5  # how long a lost track is still looked for
    step: int = 50  # of the 1,000 of diffusion, that proposals start from
    detection_score: float = 0.35  # weaker boxes are dropped
    nms_thr: float = 0.5
    coast_seconds: float = 0.5  # how long a track that others hide is still reported
    coast_cover: float = 0.6  # the share of it that they must hide
    smoothing: float = 0.5  # weight of the Kalman estimate in a reported box
    colours: bool = True  # whether they are a cue
    seed: int = 0  # of the noise. A video gives the same tracks each time

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least, most = RANGES.get(name, (0, 1))
            kind = int if name in ("max_seeds", "step", "seed") else int | float
            if not isinstance(value, kind) or not least <= value <= most:
                raise InputError(
                    f"{name} must be a {'whole ' * (kind is int)}number from {least} to {most}, not {value!r}."
                )


def suppress(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, min_score: float, iou: float) -> np.ndarray:
    """The indices that non-maximum suppression keeps within each class, best first."""
    rectangles: Any = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float)
    return np.array(cv2.dnn.NMSBoxesBatched(rectangles, scores, labels.astype(np.int32), min_score, iou), int)  # type: ignore[arg-type]


class OnePass:
    """Proposes, reads the head's answer and links it. The network is the caller's: torch's, or an exported one.

    Args:
        options: Any of `Settings`, and of `FlowTracker`'s.
    """

    def __init__(self, **options: Any) -> None:
        own = [field.name for field in fields(Settings)]
        if unknown := options.keys() - (known := [*own, *FlowSettings.names(), "weights", "match_across_classes"]):
            raise InputError(f"This tracker has no setting {', '.join(unknown)}, only {', '.join(known)}.")
        self.settings = Settings(**{name: options.pop(name) for name in own if name in options})
        self.linker = FlowTracker(**options)
        self.reset()

    def reset(self) -> None:
        self.linker.reset()
        self._random = np.random.default_rng(self.settings.seed)

    def update(
        self,
        denoise: Denoiser,
        seeds: np.ndarray,
        scale: tuple[float, float],
        image: np.ndarray,
        time: float,
        camera_motion: Any = None,
        measure: Callable[[np.ndarray, np.ndarray], Distances] | None = None,
    ) -> Tracks:
        """Track the BGR `image`, whose canvas is `scale` times as large.

        `seeds` (S, 5) are canvas boxes and scores, best first. `measure` gives the distances of boxes and labels.
        """
        settings, linker, to_canvas = self.settings, self.linker, np.tile(scale, 2)
        table = linker.memory.table
        last = table.column("filters", 5 * 4).reshape(-1, 5, 4)
        elapsed_frames = 0 if linker.time is None else (time - linker.time) * linker.fps
        priors = np.stack([kalman.boxes_of(last), kalman.boxes_of(kalman.predict(last, elapsed_frames))], 1)
        priors = priors[(table.seen == linker.time) | (time - table.seen <= settings.prior_seconds + SLACK)]
        chosen = suppress(seeds[:, :4], seeds[:, 4], np.zeros(len(seeds)), settings.seed_score, SEED_NMS_THR)
        stills = seeds[chosen[: settings.max_seeds] if len(chosen) else [0], None, :4].repeat(2, 1)
        anchors = np.concatenate([stills, priors * to_canvas], dtype=np.float32)

        noise = self._random.standard_normal(anchors.shape, np.float32)
        pairs, class_scores = denoise(anchors, noise, np.array([settings.step], np.int64))
        boxes, scores, labels = self._detections(pairs[:, 1], class_scores[:, 1], seeds[:SUPPORTING_SEEDS])
        boxes = boxes / to_canvas
        ranges = measure(boxes, labels) if measure else None
        seen = linker.update(
            np.column_stack([boxes, scores]),
            labels,
            ranges and ranges.relative_distances,
            frame=image,
            time=time,
            embeddings=colour_embeddings(image, boxes) if settings.colours else None,
            camera_motion=camera_motion,
        )
        tracks = self._reported(seen, elapsed_frames, time)
        if ranges is None:
            return tracks
        columns = np.full((2, len(tracks)), np.nan)  # a hidden object has none
        rows, shown = (tracks.ids[:, None] == seen.ids).nonzero()
        columns[:, rows] = np.stack([ranges.relative_distances, ranges.relative_deviations])[
            :, seen.detection_indices[shown]
        ]
        return replace(tracks, distances=columns[0], deviations=columns[1], is_metric=ranges.is_metric)

    def _detections(self, boxes: np.ndarray, class_scores: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, ...]:
        """The distinct ones of the denoised `boxes` (N, 4), with their scores and labels."""
        usable = np.isfinite(boxes).all(1) & (boxes[:, 2:] >= boxes[:, :2] + 1).all(1)
        boxes, class_scores, least = boxes[usable], class_scores[usable], self.settings.detection_score
        labels = class_scores.argmax(1)
        # The head tends to believe a track's own proposal, so the seeds, which know no tracks, have an equal say.
        support = (pairwise_iou(boxes, seeds[:, :4]) ** 2 * seeds[:, 4]).max(1)
        scores = np.sqrt(class_scores.max(1) * np.minimum(support / SURE_SEED, 1))
        kept = suppress(boxes, scores, labels, least, self.settings.nms_thr)
        return boxes[kept], np.interp(scores[kept], (least, SURE_SCORE), DETECTOR_SCORES), labels[kept]

    def _reported(self, seen: Tracks, elapsed_frames: float, time: float) -> Tracks:
        """The `seen` tracks with smoothed boxes, and then those that they have only just hidden."""
        settings, table = self.settings, self.linker.memory.table
        observed = table.states[:, SEEN].dot(CORNERS)
        filters, is_seen = table.filters.reshape(-1, 5, 4), table.seen == time
        filters[~is_seen, kalman.VELOCITY, 2:] = 0  # a lost box keeps its shape
        filters[:] = kalman.predict(filters, elapsed_frames)
        filters[is_seen] = kalman.correct(filters[is_seen], observed[is_seen])
        is_new = np.isnan(filters[:, 0, 0])
        filters[is_new] = kalman.start(observed[is_new])
        boxes = kalman.boxes_of(filters)
        boxes[is_seen] += (1 - settings.smoothing) * (observed - boxes)[is_seen]

        cover = intersections(boxes[:, None], seen.bboxes).sum(1) / areas(boxes)
        is_hidden = (time - table.seen <= settings.coast_seconds + SLACK) & (cover >= settings.coast_cover)
        rows, columns = (table.ids[:, None] == seen.ids).nonzero()
        last_scores = table.column("scores", 1)[:, 0]
        last_scores[rows] = seen.scores[columns]
        shown = (table.ids != UNCONFIRMED) & is_hidden & ~is_seen
        shown[rows] = True
        scores = last_scores * np.where(is_seen, 1, 0.5)
        return Tracks(table.ids[shown], boxes[shown], scores[shown], table.labels[shown], np.full(shown.sum(), -1))
