"""Offline gap filling. It looks ahead, so its scores are not those of an online tracker."""

from dataclasses import replace

import numpy as np

from mmdiffusiontrack.io.mot import Boxes


def fill_gaps(results: Boxes, max_frames: float) -> Boxes:
    """`results`, with boxes interpolated wherever a track is missing for at most `max_frames` in a row."""
    order = np.lexsort((results.frames, results.ids))
    before, after = order[:-1], order[1:]
    missing = results.frames[after] - results.frames[before] - 1
    missing[(results.ids[before] != results.ids[after]) | (missing > max_frames)] = 0
    before, after = np.repeat(before, missing), np.repeat(after, missing)
    steps = np.arange(len(before)) - np.repeat(missing.cumsum() - missing, missing) + 1
    shares = (steps / (results.frames[after] - results.frames[before]))[:, None]
    filled = replace(
        results[before],
        frames=results.frames[before] + steps,
        bboxes=(1 - shares) * results.bboxes[before] + shares * results.bboxes[after],
        scores=np.minimum(results.scores[before], results.scores[after]),
    )
    return Boxes.join([results, filled])
