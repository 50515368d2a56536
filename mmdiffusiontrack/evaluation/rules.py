"""Which boxes count, by each benchmark's rules. The tests hold these to TrackEval's own readers."""

from dataclasses import dataclass

import numpy as np

from mmdiffusiontrack.evaluation.overlaps import best_pairs, find_overlaps
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.mot import NO_CLASS, VISDRONE_REGIONS, Boxes
from mmdiffusiontrack.trackers.boxes import areas, intersections

EPS = np.finfo(float).eps
MIN_IOU = 0.5
PEDESTRIAN = 1
DISTRACTORS = {"MOT17": (2, 7, 8, 12), "MOT20": (2, 6, 7, 8, 12)}
KITTI_DISTRACTORS = {"car": "van", "pedestrian": "person"}
KITTI_MIN_HEIGHT = 25
VISDRONE_CHALLENGE = (1, 4, 5, 6, 9)  # the classes that it ranks by


@dataclass(frozen=True)
class Scored:
    """The labels and results of one class in one sequence that count."""

    truth: Boxes
    results: Boxes


def same_frame_pairs(a: Boxes, b: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Row indices of every pair from `a` and `b` that shares a frame, in row-major order."""
    starts = np.searchsorted(b.frames, a.frames)
    counts = np.searchsorted(b.frames, a.frames, "right") - starts
    rows = np.repeat(np.arange(len(a)), counts)
    return rows, np.arange(len(rows)) + np.repeat(starts - (counts.cumsum() - counts), counts)


def match_boxes(truth: Boxes, found: Boxes, min_iou: float = MIN_IOU) -> np.ndarray:
    """For each of `found`, its row in `truth` or -1: one to one in each frame, for the largest total IoU."""
    owners = np.full(len(found), -1)
    for pairs in find_overlaps(truth, found, min_iou - EPS).by_frames(truth.frames):
        matches = pairs.where(best_pairs(*pairs, truth.frames[pairs.rows]))
        owners[matches.columns] = matches.rows
    return owners


def guess_benchmark(name: str, truth: Boxes) -> str:
    """MOT17 or MOT20 where only pedestrians count and other classes are marked as not scored; else "plain"."""
    counted = truth.scores != 0
    if (
        not truth.names
        and (truth.classes[counted] == PEDESTRIAN).all()
        and (truth.classes[~counted] > PEDESTRIAN).any()
    ):
        return "MOT20" if name.startswith("MOT20") else "MOT17"
    return "plain"


def mot_rules(truth: Boxes, results: Boxes, class_id: int, benchmark: str) -> Scored:
    """Boxes without a class belong to every class. Results that cover a benchmark's distractors are not counted."""
    results = results[np.isin(results.classes, (class_id, NO_CLASS))]
    if benchmark in DISTRACTORS:
        is_distractor = np.append(np.isin(truth.classes, DISTRACTORS[benchmark]), False)
        results = results[~is_distractor[match_boxes(truth, results)]]
    return Scored(truth[np.isin(truth.classes, (class_id, NO_CLASS)) & (truth.scores != 0)], results)


def kitti_rules(labels: kitti.KittiLabels, results: Boxes, class_name: str) -> Scored:
    """Hard and similar objects are not counted, nor are unmatched results that are small or in an unlabelled region."""
    class_id, boxes = kitti.CLASSES[class_name], labels.boxes
    counted = (boxes.classes == class_id) & (labels.occlusion <= 2) & (labels.truncation.astype(int) <= 0)
    related = np.isin(boxes.classes, (class_id, kitti.CLASSES[KITTI_DISTRACTORS[class_name]])) & (boxes.ids >= 0)
    results = results[results.classes == class_id]
    owners = match_boxes(boxes[related], results)

    excused = results.bboxes[:, 3] - results.bboxes[:, 1] <= KITTI_MIN_HEIGHT + EPS
    regions = boxes[boxes.classes == kitti.CLASSES["dontcare"]]
    rows, columns, _ = find_overlaps(results, regions)
    covered = intersections(results.bboxes[rows], regions.bboxes[columns]) > (0.5 + EPS) * areas(results.bboxes[rows])
    excused[rows[covered]] = True
    return Scored(
        boxes[counted & related], results[np.where(owners < 0, ~excused, np.append(counted[related], False)[owners])]
    )


def visdrone_rules(truth: Boxes, results: Boxes) -> tuple[Boxes, Boxes]:
    """Both without the boxes of which half or more lies in ignored regions, or in objects of the class "others"."""
    is_region = np.isin(truth.classes, VISDRONE_REGIONS)
    regions, truth = truth[is_region], truth[~is_region]
    return truth[~_is_half_covered(truth, regions)], results[~_is_half_covered(results, regions)]


def _is_half_covered(boxes: Boxes, regions: Boxes) -> np.ndarray:
    rows, columns, _ = find_overlaps(boxes, regions)
    own, theirs = boxes.bboxes[rows], regions.bboxes[columns]
    shares, is_covered = intersections(own, theirs) / areas(own), np.zeros(len(boxes), bool)
    is_covered[rows[shares >= 0.5]] = True
    for row in np.flatnonzero((np.bincount(rows, shares, len(boxes)) >= 0.5) & ~is_covered):  # regions may overlap
        box = boxes.bboxes[row]
        parts = theirs[slice(*rows.searchsorted((row, row + 1)))].clip(np.tile(box[:2], 2), np.tile(box[2:], 2))
        is_covered[row] = _joint_area(parts) >= areas(box) / 2
    return is_covered


def _joint_area(boxes: np.ndarray) -> float:
    """Of `boxes` (N, 4), on the grid that their edges draw."""
    xs, ys = np.unique(boxes[:, ::2]), np.unique(boxes[:, 1::2])
    across = (boxes[:, :1] <= xs[:-1]) & (xs[1:] <= boxes[:, 2:3])
    down = (boxes[:, 1:2] <= ys[:-1]) & (ys[1:] <= boxes[:, 3:])
    return float(np.diff(xs) @ (across.T @ down) @ np.diff(ys))


def keyframes(truth: Boxes) -> np.ndarray | None:
    """The frames to score, if the labels skip frames throughout; else None."""
    frames = np.unique(truth.frames)
    steps = np.diff(frames)
    if len(frames) < 3 or (steps == 1).mean() > 0.1 + 1 / len(frames):
        return None
    step = int(np.gcd.reduce(steps))
    return np.arange(frames[0], frames[-1] + 1, step) if step > 1 else frames
