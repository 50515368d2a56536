"""What looks add to HOTA: from the frames, and from a re-identification model's own embeddings."""

import argparse
from pathlib import Path

import common
import numpy as np

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.apis.tracking import SequenceRun, TrackedFrame, collect
from mmdiffusiontrack.io.mot import read_tracks
from mmdiffusiontrack.io.sequences import open_sequence
from mmdiffusiontrack.io.sources import find_sources

YOLOX = "detections/MOT17-val_half"
WITH_FRAMES = {
    "unseen_frames/MOT17-02-FRCNN": YOLOX,
    "MOT17/val_half_frames/MOT17-09-FRCNN": YOLOX,
    "MOT17/val_half_frames/MOT17-11-FRCNN": YOLOX,
    "unseen_frames/TUD-Stadtmitte": "detections/MOT15-train",
}


def from_frames(data: Path, appearance: str) -> None:
    tracker, results = create_tracker(appearance=appearance), {}
    for folder, detections in WITH_FRAMES.items():
        (source,) = find_sources(str(data / folder), data / detections)
        frames = [frame._replace(image=None) for frame in SequenceRun(tracker, source)]
        results[source.name] = read_tracks(data / folder / "gt/gt.txt"), collect(frames)
    cells = (f"{name} {common.hota({name: pair}):.2f}" for name, pair in results.items())
    print(f"{appearance:10}MOT17 {common.hota(dict(list(results.items())[:3])):.2f}", *cells, sep="  ", flush=True)


def from_embeddings(data: Path, kind: str) -> None:
    """On the second halves of MOT17-05 and 09, with Faster R-CNN's boxes."""
    results = {}
    for name in ("MOT17-05-FRCNN", "MOT17-09-FRCNN"):
        sequence, stored = open_sequence(data / "MOT17/val_half" / name), np.load(data / f"embeddings/{name}.npz")
        table, tracker, frames = stored["detections"], create_tracker(fps=sequence.fps), []
        rows = np.column_stack([table[:, 2:4], table[:, 2:4] + table[:, 4:6], table[:, 6]])
        numbers = table[:, 0] - open_sequence(data / "MOT17/train" / name).length + sequence.length
        random = np.random.default_rng(0).normal(size=stored["embeddings"].shape)
        embeddings = {"DeepSORT's": stored["embeddings"], "random": random}.get(kind)
        for number in range(1, sequence.length + 1):
            now = numbers == number
            tracks = tracker.update(rows[now], embeddings=None if embeddings is None else embeddings[now])
            frames.append(TrackedFrame(number, tracks.time, None, tracks, tracks.labels + 1))
        results[name] = read_tracks(sequence.labels), collect(frames)
    print(f"{kind:12}embeddings: {common.hota(results):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["none", "embedder", "colours"], help="values of --appearance")
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args()
    for kind in ("no", "DeepSORT's", "random"):
        from_embeddings(args.data, kind)
    for model in args.models:
        from_frames(args.data, model)


if __name__ == "__main__":
    main()
