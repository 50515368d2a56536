"""Detectors' raw scores in files, as numbers from 0 to 1."""

import warnings

import numpy as np

from mmdiffusiontrack.errors import InputWarning
from mmdiffusiontrack.io.tables import NumberTable

MAX_LOGIT = 20  # positive scores that reach higher are no logits or margins
STRAY_SHARE = 0.02  # fewer scores outside 0 to 1 than this are mistakes, not another scale
ROUNDING = 1e-3


def as_probabilities(table: NumberTable, column: int) -> np.ndarray:
    """The scores in a `column`. A warning says how they were read, unless they are taken as they are."""
    scores = table.values[:, column]
    finite = scores[np.isfinite(scores)]
    if not len(finite):
        return scores
    low, high = finite.min(), finite.max()
    if low == high == -1:  # the format's mark for an unused column
        return np.ones_like(scores)
    is_outside = np.isfinite(scores) & ((scores < -ROUNDING) | (scores > 1 + ROUNDING))
    if low == 0 and np.isin(finite, (0, 1)).all():
        how, scores = "flags, so every box counts", np.where(np.isfinite(scores), 1, scores)
    elif not is_outside.any():
        return np.where(np.isfinite(scores), scores.clip(0, 1), scores)
    elif is_outside.sum() <= max(STRAY_SHARE * len(finite), len(finite) > 2):
        table.refuse(is_outside, column, "the score {} is outside 0 to 1, unlike the others.")
    elif low < 0 or high <= MAX_LOGIT:
        how, scores = "logits, through a sigmoid", (1 + np.tanh(scores / 2)) / 2
    else:
        how, scores = ("percentages", scores / 100) if high <= 100 else ("shares of the highest", scores / high)
    warnings.warn(f"{table.path}: scores from {low:g} to {high:g} were read as {how}.", InputWarning, stacklevel=2)
    return scores
