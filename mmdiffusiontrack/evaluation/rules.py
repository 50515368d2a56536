"""Which boxes count, by each benchmark's rules. The tests hold these to TrackEval's own readers."""

from dataclasses import dataclass

import numpy as np

from mmdiffusiontrack.evaluation.overlaps import best_pairs, find_overlaps
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes
from mmdiffusiontrack.trackers.boxes import areas, intersections

EPS = np.finfo(float).eps
MIN_IOU = 0.5
PEDESTRIAN = 1
DISTRACTORS = {"MOT17": (2, 7, 8, 12), "MOT20": (2, 6, 7, 8, 12)}
KITTI_DISTRACTORS = {"car": "van", "pedestrian": "person"}
KITTI_MIN_HEIGHT = 25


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
    if (truth.classes[counted] == PEDESTRIAN).all() and (truth.classes[~counted] > PEDESTRIAN).any():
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
    rows, columns = same_frame_pairs(results, regions)
    covered = intersections(results.bboxes[rows], regions.bboxes[columns]) > (0.5 + EPS) * areas(results.bboxes[rows])
    excused[rows[covered]] = True
    return Scored(
        boxes[counted & related], results[np.where(owners < 0, ~excused, np.append(counted[related], False)[owners])]
    )
