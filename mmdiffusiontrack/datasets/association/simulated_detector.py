"""Detections simulated from labels. Each clip gets a different detector, so that the cost relies on none."""

from dataclasses import replace

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, drift_along_tracks, log_uniform, sometimes
from mmdiffusiontrack.datasets.association.labelled import identify, overlapping_pairs
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.trackers.boxes import areas, intersections, iou

PERFECT, STEADY = 0.07, 0.16  # shares of the detectors that make no errors, and that occlusion does not trouble


def occlusion(boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """The share of each box that nearer ones cover, and the row of the one that covers most (its own if none)."""
    rows, columns = overlapping_pairs(boxes, boxes)
    a, b = boxes.bboxes.take(rows, 0), boxes.bboxes.take(columns, 0)
    # A lower foot is nearer; between level feet, it is unclear which box is in front.
    nearer = 1 / (1 + np.exp(np.clip((a[:, 3] - b[:, 3]) / (0.015 * (a[:, 3] - a[:, 1])), -30, 30)))
    covered = intersections(a, b) / areas(a) * nearer * (rows != columns)
    worst = np.argsort(2 * rows + covered + 1e-6 * (rows == columns))[np.bincount(rows).cumsum() - 1]
    visible = np.exp(np.bincount(rows, np.log1p(-np.minimum(covered, 0.999)), len(boxes)))
    return (covered[worst] + 1 - visible) / 2, columns[worst]


def simulate_detections(truth: Boxes, fps: float, random: Random, variety: float = 0.0) -> Boxes:
    """Boxes that jitter, weaken, merge and vanish under occlusion, with duplicates and clutter.

    `variety` is the chance of any detector, from perfect to cluttered, in place of a good one.
    The result's `ids` are those of the objects that it covers.
    """
    is_any = random.random() < variety
    kind = random.random() if is_any else 1
    if kind < PERFECT:
        return replace(truth, scores=np.ones(len(truth)))
    found = _steady(truth, random) if kind < PERFECT + STEADY else _troubled(truth, fps, random, is_any)
    parts = [found]
    if len(found):
        parts.append(_clutter(found, fps, random, sometimes(random, 0.6, 0.02, 2) if is_any else 0.03))
    if is_any and random.random() < 0.2:
        parts.append(_copies(found, fps, random))
    joined = Boxes.join(parts)
    return identify(truth, joined[(joined.scores >= 0.05) & (joined.bboxes[:, 2:] - joined.bboxes[:, :2] > 1).all(1)])


def with_impostors(truth: Boxes, found: Boxes, random: Random) -> tuple[Boxes, Boxes]:
    """Some objects become things of another kind, which are not labelled, but which the detector weakly boxes."""
    count = truth.ids.max() + 2  # the last stands for NOBODY
    is_impostor = np.append(random.random(count - 1) < random.uniform(0.1, 0.6), False)
    levels = log_uniform(random, 0.07, 0.2) * np.exp(random.normal(0, 0.4, count))
    flicker = np.exp(random.uniform(0.1, 0.5) * drift_along_tracks(random, found, 1, log_uniform(random, 1, 20))[:, 0])
    scores = np.where(is_impostor[found.ids], np.minimum(levels[found.ids] * flicker, 0.8), 1) * found.scores
    return truth[~is_impostor[truth.ids]], replace(found, scores=scores)


def _sides(boxes: Boxes) -> np.ndarray:
    return np.tile(boxes.bboxes[:, 2:] - boxes.bboxes[:, :2], 2)


def jittered(boxes: Boxes, random: Random, spread: float) -> Boxes:
    """With independent noise on each edge, of `spread` times the box's size."""
    noise = np.clip(random.normal(0, spread, (len(boxes), 4)), -0.35, 0.35)
    return replace(boxes, bboxes=boxes.bboxes + noise * _sides(boxes))


def _steady(truth: Boxes, random: Random) -> Boxes:
    """Each object has a score of its own, and errors and misses are independent."""
    count = truth.ids.max() + 1
    levels = random.uniform(0.7, 0.98) * np.where(random.random(count) < 0.15, random.uniform(0.55, 1, count), 1)
    scores = levels[truth.ids] + random.normal(0, sometimes(random, 0.85, 0.002, 0.06), len(truth))
    found = jittered(replace(truth, scores=scores.clip(0, 1)), random, sometimes(random, 0.95, 0.002, 0.1))
    return found[random.random(len(found)) >= sometimes(random, 0.4, 0.01, 0.3)]


def _troubled(truth: Boxes, fps: float, random: Random, is_any: bool) -> Boxes:
    """A difficulty drives the score, the size of the errors and the misses together."""
    hidden, occluders = occlusion(truth)
    frames = fps * log_uniform(random, 0.1, 0.6)  # errors last a few tenths of a second
    slow, quick = drift_along_tracks(random, truth, 10, frames), random.standard_normal((len(truth), 5))
    lasting, sides = drift_along_tracks(random, truth, 1, fps * 4)[:, 0], _sides(truth)
    log_sizes = np.log(sides[:, :2]).mean(1)

    onset, steepness = random.uniform(0.3, 0.7), random.uniform(4, 11)
    difficulty = steepness * np.maximum(hidden + 0.1 * slow[:, 0] * (hidden > 0) - onset, 0)
    difficulty += random.uniform(0.3, 1.2) * hidden
    difficulty += log_uniform(random, 0.05, 0.9) * np.maximum(lasting + 0.6 * slow[:, 1], 0) ** 2
    if is_any and random.random() < 0.45:  # small objects are hard
        easy = np.quantile(log_sizes, random.uniform(0.2, 1))
        difficulty += random.uniform(1, 4.5) * np.maximum(easy - log_sizes + 0.15 * lasting, 0)
    wobble = (0.06 + 0.15 * np.minimum(difficulty, 3)) * (slow[:, 2] + random.uniform(0.4, 1) * quick[:, 4])
    ease = random.uniform(0.6, 3.4) if is_any and random.random() < 0.25 else random.uniform(2.4, 3.4)
    scores = random.uniform(0.94, 0.99) / (1 + np.exp(np.minimum(difficulty + wobble - ease, 30)))

    spread = log_uniform(random, 0.005, 0.05) if is_any else log_uniform(random, 0.007, 0.03)
    spreads = np.minimum(spread * (1 + random.uniform(0.2, 1.2) * np.minimum(difficulty, 4)), 0.13)
    errors = slow[:, 3:7] * np.exp(0.3 * slow[:, 7:8])
    errors += log_uniform(random, 0.25, 1.3) * quick[:, :4] * np.exp(0.4 * quick[:, 4:])
    bboxes = truth.bboxes + (spreads[:, None] * (sides + np.exp(log_sizes)[:, None]) / 2) * errors
    # Each edge may be drawn to the occluder's, as when limbs are given to the wrong person.
    fronts = truth.bboxes[occluders]
    urge = drift_along_tracks(random, truth, 4, frames) - 0.4
    bboxes += np.clip(random.uniform(0.3, 1.2) * iou(truth.bboxes, fronts)[:, None] * urge, 0, 1) * (
        fronts - truth.bboxes
    )
    threshold = random.choice([0.5, 0.6, 0.7, 0.8], p=[0.08, 0.12, 0.7, 0.1])
    if is_any and random.random() < 0.35:  # it boxes only what is visible, as detectors trained on COCO do
        bboxes = _trimmed(bboxes, fronts, hidden * random.uniform(0.4, 1.1) * np.exp(0.4 * slow[:, 1]))
        scores = np.where(hidden + 0.12 * slow[:, 0] > random.uniform(0.5, 0.85), 0, scores)
        threshold = random.uniform(0.3, threshold)
    found = replace(truth, bboxes=bboxes, scores=scores, visibility=1 - hidden)
    is_seen = slow[:, 8] < random.uniform(1.2 if is_any else 2.2, 4.5)
    found = Boxes.join([found[is_seen], _fragments(found, occluders, slow[:, 9], random, frames)])
    return _suppress(found[(found.scores >= 0.05) & (_sides(found) > 1).all(1)], threshold)


def _trimmed(bboxes: np.ndarray, occluders: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Cut up to `shares` (N,) off each box, from the side on which its occluder stands."""
    sizes = bboxes[:, 2:] - bboxes[:, :2]
    offsets = (occluders[:, :2] + occluders[:, 2:] - bboxes[:, :2] - bboxes[:, 2:]) / sizes
    cuts = np.minimum(shares, 0.6)[:, None] * sizes * offsets / (np.abs(offsets).sum(1, keepdims=True) + 0.2)
    return bboxes - np.hstack([np.minimum(cuts, 0), np.maximum(cuts, 0)])


def _fragments(found: Boxes, occluders: np.ndarray, urge: np.ndarray, random: Random, frames: float) -> Boxes:
    """Weak extra boxes on parts of objects, and between overlapping ones."""
    excess = urge + 1.5 * (1 - found.visibility) - random.uniform(1.2, 3.0)
    fronts, found, excess = found.bboxes[occluders[excess > 0]], found[excess > 0], excess[excess > 0]
    noise = drift_along_tracks(random, found, 6, frames)
    bboxes = found.bboxes + np.clip(0.4 + 0.3 * noise[:, 4:5], 0, 1) * (fronts - found.bboxes)
    bboxes += noise[:, :4] * _sides(found) * [0.2, 0.12, 0.2, 0.12]
    return replace(found, bboxes=bboxes, scores=np.minimum(0.1 + 0.2 * excess * np.exp(0.5 * noise[:, 5]), 0.75))


def _copies(found: Boxes, fps: float, random: Random) -> Boxes:
    """Weaker near copies, as a detector without suppression gives."""
    copies = found[drift_along_tracks(random, found, 1, fps)[:, 0] < random.uniform(-1, 4)]
    shares = random.uniform(0.15, 0.6) + random.uniform(-0.13, 0.13, len(copies))
    return jittered(replace(copies, scores=copies.scores * shares), random, log_uniform(random, 0.01, 0.12))


def _clutter(found: Boxes, fps: float, random: Random, per_object: float) -> Boxes:
    """Patches of background that flicker or last, `per_object` of them at a time."""
    first, span = found.frames[0], found.last_frame - found.frames[0] + 1
    life = min(1 + fps * log_uniform(random, 0.05, 2 if per_object < 0.05 else 30), 2 * span)
    count = random.poisson(per_object * max(len(found), 2 * span) * (span + life) / span / life)
    starts = random.integers(first - int(life), first + span, count)
    starts, ends = np.maximum(starts, first), np.minimum(starts + random.geometric(1 / life, count), first + span)
    lengths = np.maximum(ends - starts, 0)
    ids = np.repeat(np.arange(count), lengths)
    ages = np.arange(len(ids)) - np.repeat(lengths.cumsum() - lengths, lengths)

    like = found[random.integers(len(found), size=count)]
    sizes = _sides(like)[:, :2] * np.exp(random.normal(-0.2, 0.35, (count, 1)) + random.normal(0, 0.15, (count, 2)))
    centres = (like.bboxes[:, :2] + like.bboxes[:, 2:]) / 2 + sizes * random.normal(
        0, [4, log_uniform(random, 0.3, 4)], (count, 2)
    )
    velocities = (
        sizes * (random.normal(0, 1, 2) + random.normal(0, 0.4, (count, 2))) * sometimes(random, 0.4, 0.1, 2) / fps
    )
    centres = centres[ids] + velocities[ids] * ages[:, None]
    bboxes = np.hstack([centres - sizes[ids] / 2, centres + sizes[ids] / 2])
    patches = Boxes.of(starts[ids] + ages, ids, bboxes, classes=like.classes[ids])
    level = log_uniform(random, 0.06, 0.16 if per_object > 0.15 else 0.3)
    logs = random.normal(0, random.uniform(0.1, 0.6), count)[patches.ids]
    logs += random.uniform(0.1, 0.5) * drift_along_tracks(random, patches, 1, fps * log_uniform(random, 0.01, 1))[:, 0]
    patches = replace(patches, scores=np.tanh(level * np.exp(logs)) * 0.9)
    is_on = random.random(len(patches)) >= sometimes(random, 0.6, 0.05, 0.5)
    return jittered(patches[is_on], random, log_uniform(random, 0.01, 0.08))


def _suppress(boxes: Boxes, threshold: float) -> Boxes:
    rows, columns = overlapping_pairs(boxes, boxes)
    rivals = (boxes.scores[rows] < boxes.scores[columns]) & (boxes.classes[rows] == boxes.classes[columns])
    rows, columns = rows[rivals], columns[rivals]
    kept = np.ones(len(boxes), bool)
    kept[rows[iou(boxes.bboxes[rows], boxes.bboxes[columns]) > threshold]] = False
    return boxes[kept]


def rescored(scores: np.ndarray, random: Random) -> np.ndarray:
    """Scores as other detectors give them: cut off, sharper, flatter, scaled, or all 1. 0 drops a box."""
    scores = np.where(scores < random.choice([0.05, 0.05, 0.1, 0.25, 0.5]), 0, scores)
    kind = random.random()
    if kind < 0.15:
        return (scores > random.uniform(0.2, 0.5)).astype(float)
    if kind < 0.3:
        return scores * random.uniform(0.2, 0.8)
    odds = (scores / (1.001 - scores)) ** log_uniform(random, 0.6, 2.2) * np.exp(random.uniform(-1.5, 2))
    return odds / (1 + odds) if kind < 0.8 else scores


def degraded(found: Boxes, fps: float, random: Random) -> Boxes:
    """Real detections, with more jitter and runs of misses."""
    found = jittered(found, random, log_uniform(random, 0.005, 0.06))
    trouble = drift_along_tracks(random, found, 1, fps * log_uniform(random, 0.01, 1))[:, 0]
    return found[trouble < random.uniform(0.8, 3)]


def behind_an_obstacle(found: Boxes, random: Random) -> Boxes:
    """Without the detections in one patch of the image."""
    centres, row = (found.bboxes[:, :2] + found.bboxes[:, 2:]) / 2, random.integers(len(found))
    reach = _sides(found)[row, :2] * [log_uniform(random, 0.3, 1.5), log_uniform(random, 0.5, 5)]
    return found[(np.abs(centres - centres[row]) > reach).any(1)]
