"""What the pipeline adds to other libraries' detectors."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mmdiffusiontrack import Tracker, create_tracker
from mmdiffusiontrack.registry import MODELS

# isort: split
import cv2
import numpy as np
import torch
from mmdet.apis import inference_detector, init_detector
from mmengine import Config, init_default_scope

from mmdiffusiontrack.apis.tracking import SequenceRun
from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.mot import read_detections
from mmdiffusiontrack.io.sequences import find_sequences
from mmdiffusiontrack.io.sources import find_sources
from mmdiffusiontrack.io.video import write_video
from mmdiffusiontrack.runtime.tracing import to_onnx
from mmdiffusiontrack.structures import Frame
from timing.boxes import BotSort, rows_by_frame
from timing.frames import write_clip
from timing.measure import crowd, in_turns, report, seconds

FRAMES = 24


def _yolox_output(model: Any, images: torch.Tensor) -> torch.Tensor:
    """As YOLOX's own export gives it."""
    levels = zip(*model(images, mode="tensor"), strict=True)
    return torch.cat(
        [torch.cat([box, real.sigmoid(), kind.sigmoid()], 1).flatten(2) for kind, box, real in levels], 2
    ).mT


class _WithBoxes:
    """Runs a `detector` whose random weights find nothing, then gives a real one's boxes, so that all parts work."""

    def __init__(self, detector: Any, boxes: list[np.ndarray]) -> None:
        self.detector, self.boxes, self.count = detector, boxes, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.detector, name)

    def __call__(self, *inputs: Any) -> Any:
        found, self.count = self.detector(*inputs), self.count + 1
        found.rows = self.boxes[self.count % len(self.boxes)].copy()
        found.labels = np.zeros(len(found.rows), int)
        return found


def _yolox_nano(scratch: Path) -> tuple[Path, Path, Path]:
    """The config, the checkpoint and the ONNX file of one with random weights, which find nothing."""
    init_default_scope("mmdet")
    config, weights, graph = (scratch / f"nano.{suffix}" for suffix in ("py", "pth", "onnx"))
    config.write_text("_base_ = 'mmdet::yolox/yolox_nano_8xb8-300e_coco.py'")
    model = MODELS.build(Config.fromfile(config).model).eval()
    for objectness in model.bbox_head.multi_level_conv_obj:
        objectness.bias.data.fill_(-5)
    torch.save({"state_dict": model.state_dict()}, weights)
    example = {"images": torch.zeros(1, 3, 640, 640)}
    graph.write_bytes(to_onnx(_yolox_output, model, example, ["output"], {}).SerializeToString())
    return config, weights, graph


def _per_frame(action: Callable[[np.ndarray], Any], images: list[np.ndarray]) -> float:
    start = time.perf_counter()
    for image in images:
        action(image)
    return (time.perf_counter() - start) / len(images)


def overhead(args: argparse.Namespace) -> None:
    """a 1080p frame through `update`, beside the detector alone"""
    sequence = find_sequences(args.data / "MOT17/val_half_frames")[-1]
    images = [read_image(path) for path in sequence.images[:FRAMES]]
    boxes = rows_by_frame(read_detections(args.data / f"detections/MOT17-val_half/{sequence.name}.txt"), FRAMES)

    def compare(title: str, tracker: Tracker, alone: Callable[[np.ndarray], Any], count: int = FRAMES) -> None:
        through_update = partial(_per_frame, lambda image: tracker.update(frame=image), images[:count])
        ours, theirs = in_turns(through_update, partial(_per_frame, alone, images[:count]))
        report(f"{title}, a frame", ours, "the detector alone", theirs)

    def with_boxes(**options: Any) -> Any:
        tracker: Any = create_tracker(device="cpu", **options)
        tracker.detector = _WithBoxes(tracker.detector, boxes)
        return tracker

    config, weights, graph = _yolox_nano(args.scratch)
    theirs = init_detector(str(config), str(weights), device="cpu")
    compare("mmdet's YOLOX-nano", with_boxes(detector=config, checkpoint=weights), partial(inference_detector, theirs))

    for looks in ("none", "embedder"):
        tracker = with_boxes(detector=graph, appearance=looks)
        compare(f"YOLOX-nano as ONNX at 640 pixels, appearance {looks}", tracker, tracker.detector.prepare)

    tracker = create_tracker(detector="facebook/detr-resnet-50", device="cpu", size=640)

    @torch.no_grad()
    def detr(image: np.ndarray, part: Any = tracker.detector) -> None:
        outputs = part.model(**part.processor(images=image[..., ::-1].copy(), return_tensors="pt"))
        part.processor.post_process_object_detection(outputs, 0.05, [image.shape[:2]])

    compare("transformers' DETR, at 640 pixels", tracker, detr, 6)


def rival(args: argparse.Namespace) -> None:
    """our models from a 1080p video of MOT17-02 to tracks, beside YOLOX-nano with BoT-SORT; and a frame's delay"""
    sequence = next(found for found in find_sequences(args.data / "unseen_frames") if "-02" in found.name)
    count, nano = len(sequence.images), read_detections(args.data / f"suite/people-nano/{sequence.name}/det/det.txt")
    with write_video(path := args.scratch / "square.mp4", sequence.fps or 30) as video:
        for image in sequence.images:
            video.write(read_image(image))
    boxes = rows_by_frame(nano, count)
    detector: Any = create_tracker(detector=_yolox_nano(args.scratch)[2], device="cpu").detector

    def peer() -> float:
        start, tracker, capture = time.perf_counter(), BotSort(), cv2.VideoCapture(str(path))
        for rows in boxes:
            image = capture.read()[1]
            detector(Frame(Clock(), image, prepared=detector.prepare(image)), None)
            tracker.update(BotSort.prepare(rows))
        return (time.perf_counter() - start) / count

    def ours(tracker: Tracker) -> float:
        start = time.perf_counter()
        _to_tracks(tracker, path)
        return (time.perf_counter() - start) / count

    images = [read_image(image) for image in sequence.images[:60]]
    for name in ("diffusiontrack", "diffusiontrack-fast"):
        tracker = create_tracker(name, device="cpu")
        taken, theirs = in_turns(partial(ours, tracker), peer, rounds=3)
        report(f"`{name}`, a frame", taken, "YOLOX-nano and BoT-SORT", theirs)
        tracker.reset()
        delays = [_per_frame(lambda image, own=tracker: own.update(frame=image), [image]) for image in images]  # type: ignore[misc]
        report(f"`{name}` through `update`, the mean delay", float(np.mean(delays)))
        report(f"`{name}` through `update`, the longest after the first", max(delays[1:]))


def skipping(args: argparse.Namespace) -> None:
    """from a 1080p file to tracks, with a detector on every fifth frame and on all"""
    path = write_clip(args, "1080p", 100)
    for name in ("detr-trackflow", "diffusiontrack"):
        skipping, plain = (create_tracker(name, detect_every=every) for every in (5, 1))
        timers = [partial(seconds, partial(_to_tracks, tracker, path), 1) for tracker in (skipping, plain)]
        report(f"`{name}` with `--detect-every 5`, a frame", timers[0]() / 100, "every frame", timers[1]() / 100)


def _to_tracks(tracker: Tracker, path: Path) -> None:
    for _ in SequenceRun(tracker, find_sources(str(path), None)[0]):
        pass


def appearance(args: argparse.Namespace) -> None:
    """20 objects in a 1080p frame through `update`, with and without the frame"""
    image = read_image(find_sequences(args.data / "MOT17/val_half_frames")[-1].images[0])
    frames = [rows * [2, 2, 2, 2, 1] for rows in crowd(20, 300)]

    def time_frame(fps: float, frame: np.ndarray | None) -> float:
        tracker = create_tracker(fps=fps)
        return _per_frame(lambda rows: tracker.update(rows, frame=frame), frames)

    for fps in (30, 5):  # at 5, every box is looked at in every frame
        ours, without = in_turns(partial(time_frame, fps, image), partial(time_frame, fps, None))
        report(f"With appearance, a frame at {fps} frames/s", ours, "without", without)
