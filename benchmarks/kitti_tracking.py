"""What distances add to tracking on KITTI, by TrackEval's KITTI rules, with RRC's detections.

Every detection gets a distance, so that having one reveals nothing: a false one gets that of its class at its height.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack import create_distance_estimator, create_tracker
from mmdiffusiontrack.apis.tracking import track_detections
from mmdiffusiontrack.datasets.association.labelled import KittiTrackLabels
from mmdiffusiontrack.datasets.association.simulated_cues import guess_missing_distances
from mmdiffusiontrack.evaluation.rules import KITTI_DISTRACTORS, kitti_rules
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.io.sequences import list_images

SEQUENCES = ("0002", "0006", "0007", "0008", "0010", "0013", "0016", "0018")
WITH_FRAMES = ("0002", "0006", "0016")


def estimated(root: Path, name: str, detections: Boxes) -> np.ndarray:
    estimator = create_distance_estimator(intrinsics=kitti.read_intrinsics(root / f"calib/{name}.txt"), fps=kitti.FPS)
    images = list_images(root / "image_02" / name)
    classes = np.where(detections.classes == kitti.CLASSES["car"], "car", "pedestrian")
    frames = zip(images, detections.slices(np.arange(len(images)) + 1), strict=True)
    return np.concatenate(
        [estimator.update(read_image(path), detections.bboxes[r], classes[r].tolist()).distances for path, r in frames]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--weights", default="trackflow")
    args = parser.parse_args()
    root = args.data / "KITTI/training"
    labels = {name: kitti.read_kitti(root / f"label_02/{name}.txt") for name in SEQUENCES}
    source = KittiTrackLabels("KITTI/training/label_02", SEQUENCES, str(args.data), "detections/KITTI-rrc")
    found = {sequence.name: sequence.detections for sequence in source.sequences}
    inputs = {
        "no distance": {name: replace(boxes, distances=np.full(len(boxes), np.nan)) for name, boxes in found.items()},
        "true": {name: replace(boxes, distances=guess_missing_distances(boxes)) for name, boxes in found.items()},
        "DistSynth": {name: replace(found[name], distances=estimated(root, name, found[name])) for name in WITH_FRAMES},
    }

    for parent in ("sort", "bytetrack", "ocsort", None):
        flow = create_tracker(f"{parent}-trackflow" if parent else "trackflow", checkpoint=args.weights)
        runs = [("IoU", create_tracker(parent), inputs["no distance"])] if parent else []
        for title, tracker, detections in [*runs, *((title, flow, boxes) for title, boxes in inputs.items())]:
            results = {name: track_detections(tracker, boxes, kitti.FPS) for name, boxes in detections.items()}
            scored = {
                name: {c: kitti_rules(labels[name], r, c) for c in KITTI_DISTRACTORS} for name, r in results.items()
            }
            cells = []
            for subset in (names for names in (SEQUENCES, WITH_FRAMES) if set(names) <= scored.keys()):
                car, pedestrian = (s["HOTA"] for s in score({n: scored[n] for n in subset}, ("HOTA",)).classes.values())
                cells.append(
                    f"{len(subset)} videos: car {car:.2f} ped {pedestrian:.2f} mean {(car + pedestrian) / 2:.2f}"
                )
            print(f"{parent or 'trackflow':10}{title:12}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
