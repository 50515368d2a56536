"""`mmdiffusiontrack track`."""

import argparse
import re
import shutil
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from mmdiffusiontrack.apis import outputs
from mmdiffusiontrack.apis.sequences import SequenceRun, TrackedFrame
from mmdiffusiontrack.apis.trackers import FRAME_MODELS, create_tracker, tracker_config
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import SkippedBoxWarning
from mmdiffusiontrack.io.files import check_writable, whole_file
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.sources import Source, find_sources

DEFAULT_FOR_VIDEO = "detr-trackflow"
MOT17_DETECTORS = ("DPM", "FRCNN", "SDP")


def run(args: argparse.Namespace) -> None:
    if args.source is None and args.detections is None:
        raise InputError("Give a SOURCE, --detections, or both.")
    links_detections = args.model and args.model not in FRAME_MODELS and not args.model.endswith(".py")
    if links_detections and args.detections is None:
        tracker_config(args.model)  # a misspelt name is the likelier fault
        if not any(any(Path(args.source).glob(pattern)) for pattern in ("det/det.txt", "*/det/det.txt")):
            raise InputError(f"The model {args.model} needs --detections, as {args.source} has no det/det.txt.")
        args.detections = Path(args.source)
    elif args.model and args.detections and not links_detections:
        raise InputError(f"The model {args.model} finds the objects itself, and takes no --detections.")
    sources = find_sources(args.source, args.detections)
    motion_files = {source.name: _motion_file(args.camera_motion, source) for source in sources}
    _protect_inputs(args, sources, motion_files.values())
    check_writable(args.out)

    named = {"classes": args.classes, "tracker": args.tracker, "distances": args.distances or None}
    named |= {"field_of_view": args.fov, "intrinsics": args.intrinsics}
    options = {name: value for name, value in named.items() if value is not None}
    if options and args.detections:
        raise InputError(
            "--classes, --tracker and the distance options are for models that detect, not for --detections."
        )
    options |= dict(args.set)
    if args.camera_motion in ("frames", "boxes"):
        options["camera_motion"] = args.camera_motion
    model = args.model or ("trackflow" if args.detections else DEFAULT_FOR_VIDEO)
    tracker = create_tracker(model, checkpoint=args.checkpoint, **options)

    for source in sources:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", SkippedBoxWarning)
            _track(SequenceRun(tracker, source, args.fps, motion_files[source.name], args.video, args.json), args)
        if caught:
            print(
                f"Warning: {source.name} has boxes with NaN, infinity or no area. They were skipped.", file=sys.stderr
            )
    if args.submission:
        _copy_to_all_detectors([source.name for source in sources], args.out)


def _track(run: SequenceRun, args: argparse.Namespace) -> None:
    name, started = run.source.name, time.perf_counter()
    frames, identities = 0, set()
    with ExitStack() as files:
        writers = [files.enter_context(outputs.mot_writer(args.out / f"{name}.txt", args.fill_gaps * run.rate))]
        if args.json:
            writers.append(
                files.enter_context(outputs.json_writer(args.out / f"{name}.jsonl", run.tracker.class_names))
            )
        if args.video:
            writers.append(
                files.enter_context(
                    outputs.video_writer(args.out / f"{name}.mp4", run.rate, Camera(args.intrinsics, args.fov))
                )
            )
        try:
            for frame in _with_progress(run) if sys.stderr.isatty() else run:
                for write in writers:
                    write(frame)
                frames = frame.number
                identities.update(frame.tracks.ids.tolist())
        except KeyboardInterrupt:
            if not run.source.is_live:  # a camera has no other end
                raise
    speed = frames / (time.perf_counter() - started)
    assumed = "" if run.is_rate_known else f" Its frame rate is unknown, so {run.rate:g} was assumed; see --fps."
    print(f"{args.out / name}.txt: {len(identities)} tracks in {frames} frames, at {speed:.1f} frames/s.{assumed}")


def _with_progress(run: SequenceRun) -> Iterator[TrackedFrame]:
    from rich import progress  # slow to import, and only a terminal shows it
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]:.1f} frames/s"),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task, started = bar.add_task(run.source.name, total=run.length, rate=0), time.perf_counter()
        for frame in run:
            yield frame
            bar.update(task, completed=frame.number, rate=frame.number / (time.perf_counter() - started))


def _motion_file(option: str | None, source: Source) -> Path | None:
    if option in (None, "frames", "boxes"):
        return None
    return Path(option) / f"{source.name}.txt" if Path(option).is_dir() else Path(option)


def _protect_inputs(args: argparse.Namespace, sources: list[Source], others: Iterable[Path | None]) -> None:
    paths = [*others, *(path for source in sources for path in (source.video, source.detections))]
    inputs = {_identity(path) for path in paths if isinstance(path, Path) and path.exists()}
    suffixes = ["txt"] + ["jsonl"] * args.json + ["mp4"] * args.video
    for path in (args.out / f"{source.name}.{suffix}" for source in sources for suffix in suffixes):
        if path.exists() and _identity(path) in inputs:
            raise InputError(f"{path} is an input, and the results would overwrite it. Choose another --out.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _copy_to_all_detectors(names: list[str], folder: Path) -> None:
    for name in names:
        if match := re.fullmatch(rf"(MOT17-\d\d)(-(?:{'|'.join(MOT17_DETECTORS)}))?", name):
            for twin in {f"{match[1]}-{detector}" for detector in MOT17_DETECTORS}.difference(names):
                with whole_file(folder / f"{twin}.txt") as partial:
                    shutil.copyfile(folder / f"{name}.txt", partial)
