"""Detections simulated from labels. Each clip gets a different detector, so that the cost relies on none."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from mmdiffusiontrack.association.boxes import areas, intersections, iou
from mmdiffusiontrack.datasets.association.sequences import NOBODY
from mmdiffusiontrack.evaluation.rules import same_frame_pairs
from mmdiffusiontrack.io.mot import Boxes

Random = np.random.Generator


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def drifting_noise(random: Random, boxes: Boxes, width: int, persistence: float) -> np.ndarray:
    """Standard normal noise (N, width), correlated by `persistence` between each object's successive boxes."""
    order, warm_up = np.lexsort((boxes.frames, boxes.ids)), 50
    fresh = random.standard_normal((len(boxes) + warm_up, width))
    noise = np.empty((len(boxes), width))
    noise[order] = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], fresh, axis=0)[warm_up:]
    return noise


def occlusion(boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """The share of each box that nearer ones cover, and the row of the one that covers most (its own if none)."""
    rows, columns = same_frame_pairs(boxes, boxes)
    a, b = boxes.bboxes[rows], boxes.bboxes[columns]
    # A lower foot is nearer; between level feet, it is unclear which box is in front.
    nearer = 1 / (1 + np.exp(np.clip((a[:, 3] - b[:, 3]) / (0.015 * (a[:, 3] - a[:, 1])), -30, 30)))
    covered = intersections(a, b) / areas(a) * nearer * (rows != columns)
    order = np.lexsort((covered + 1e-9 * (rows == columns), rows))
    worst = order[np.searchsorted(rows, np.arange(len(boxes)), "right") - 1]
    visible = np.exp(np.bincount(rows, np.log1p(-np.minimum(covered, 0.999)), len(boxes)))
    return (covered[worst] + 1 - visible) / 2, columns[worst]


def simulate_detections(truth: Boxes, fps: float, random: Random, visible_only: bool = False) -> Boxes:
    """Boxes that jitter, weaken, merge and vanish under occlusion, with duplicates and false alarms.

    With `visible_only` they cover what can be seen of an object, as detectors trained on COCO do.
    """
    hidden, occluders = occlusion(truth)
    persistence = np.exp(-1 / (fps * log_uniform(random, 0.1, 0.6)))  # errors last a few tenths of a second
    slow, quick = drifting_noise(random, truth, 10, persistence), random.standard_normal((len(truth), 5))
    lasting = drifting_noise(random, truth, 1, np.exp(-1 / (fps * 4)))[:, 0]

    # Difficulty drives the score, the size of the errors and the misses together.
    onset, steepness = random.uniform(0.3, 0.6), random.uniform(4, 11)
    difficulty = (
        steepness * np.maximum(hidden + 0.1 * slow[:, 0] * (hidden > 0) - onset, 0) + random.uniform(0.3, 1.2) * hidden
    )
    difficulty += log_uniform(random, 0.05, 0.9) * np.maximum(lasting + 0.6 * slow[:, 1], 0) ** 2
    wobble = (0.06 + 0.15 * np.minimum(difficulty, 3)) * (slow[:, 2] + random.uniform(0.4, 1) * quick[:, 4])
    scores = random.uniform(0.94, 0.99) / (1 + np.exp(np.minimum(difficulty + wobble - random.uniform(2.4, 3.4), 30)))

    sizes = truth.bboxes[:, 2:] - truth.bboxes[:, :2]
    sizes = np.tile((sizes + np.sqrt(sizes.prod(1, keepdims=True))) / 2, 2)
    spread = log_uniform(random, 0.007, 0.03) * (1 + random.uniform(0.4, 1.2) * np.minimum(difficulty, 4)[:, None])
    errors = slow[:, 3:7] * np.exp(0.3 * slow[:, 7:8]) + log_uniform(random, 0.25, 1.3) * quick[:, :4] * np.exp(
        0.4 * quick[:, 4:]
    )
    bboxes = truth.bboxes + spread * sizes * errors
    # Each edge may be drawn to the occluder's, as when limbs are given to the wrong person.
    alike = iou(truth.bboxes, truth.bboxes[occluders])[:, None]
    pull = np.clip(random.uniform(0.3, 1.2) * alike * (drifting_noise(random, truth, 4, persistence) - 0.4), 0, 1)
    bboxes += pull * (truth.bboxes[occluders] - truth.bboxes)
    if visible_only:
        bboxes = _trimmed(bboxes, truth.bboxes[occluders], hidden * random.uniform(0.4, 1.1) * np.exp(0.4 * slow[:, 1]))
        scores = np.where(hidden + 0.12 * slow[:, 0] > random.uniform(0.5, 0.85), 0, scores)
    found = replace(truth, bboxes=bboxes, scores=scores, visibility=1 - hidden)

    seen = slow[:, 8] < random.uniform(2.2, 4.5)
    parts = [
        found[seen],
        _duplicates(found, occluders, slow[:, 9], random, persistence),
        _false_alarms(found, fps, random),
    ]
    covers = iou(bboxes, truth.bboxes)[seen] >= (0.4 if visible_only else 0.5)
    parts[0] = replace(parts[0], ids=np.where(covers, parts[0].ids, NOBODY))
    joined = Boxes.join(parts)
    usable = (joined.scores >= 0.05) & (joined.bboxes[:, 2:] - joined.bboxes[:, :2] > 1).all(1)
    threshold = random.choice([0.5, 0.6, 0.7, 0.8], p=[0.08, 0.12, 0.7, 0.1])
    return _suppress(joined[usable], random.uniform(0.3, threshold) if visible_only else threshold)


def _trimmed(bboxes: np.ndarray, occluders: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Cut up to `shares` (N,) off each box, from the side on which its occluder stands."""
    sizes = bboxes[:, 2:] - bboxes[:, :2]
    offsets = (occluders[:, :2] + occluders[:, 2:] - bboxes[:, :2] - bboxes[:, 2:]) / sizes
    cuts = np.minimum(shares, 0.6)[:, None] * sizes * offsets / (np.abs(offsets).sum(1, keepdims=True) + 0.2)
    return bboxes - np.hstack([np.minimum(cuts, 0), np.maximum(cuts, 0)])


def _duplicates(found: Boxes, occluders: np.ndarray, urge: np.ndarray, random: Random, persistence: float) -> Boxes:
    """Weak extra boxes on parts of objects, and between overlapping ones."""
    sizes = np.tile(found.bboxes[:, 2:] - found.bboxes[:, :2], 2)
    noise = drifting_noise(random, found, 6, persistence)
    bboxes = found.bboxes + np.clip(0.4 + 0.3 * noise[:, 4:5], 0, 1) * (found.bboxes[occluders] - found.bboxes)
    bboxes += noise[:, :4] * sizes * [0.2, 0.12, 0.2, 0.12]
    excess = urge + 1.5 * (1 - found.visibility) - random.uniform(1.6, 3.0)
    scores = np.minimum(0.1 + 0.2 * excess * np.exp(0.5 * noise[:, 5]), 0.75)
    return replace(found, ids=np.full(len(found), NOBODY), bboxes=bboxes, scores=scores)[excess > 0]


def _false_alarms(found: Boxes, fps: float, random: Random) -> Boxes:
    """Patches of background that flicker for a while."""
    parts = []
    for row in random.integers(len(found), size=random.poisson(log_uniform(random, 0.001, 0.02) * len(found))):
        frames = np.arange(
            found.frames[row], min(found.frames[row] + random.geometric(min(4 / fps, 1)), found.last_frame + 1)
        )
        size = found.bboxes[row, 2:] - found.bboxes[row, :2]
        box = found.bboxes[row] + np.tile(size * random.normal(0, [3, 0.3]), 2)
        bboxes = box + random.normal(0, 0.05, (len(frames), 4)) * np.tile(size, 2)
        scores = np.clip(random.beta(1.2, 4) + random.normal(0, 0.08, len(frames)), 0, 0.9)
        facts = {
            "classes": np.full(len(frames), found.classes[row]),
            "distances": np.full(len(frames), found.distances[row]),
        }
        parts.append(Boxes.of(frames, np.full(len(frames), NOBODY), bboxes, scores=scores, **facts))
    return Boxes.join(parts)


def _suppress(boxes: Boxes, threshold: float) -> Boxes:
    rows, columns = same_frame_pairs(boxes, boxes)
    rivals = (boxes.scores[rows] < boxes.scores[columns]) & (boxes.classes[rows] == boxes.classes[columns])
    rows, columns = rows[rivals], columns[rivals]
    kept = np.ones(len(boxes), bool)
    kept[rows[iou(boxes.bboxes[rows], boxes.bboxes[columns]) > threshold]] = False
    return boxes[kept]
