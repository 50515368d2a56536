"""Filling and smoothing tracks, each as far as the scene's own tracks bear it out."""

from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.trackers.boxes import iou

LEAST_FIT = 0.38  # the IoU that a filled box is expected to have, times the probability of its link
TRIAL_GAPS, TRIALS = 2 ** np.arange(1, 9), 3000
MAX_GAP_SECONDS = 3.0
FLICKER = 0.005  # the share of boxes after which any real detector drops its object for a frame or two
SMOOTHING_SECONDS = 0.25


class Paths(NamedTuple):
    """R boxes, ordered by track and then by frame."""

    tracks: np.ndarray  # (R,)
    frames: np.ndarray  # (R,) from 0
    boxes: np.ndarray  # (R, 4)
    sources: np.ndarray  # (R,) the detection that each is or, if it is not seen, one of its track's nearest
    is_seen: np.ndarray  # (R,)

    def take(self, rows: np.ndarray) -> "Paths":
        return Paths(*(column[rows] for column in self))

    def steps(self) -> np.ndarray:
        """(R,) frames to the track's next box; 0 from its last."""
        return np.append(np.diff(self.frames) * (np.diff(self.tracks) == 0), 0)


def are_exact(paths: Paths, scores: np.ndarray) -> bool:
    """Whether the boxes are as good as labels: of one score, and hardly flickering. A gap in those is meant."""
    return bool(np.ptp(scores) == 0 and np.isin(paths.steps(), (2, 3)).mean() < FLICKER)


def filled(paths: Paths, times: np.ndarray, sureness: np.ndarray) -> Paths:
    """With those gaps closed that a straight line is likely to fit. `sureness` (R,) is of the link to the next box."""
    steps = paths.steps()
    fits = np.interp(steps, TRIAL_GAPS, [_fit(paths, gap) for gap in TRIAL_GAPS.tolist()])
    is_long = times[paths.frames + steps] - times[paths.frames] > MAX_GAP_SECONDS
    return _interpolated(paths, times, np.where((fits * sureness < LEAST_FIT) | is_long, 1, steps))


def _fit(paths: Paths, gap: int) -> float:
    """The mean IoU of a line over `gap` boxes with the box in its middle."""
    starts = np.arange(0, max(len(paths.tracks) - gap, 0), len(paths.tracks) // TRIALS + 1)
    starts = starts[paths.tracks[starts] == paths.tracks[starts + gap]]
    middles, ends = starts + gap // 2, starts + gap
    shares = ((paths.frames[middles] - paths.frames[starts]) / (paths.frames[ends] - paths.frames[starts]))[:, None]
    guessed = paths.boxes[starts] * (1 - shares) + paths.boxes[ends] * shares
    return float(iou(guessed, paths.boxes[middles]).mean()) if len(starts) else 0.0


def _interpolated(paths: Paths, times: np.ndarray, steps: np.ndarray) -> Paths:
    """Each box, and then `steps` - 1 more on the way to the next."""
    steps = np.maximum(steps, 1)
    rows = np.repeat(np.arange(len(steps)), steps)
    offsets = np.arange(len(rows)) - (steps.cumsum() - steps)[rows]
    starts, ends = paths.take(rows), paths.take(rows + (offsets > 0))
    frames, since = starts.frames + offsets, times[starts.frames]
    shares = ((times[frames] - since) / np.where(offsets, times[ends.frames] - since, 1))[:, None]
    boxes = starts.boxes * (1 - shares) + ends.boxes * shares
    return starts._replace(frames=frames, boxes=boxes, is_seen=starts.is_seen & (offsets == 0))


def smoothed(paths: Paths, period: float, detected: np.ndarray) -> Paths:
    """By as much as the tracker's own corrections to the `detected` boxes (D, 4) show of jitter."""
    boxes, total, weights = paths.boxes, paths.boxes.copy(), np.ones(len(paths.boxes))
    for step in range(1, int(2.5 * SMOOTHING_SECONDS / period) + 1):
        rows = np.arange(step, len(boxes) - step)
        before, after = rows - step, rows + step
        rows = rows[
            (paths.tracks[before] == paths.tracks[after]) & (paths.frames[after] - paths.frames[before] == 2 * step)
        ]
        weight = np.exp(-0.5 * (step * period / SMOOTHING_SECONDS) ** 2)
        total[rows] += weight * (boxes[rows - step] + boxes[rows + step])
        weights[rows] += 2 * weight
    change, seen = total / weights[:, None] - boxes, paths.is_seen
    sizes = np.tile(boxes[seen, 2:] - boxes[seen, :2], 2)
    jitter, roughness = (np.abs(d / sizes).mean() for d in (boxes[seen] - detected[paths.sources[seen]], change[seen]))
    return paths._replace(boxes=boxes + min(jitter / max(roughness, 1e-9), 1) ** 2 * change)


def _extended(paths: Paths, times: np.ndarray, reach: int, final_reach: int) -> Paths:
    """With each unbroken stretch carried on for `reach` frames either way, or to an end that is near."""
    is_last = paths.steps() != 1
    is_first = np.roll(is_last, 1)
    firsts, lasts, parts = np.flatnonzero(is_first), np.flatnonzero(is_last), [paths]
    for rows, side in ((firsts, -1), (lasts, 1)):
        ends, inner = paths.take(rows), paths.take((rows - side * 2 * reach).clip(firsts, lasts))
        velocities = (ends.boxes - inner.boxes).reshape(-1, 2, 2).mean(1) / np.maximum(
            abs(ends.frames - inner.frames), 1
        )[:, None]
        for step in range(1, final_reach + 1):
            beyond = ends._replace(
                frames=ends.frames + side * step,
                boxes=ends.boxes + np.tile(velocities, 2) * step,
                is_seen=np.zeros(len(rows), bool),
            )
            is_near = (step <= reach) | ((side > 0) & (ends.frames + final_reach >= len(times) - 1))
            parts.append(beyond.take(is_near & (beyond.frames >= 0) & (beyond.frames < len(times))))
    paths = Paths(*map(np.concatenate, zip(*parts, strict=True)))
    return paths.take(np.unique(paths.tracks * len(times) + paths.frames, return_index=True)[1])


def on_every_frame(paths: Paths, detected: np.ndarray, times: np.ndarray) -> Paths:
    """From paths over the `detected` frames. An object came and went, on average, halfway to the next of those."""
    gaps = np.diff(detected, append=len(times))
    every = max(int(np.median(gaps[:-1] if len(gaps) > 1 else gaps)), gaps[-1])
    paths = _interpolated(
        paths._replace(frames=detected[paths.frames]), times, gaps[paths.frames] * (paths.steps() == 1)
    )
    return _extended(paths, times, every // 2, every - 1)
