"""DistSynth on KITTI drives that it never saw: its distances frame by frame and along tracks, and the velocities."""

import argparse
import time
from collections import defaultdict

import numpy as np

from mmdiffusiontrack import create_distance_estimator, create_tracker
from mmdiffusiontrack.datasets.sightings import Drive, ranges_of, read_sightings
from mmdiffusiontrack.evaluation.distance_scores import MAX_SCORED_METRES, score_distances
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.runtime.configs import load_config

CONFIG = load_config(NETWORKS["distsynth"][0])
CLASSES = list(CONFIG.model.heights)
SHOWN = ("RMSE", "ALP@0.5m", "ALP@1m", "ALP@2m", "delta<1.25", "coverage@90")
SPAN = 2  # a true velocity is that between the labels so many frames before and after


def estimates(args: argparse.Namespace, drive: Drive, rows: np.ndarray, seconds: list[float]) -> dict[str, np.ndarray]:
    """For each way of estimating, (N, 5): the distance, its deviation and the velocity; NaN where not reported."""
    estimator = create_distance_estimator(args.model, drive.intrinsics, fps=kitti.FPS)
    options = {"intrinsics": drive.intrinsics, "class_names": CLASSES, "appearance": "none", "offline": True}
    tracker = create_tracker(fps=kitti.FPS, distances=args.model, **options)
    results = {way: np.full((len(rows), 5), np.nan) for way in ("each frame", "tracked", "offline")}
    starts, online = rows["frame"].searchsorted(range(len(drive.images) + 1)), []
    for path, start, end in zip(drive.images, starts, starts[1:], strict=False):
        image, part = read_image(path), rows[start:end]
        scores, names = None if rows["source"][0] == "true" else part["score"], [CLASSES[i] for i in part["label"]]
        began = time.perf_counter()
        found = estimator.update(image, part["bbox"], names, scores)
        seconds.append(time.perf_counter() - began)
        results["each frame"][start:end, :2] = np.column_stack([found.distances, found.deviations])
        online.append(tracker.update(np.column_stack([part["bbox"], part["score"]]), part["label"], frame=image))
    for way, video in (("tracked", online), ("offline", tracker.finish())):
        for start, tracks in zip(starts, video, strict=False):
            columns, seen = (
                np.column_stack([tracks.distances, tracks.deviations, tracks.velocities]),
                tracks.detection_indices >= 0,
            )
            results[way][start + tracks.detection_indices[seen]] = columns[seen]
    return results


def true_velocities(rows: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    centres = dict(zip(labelled[["drive", "track", "frame"]].tolist(), labelled["centre"], strict=True))
    keys, unknown = rows[["drive", "track", "frame"]].tolist(), np.full(3, np.nan)
    before, after = (
        np.array([centres.get((*key, frame + step), unknown) for *key, frame in keys]) for step in (-SPAN, SPAN)
    )
    return (after - before) * kitti.FPS / (2 * SPAN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="data")
    parser.add_argument("--drives", nargs="+", default=["0002", "0006", "0016"])
    parser.add_argument("--model", default="distsynth", help="or an exported folder")
    args = parser.parse_args()
    drives, table = read_sightings(args.data, [f"training/{name}" for name in args.drives], CLASSES, CONFIG.detectors)
    for source in dict.fromkeys(table["source"].tolist()):
        rows, parts, seconds = table[table["source"] == source], defaultdict(list), []
        for index in np.unique(rows["drive"]):
            for way, columns in estimates(args, drives[index], rows[rows["drive"] == index], seconds).items():
                parts[way].append(columns)
        truth, velocities = ranges_of(rows, MAX_SCORED_METRES), true_velocities(rows, table[table["source"] == "true"])
        is_scored = (truth > 0) & (rows["label"] < 2) & (rows["true_label"] < 2)  # cars and pedestrians
        print(f"{source}: {len(rows) / len(seconds):.1f} boxes and {1000 * np.mean(seconds):.1f} ms a frame")
        for way, columns in ((way, np.vstack(columns)) for way, columns in parts.items()):
            kept = is_scored & np.isfinite(columns[:, 0])
            scores = score_distances(*columns[kept, :2].T, truth[kept])
            print(f"  {way:11}{kept.sum():6} boxes", *(f" {name} {scores[name]:.2f}" for name in SHOWN))
            errors = np.linalg.norm(columns[:, 2:] - velocities, axis=1)
            for label in (0, 1):
                if (known := kept & np.isfinite(errors) & (rows["true_label"] == label)).any():
                    speed = np.linalg.norm(velocities[known], axis=1).mean()
                    print(
                        f"    {CLASSES[label]}: velocity off by {errors[known].mean():.2f} m/s, "
                        f"median {np.median(errors[known]):.2f}, at a mean speed of {speed:.2f}"
                    )


if __name__ == "__main__":
    main()
