"""Tracking on detections and scoring, beside Roboflow's `trackers` and mmdet's."""

import argparse
import time
from typing import Any

import numpy as np

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.io.mot import Boxes, read_detections, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences
from timing.measure import Cost, command, crowd, report, seconds, write_crowd

SETS = {"MOT17": "detections/MOT17-val_half", "DanceTrack": "detections/DanceTrack-val"}


class BotSort:
    """The fastest accurate peer. Its input is prepared off the clock."""

    def __init__(self, fps: float = 30, **settings: Any) -> None:
        from trackers import BoTSORTTracker

        self.update = BoTSORTTracker(frame_rate=fps, enable_cmc=False, **settings).update

    @staticmethod
    def prepare(rows: np.ndarray) -> Any:
        from supervision import Detections

        return Detections(rows[:, :4].copy(), confidence=rows[:, 4].copy(), class_id=np.zeros(len(rows), int))


def rows_by_frame(found: Boxes, count: int) -> list[np.ndarray]:
    """The detections (N, 5) of each of the first `count` frames."""
    rows = np.column_stack([found.bboxes, found.scores])
    return [rows[part] for part in found.slices(np.arange(count) + 1)]


def _inputs(args: argparse.Namespace, every: int = 1) -> dict[str, list[list[np.ndarray]]]:
    inputs = {f"{count:,} objects": [list(crowd(count, 30 + 3000 // count))] for count in (10, 100, 1000)}
    for name, folder in SETS.items():
        for path in sorted((args.data / folder).glob("*.txt"))[::every]:
            found = read_detections(path)
            inputs.setdefault(name, []).append(rows_by_frame(found, found.last_frame))
    return inputs


def _per_frame(videos: list[list[np.ndarray]], *makers: Any) -> list[float]:
    """Trackers take turns on each video, so that a change in the machine's speed hits all alike."""
    totals = np.zeros(len(makers))
    for frames in videos:
        for index, make in enumerate(makers):
            tracker = make()
            inputs = list(map(BotSort.prepare, frames)) if isinstance(tracker, BotSort) else frames
            start = time.perf_counter()
            for item in inputs:
                tracker.update(item)
            totals[index] += time.perf_counter() - start
    return (totals / sum(map(len, videos))).tolist()


def trackers(args: argparse.Namespace) -> None:
    """a frame through `update`"""
    for name, videos in _inputs(args).items():
        ours, peer = _per_frame(videos, create_tracker, BotSort)
        report(f"`trackflow`, a frame of {name}", ours, "BoT-SORT", peer)


def wrappers(args: argparse.Namespace) -> None:
    """mmdet's trackers with TrackFlow, beside their parents as mmdet ships them"""
    from mmdiffusiontrack.assembly import WRAPPED, tracker_config
    from mmdiffusiontrack.registry import MODELS

    # isort: split
    import torch
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    class Bare:
        def __init__(self, config: dict[str, Any]) -> None:
            self.tracker, self.frame_id = MODELS.build(config), -1

        def update(self, rows: np.ndarray) -> None:
            self.frame_id, values = self.frame_id + 1, torch.from_numpy(rows).float()
            found = InstanceData(
                bboxes=values[:, :4], scores=values[:, 4], labels=torch.zeros(len(rows), dtype=torch.long)
            )
            sample = DetDataSample(metainfo={"frame_id": self.frame_id}, pred_instances=found)
            self.tracker.track(model=None, img=None, data_sample=sample)

    torch.set_num_threads(1)
    inputs = _inputs(args, every=4)
    for name in WRAPPED:
        parent = tracker_config(name)
        parent["num_frames_retain"] = round(30 * parent.pop("max_lost_seconds"))
        parent["type"] = parent["type"].replace("mmdiffusiontrack.TrackFlow", "mmdet.")
        del parent["weights"]
        configs = tracker_config(f"{name}-trackflow"), parent
        for title in [title for title in ("MOT17", "DanceTrack", "100 objects") if title in inputs]:
            ours, theirs = _per_frame(
                [frames[:200] for frames in inputs[title]], *(lambda config=config: Bare(config) for config in configs)
            )
            report(f"`{name}-trackflow`, a frame of {title}", ours, "its parent", theirs)


def lengths(args: argparse.Namespace) -> None:
    """time and memory on long streams and files"""
    tracker, taken = create_tracker(), 0.0
    for number, rows in enumerate(crowd(10, 100_000), 1):
        start = time.perf_counter()
        tracker.update(rows)
        taken += time.perf_counter() - start
        if number in (1000, 10_000, 100_000):
            report(f"`trackflow`, a frame, after {number:,}", taken / number)
    for frames in (10_000, 100_000):
        path = write_crowd(args.scratch / "long.txt", 10, frames)
        report(
            f"`track`, {frames:,} frames",
            command("mmdiffusiontrack", "track", "--detections", path, "--out", args.scratch / "out"),
        )


def offline(args: argparse.Namespace) -> None:
    """`track --offline`, beside `track`"""
    inputs = {f"{n:,} frames": write_crowd(args.scratch / f"{n}.txt", 10, n) for n in (10_000, 100_000)}
    for title, path in (inputs | {"MOT17 val-half": args.data / SETS["MOT17"]}).items():
        line = ("track", "--detections", path, "--workers", 1, "--out", args.scratch / "out")
        report(
            f"`--offline`, {title}",
            command("mmdiffusiontrack", *line, "--offline"),
            "online",
            command("mmdiffusiontrack", *line).seconds,
        )


def commands(args: argparse.Namespace) -> None:
    """start-up, and detections to scores from the command line"""
    ours, theirs = args.scratch / "ours", args.scratch / "theirs"
    theirs.mkdir()

    def peer(path: Any, repeats: int = 1) -> float:
        options = ("--detections", path, "--mot-output", theirs / path.name, "--overwrite")
        return command("trackers", "track", *options, repeats=repeats).seconds

    report(
        "`--help`",
        command("mmdiffusiontrack", "--help", repeats=3),
        "`trackers`",
        command("trackers", "--help", repeats=3).seconds,
    )
    short = write_crowd(args.scratch / "short.txt", 10, 100)
    cost = command("mmdiffusiontrack", "track", "--detections", short, "--out", args.scratch / "out", repeats=5)
    report("`track`, 100 frames", cost, "`trackers track`", peer(short, 5))

    labels, detections = args.data / "DanceTrack/val", args.data / SETS["DanceTrack"]
    tracking = command("mmdiffusiontrack", "track", labels, "--detections", detections, "--out", ours)
    peer_tracking = sum(map(peer, detections.glob("*.txt")))
    scoring = command("mmdiffusiontrack", "eval", labels, ours)
    (flat := args.scratch / "labels").mkdir()
    for sequence in find_sequences(labels):
        (flat / f"{sequence.name}.txt").symlink_to(sequence.folder.absolute() / "gt/gt.txt")
    metrics = ("--metrics", "CLEAR", "HOTA", "Identity")
    peer_scoring = command("trackers", "eval", "--gt-dir", flat, "--tracker-dir", theirs, *metrics).seconds
    report("`track`, DanceTrack val", tracking, "`trackers track`", peer_tracking)
    report("`eval`, DanceTrack val", scoring, "`trackers eval`", peer_scoring)
    both = Cost(tracking.seconds + scoring.seconds, max(tracking.megabytes, scoring.megabytes))
    report("Both", both, "`trackers`", peer_tracking + peer_scoring)

    largest = max(flat.iterdir(), key=lambda path: path.stat().st_size)
    floor = seconds(lambda: np.loadtxt(largest, delimiter=","))
    report("Reading and checking labels", seconds(lambda: read_tracks(largest)), "`np.loadtxt`", floor)
