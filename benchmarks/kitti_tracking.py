"""What distances add to tracking on KITTI, by TrackEval's KITTI rules, with RRC's detections.

Every detection gets a distance, so that having one reveals nothing.
"""

import argparse
from pathlib import Path

import numpy as np
from cue_gains import TRACKERS, track_with, true_ranges

from mmdiffusiontrack import create_distance_estimator, create_tracker
from mmdiffusiontrack.datasets.association.labelled import KittiTrackLabels
from mmdiffusiontrack.evaluation.rules import KITTI_DISTRACTORS, kitti_rules
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.io.sequences import list_images

SEQUENCES = ("0002", "0006", "0007", "0008", "0010", "0013", "0016", "0018")
WITH_FRAMES = ("0002", "0006", "0016")


def estimated(model: str, root: Path, name: str, detections: Boxes) -> np.ndarray:
    """Distances and deviations (2, N)."""
    estimator = create_distance_estimator(model, kitti.read_intrinsics(root / f"calib/{name}.txt"), fps=kitti.FPS)
    images, columns = list_images(root / "image_02" / name), []
    for path, rows in zip(images, detections.slices(np.arange(len(images)) + 1), strict=True):
        boxes = detections[rows]
        classes = np.where(boxes.classes == kitti.CLASSES["car"], "car", "pedestrian").tolist()
        found = estimator.update(read_image(path), boxes.bboxes, classes, boxes.scores)
        columns.append([found.distances, found.deviations])
    return np.hstack(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--weights", default="trackflow")
    parser.add_argument("--model", default="distsynth", help="of the distances")
    args = parser.parse_args()
    root = args.data / "KITTI/training"
    labels = {name: kitti.read_kitti(root / f"label_02/{name}.txt") for name in SEQUENCES}
    source = KittiTrackLabels("KITTI/training/label_02", SEQUENCES, str(args.data), "detections/KITTI-rrc")
    found = {sequence.name: sequence.detections for sequence in source.sequences}
    inputs = {
        "no distance": dict.fromkeys(found),
        "true": {name: true_ranges(boxes) for name, boxes in found.items()},
        "DistSynth": {name: estimated(args.model, root, name, found[name]) for name in WITH_FRAMES},
    }

    for kind in TRACKERS:
        flow, parent = create_tracker(kind, checkpoint=args.weights), kind.removesuffix("-trackflow")
        runs = [("IoU", create_tracker(parent), inputs["no distance"])] if parent != kind else []
        for title, tracker, ranges in [*runs, *((title, flow, ranges) for title, ranges in inputs.items())]:
            results = {name: track_with(tracker, found[name], kitti.FPS, part) for name, part in ranges.items()}
            scored = {
                name: {c: kitti_rules(labels[name], r, c) for c in KITTI_DISTRACTORS} for name, r in results.items()
            }
            cells = []
            for subset in (names for names in (SEQUENCES, WITH_FRAMES) if set(names) <= scored.keys()):
                car, pedestrian = (s["HOTA"] for s in score({n: scored[n] for n in subset}, ("HOTA",)).classes.values())
                cells.append(
                    f"{len(subset)} videos: car {car:.2f} ped {pedestrian:.2f} mean {(car + pedestrian) / 2:.2f}"
                )
            print(f"{parent:10}{title:12}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
