"""Video, and the models that read it."""

import argparse
import time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.apis.tracking import SequenceRun
from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.cues.camera import CameraCue
from mmdiffusiontrack.io.foreign import as_detections
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.sequences import find_sequences
from mmdiffusiontrack.io.sources import find_sources
from mmdiffusiontrack.io.video import VideoReader, write_video
from mmdiffusiontrack.structures import Frame
from mmdiffusiontrack.visualization.drawing import TrackPainter
from timing.boxes import BotSort
from timing.measure import crowd, in_turns, report, seconds

SIZES = {"360p": (640, 360), "1080p": (1920, 1080), "4K": (3840, 2160)}


def _images(args: argparse.Namespace) -> list[Path]:
    return find_sequences(args.data / "MOT17/val_half_frames")[-1].images


def write_clip(args: argparse.Namespace, size: str, length: int) -> Path:
    with write_video(path := args.scratch / f"{size}.mp4", 30) as video:
        for image in _images(args)[:length]:
            video.write(cv2.resize(read_image(image), SIZES[size]))
    return path


def media(args: argparse.Namespace) -> None:
    """decoding, camera motion, drawing and encoding"""
    for size in SIZES:
        _time_media(size, write_clip(args, size, 20), args.scratch / "drawn.mp4")


def _time_media(size: str, path: Path, out: Path) -> None:
    from trackers.utils.cmc import CMC

    images = [image for image, _ in VideoReader(path)]
    tracker, count = create_tracker(), len(images)
    tracks = [tracker.update(rows) for rows in crowd(20, count)]

    def capture() -> None:
        reader = cv2.VideoCapture(str(path))
        while reader.read()[0]:
            pass

    def draw() -> None:
        painter = TrackPainter()
        with write_video(out, 30) as video:
            for image, found in zip(images, tracks, strict=True):
                video.write(painter.draw(image, found))

    def encode() -> None:
        with av.open(str(out), "w") as container:
            stream = container.add_stream("libx264", 30, {"preset": "veryfast", "crf": "22"})
            stream.codec_context.width, stream.codec_context.height = SIZES[size]
            for image in [*images, None]:
                container.mux(stream.encode(None if image is None else av.VideoFrame.from_ndarray(image, "bgr24")))

    ours, theirs = CameraCue(), CMC()

    def follow() -> None:
        for image in images:
            ours.measure(Frame(Clock(), image), as_detections(None, None, {}))

    pairs = {
        "Decoding": (lambda: sum(1 for _ in VideoReader(path)), "OpenCV", capture),
        "Camera motion": (
            follow,
            "`trackers`",
            lambda: [theirs.estimate(image) for image in images],
        ),
        "Drawing and encoding": (draw, "PyAV's encoding alone", encode),
    }
    for what, (action, peer, peers_action) in pairs.items():
        report(f"{what}, a frame of {size}", seconds(action, 1) / count, peer, seconds(peers_action, 1) / count)


def _file_to_tracks(tracker: Any, source: Path, length: int) -> float:
    """Seconds a frame, between the first and last few, as the tracker reads ahead."""
    times = [time.perf_counter() for _ in islice(SequenceRun(tracker, find_sources(str(source), None)[0]), length)]
    return float(np.diff(times[5:-5]).mean())


def _detr_with_botsort() -> Any:
    """The peer of our models: DETR at 540p, all in bfloat16 where the CPU has it, and BoT-SORT."""
    import torch

    from mmdiffusiontrack.runtime.fast_copies import has_native_bfloat16

    detector: Any = create_tracker("detr-trackflow", device="cpu", score_exponent=1, detection_score=0.9).detector
    tracker = BotSort()

    def track(path: Path) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=has_native_bfloat16(torch.device("cpu"))):
            found = detector(Frame(Clock(), cv2.imread(str(path))), None)
        tracker.update(BotSort.prepare(found.rows[found.labels == 0]))

    return track


def models(args: argparse.Namespace) -> None:
    """from image files to tracks, beside DETR with BoT-SORT"""
    images, peer = _images(args), _detr_with_botsort()
    for name, length in (("diffusiontrack-fast", 200), ("diffusiontrack", 100), ("detr-trackflow", 14)):
        ours, theirs = in_turns(
            partial(_file_to_tracks, create_tracker(name), images[0].parents[1], length),
            lambda: seconds(lambda: peer(images[0]), repeats=7),
        )
        report(f"`{name}`, a frame", ours, "DETR and BoT-SORT", theirs)
