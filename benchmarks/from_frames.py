"""HOTA of the models that find the objects themselves, at the videos' own frame rates or at a lower one."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.apis.tracking import collect, track_frames
from mmdiffusiontrack.classes import kind_of
from mmdiffusiontrack.evaluation.rules import kitti_rules
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.mot import Boxes, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences, list_images

SETS = {"seen": "MOT17/val_half_frames", "unseen": "unseen_frames", "cars": "KITTI/training", "settings": "MOT17/train"}
DRIVES = ("0002", "0006", "0016")


class Clip(NamedTuple):
    name: str
    fps: float
    images: list[Path]
    numbers: np.ndarray  # of those frames in the labels, from 1
    labels: Boxes | kitti.KittiLabels


def clips_of(data: Path, name: str) -> Iterator[Clip]:
    root = data / SETS[name]
    for drive in DRIVES if name == "cars" else ():
        images, labels = list_images(root / "image_02" / drive), kitti.read_kitti(root / f"label_02/{drive}.txt")
        yield Clip(drive, kitti.FPS, images, np.arange(len(images)) + 1, labels)
    for sequence in () if name == "cars" else find_sequences(root):
        if name != "settings" or "-02" in sequence.name:  # whose first half no model has learned from
            images = sequence.images[: sequence.length // 2 + 1 if name == "settings" else None]
            yield Clip(sequence.name, sequence.fps, images, np.arange(len(images)) + 1, read_tracks(sequence.labels))


def thinned(clip: Clip, fps: float) -> list[Clip]:
    """Each way to take every n-th frame, so that all frames count."""
    stride = max(round(clip.fps / fps), 1)
    return [
        Clip(f"{clip.name}+{at}", clip.fps / stride, clip.images[at::stride], clip.numbers[at::stride], clip.labels)
        for at in range(stride)
    ]


def tracked(tracker, clip: Clip, load=read_image) -> Boxes:
    frames = ((load(path), index / clip.fps) for index, path in enumerate(clip.images))
    if tracker.detector.runs_ahead:
        frames = tracker.detector.looking_ahead(frames, tracker.detect_every)
    ticks = (
        (n, time, image, *(prepared or [None]))
        for n, (image, time, *prepared) in zip(clip.numbers, frames, strict=True)
    )
    return collect([frame._replace(image=None) for frame in track_frames(tracker, clip.fps, ticks, None)])


def hota(results: list[tuple[Clip, Boxes]]) -> float:
    """Of results that hold only the class to score."""
    if isinstance(results[0][0].labels, Boxes):
        return common.hota({c.name: (c.labels[np.isin(c.labels.frames, c.numbers)], found) for c, found in results})
    scored = {}
    for clip, found in results:
        kept = np.isin(clip.labels.boxes.frames, clip.numbers)
        labels = kitti.KittiLabels(clip.labels.boxes[kept], clip.labels.truncation[kept], clip.labels.occlusion[kept])
        cars = replace(found, classes=np.full(len(found), kitti.CLASSES["car"]))
        scored[clip.name] = {"car": kitti_rules(labels, cars, "car")}
    return score(scored, ("HOTA",)).combined["HOTA"]


class Remembering:
    """An encoder that sees each canvas once, as it is most of the work and the same under all settings."""

    def __init__(self, encoder, memory: dict) -> None:
        self.encoder, self.memory = encoder, memory

    def __call__(self, canvas: np.ndarray, one_thread: bool = False):
        if (key := hash(canvas.tobytes())) not in self.memory:
            self.memory[key] = self.encoder(canvas, one_thread=one_thread)
        return self.memory[key]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", type=json.loads, nargs="*", default=[{}],
        help="options of create_tracker as JSON, for one set of weights. With fps, the videos are thinned to that rate",
    )  # fmt: skip
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--sets", nargs="+", default=["seen", "unseen", "cars"], choices=list(SETS))
    args, memory = parser.parse_args(), {}
    trackers = [create_tracker(**{"model": "diffusiontrack"} | options) for options in args.runs]
    for detector in (tracker.detector for tracker in trackers if hasattr(tracker.detector, "encoder")):
        detector.encoder = Remembering(detector.encoder, memory)
    for name in args.sets:
        results = [[] for _ in trackers]
        for whole in clips_of(args.data, name):
            memory.clear()
            for options, tracker, own in zip(args.runs, trackers, results, strict=True):
                number = [*map(kind_of, tracker.class_names)].index(kind_of("car" if name == "cars" else "person")) + 1
                clips = thinned(whole, options.get("fps", whole.fps))
                found = [(clip, tracked(tracker, clip)) for clip in clips]
                own += (found := [(clip, boxes[boxes.classes == number]) for clip, boxes in found])
                print(f"  {whole.name} {options}: {hota(found):.1f}", flush=True)
        for options, own in zip(args.runs, results, strict=True):
            print(f"{name} {options}: {hota(own):.1f}", flush=True)


if __name__ == "__main__":
    main()
