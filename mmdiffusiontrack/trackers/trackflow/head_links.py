"""What DiffusionTrack's head adds to the log odds of a link: where it saw an object before, and how that looks."""

import numpy as np

from mmdiffusiontrack.trackers.boxes import areas, intersections, pairwise_iou

# The columns of the cue "link".
BEFORE, NOW, SCORE, EMBEDDING = slice(0, 4), slice(4, 8), 8, slice(9, None)
SAME_IOU = 0.7  # of the later boxes of two pairs that end on one object
MEMORY_SECONDS = 0.3  # of a track's embedding
# Log odds for each unit of overlap and of cosine, and the values of those that say nothing.
MOTION_WEIGHT, EVEN_OVERLAP = 3.0, 0.4
LOOKS_WEIGHT, EVEN_COSINE = 4.0, 0.4


def link_cue(pairs: np.ndarray, scores: np.ndarray, embeddings: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """A row for each of the `kept` among the denoised `pairs` (N, 2, 4), with the surest pair that ends on it."""
    votes = (pairwise_iou(pairs[kept, 1], pairs[:, 1]) > SAME_IOU) * (scores + 1e-6)
    surest = votes.argmax(1) if len(kept) else kept
    return np.column_stack([pairs[surest, 0], pairs[kept, 1], scores[surest], embeddings[kept]])


def head_evidence(earlier: np.ndarray, later: np.ndarray, gaps: np.ndarray, elapsed: float) -> np.ndarray:
    """(P,) for the links between P rows of the cue and P others, `gaps` seconds on. Pairs span `elapsed` seconds."""
    seen, foreseen = earlier[:, NOW], later[:, BEFORE]
    shared = intersections(seen, foreseen)
    overlaps = shared / (areas(seen) + np.maximum(areas(foreseen), 0) - shared)
    motion = (gaps < 1.5 * elapsed) * later[:, SCORE] * (overlaps - EVEN_OVERLAP)
    cosines = np.einsum("ij,ij->i", earlier[:, EMBEDDING], later[:, EMBEDDING])
    return np.nan_to_num(MOTION_WEIGHT * motion + LOOKS_WEIGHT * (cosines - EVEN_COSINE))


def remembered(kept: np.ndarray, new: np.ndarray, elapsed: float) -> np.ndarray:
    """The rows that tracks keep after taking detections: the `new` ones, with embeddings that fade in."""
    share, rows = np.exp(-elapsed / MEMORY_SECONDS), new.copy()
    mixed = share * np.nan_to_num(kept[:, EMBEDDING]) + (1 - share) * new[:, EMBEDDING]
    rows[:, EMBEDDING] = mixed / np.linalg.norm(mixed, axis=1, keepdims=True).clip(1e-12)
    return rows
