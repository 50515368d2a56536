"""Frames a second through `update`, on one thread, beside the fastest accurate peer. Run nothing else meanwhile."""

import argparse
import os
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import common
import numpy as np

PEER = "trackers-botsort"


def crowd(count: int, frames: int = 100) -> list[np.ndarray]:
    """Walkers at MOT20's density, on a ground that grows with their number. It serves timing only."""
    random = np.random.default_rng(0)
    starts, speeds = random.uniform(0, 100 * count**0.5, (count, 2)), random.normal(0, 1.5, (count, 2))
    corners = (starts + speeds * frame + random.normal(0, 1, (count, 2)) for frame in range(frames))
    return [
        np.column_stack([c, c + np.array([45, 110]), random.uniform(0.5, 1, count)])[random.random(count) > 0.05]
        for c in corners
    ]


def seconds(model: str, fps: float, frames: list[np.ndarray]) -> float:
    is_peer = model in common.PEERS
    tracker = common.make_peer(model, fps) if is_peer else common.create_tracker(model, fps=fps)
    inputs = [common.peer_input(rows) for rows in frames] if is_peer else frames
    start = time.process_time()
    for item in inputs:
        tracker.update(item)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["trackflow"])
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument(
        "--sets", nargs="+", default=[*common.DATA_SETS, "10", "100", "1000"], help="data sets, or sizes of crowds"
    )
    args = parser.parse_args()
    for name in args.sets:
        videos = [(30.0, crowd(int(name)))] if name.isdigit() else []
        for video in [] if videos else common.load(args.data, name):
            found = video.detections
            rows = np.column_stack([found.bboxes, found.scores])
            videos.append((video.fps, [rows[part] for part in found.slices(np.arange(found.last_frame) + 1)]))
        # Trackers take turns on each video, so that a change in the machine's speed hits all alike.
        models = [PEER, *args.models]
        totals = np.sum([[seconds(model, *video) for model in models] for video in videos], axis=0)
        count = sum(len(frames) for _, frames in videos)
        print(
            f"{name:11}",
            *(f"{m} {count / t:.0f}/s ({totals[0] / t:.2f}x) " for m, t in zip(models, totals, strict=True)),
            flush=True,
        )


if __name__ == "__main__":
    main()
