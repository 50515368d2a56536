"""`mmdiffusiontrack track`."""

import argparse
import re
import shutil
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mmdiffusiontrack.apis import outputs
from mmdiffusiontrack.apis.creating import check_model, create_tracker, finds_objects
from mmdiffusiontrack.apis.receipts import Receipt, describe_settings
from mmdiffusiontrack.apis.tracking import SequenceRun, Tick
from mmdiffusiontrack.apis.workers import in_workers, own_share
from mmdiffusiontrack.classes import as_names
from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.io.detections import SkippedBoxWarning
from mmdiffusiontrack.io.files import check_writable, whole_file
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.limits import usable_cores
from mmdiffusiontrack.io.sources import Source, find_sources
from mmdiffusiontrack.pipeline import Tracker

DEFAULT_FOR_VIDEO = "diffusiontrack"
MOT17_DETECTORS = ("DPM", "FRCNN", "SDP")
BYTES_PER_WORKER = 1_000_000  # of detections: fewer are tracked before another process has started


def run(args: argparse.Namespace) -> None:
    if args.source is None and args.detections is None:
        raise InputError("Give a SOURCE, --detections, or both.")
    if args.model:
        check_model(args.model)
    detects = args.detector or (args.model and finds_objects(args.model))
    if detects and args.detections:
        raise InputError(f"{args.detector or args.model} finds the objects itself, and takes no --detections.")
    if args.model and not detects and args.detections is None:
        if not any(any(Path(args.source).glob(pattern)) for pattern in ("det/det.txt", "*/det/det.txt")):
            raise InputError(
                f"The model {args.model} needs --detections or --detector, as {args.source} has no det/det.txt."
            )
        args.detections = Path(args.source)
    sources = find_sources(args.source, args.detections)
    _protect_inputs(args, sources)
    check_writable(args.out)

    job = _Job(args)
    left = []
    for source in own_share(sources, args.launcher):
        if not args.overwrite and (receipt := job.receipt(source)) and receipt.holds():
            print(f"{args.out / source.name}.txt is up to date.")
        else:
            left.append(source)
    if (workers := min(_workers(args, left), len(left))) > 1:
        if not args.detections:
            job.tracker.reset()  # any download or export happens once, here
        summaries = in_workers(_Job(args, shows_progress=False), left, workers)
    else:
        summaries = map(job, left)
    for summary in summaries:
        print(summary, flush=True)
    if args.submission:
        _copy_to_all_detectors(own_share(sources, args.launcher), sources, args.out)


def _workers(args: argparse.Namespace, sources: list[Source]) -> int:
    if args.workers is not None and args.workers < 1:
        raise InputError(f"--workers must be at least 1, not {args.workers}.")
    size = sum(source.detections.stat().st_size for source in sources if source.detections)
    return args.workers or min(usable_cores(), size // BYTES_PER_WORKER)


class _Job:
    """Tracks any source of one command, with one tracker. Returns a line that sums up the result."""

    def __init__(self, args: argparse.Namespace, shows_progress: bool = True) -> None:
        self.args, self.shows_progress = args, shows_progress and sys.stderr.isatty()
        self.model = args.model or (None if args.detections or args.detector else DEFAULT_FOR_VIDEO)
        self.options = _options(args)

    @cached_property
    def tracker(self) -> Tracker:
        return create_tracker(self.model, **self.options)

    @cached_property
    def _settings(self) -> str:
        aside = ("source", "out", "workers", "launcher", "overwrite", "submission")
        return describe_settings({name: value for name, value in vars(self.args).items() if name not in aside})

    def receipt(self, source: Source) -> Receipt | None:
        """None where tracking again is cheap, or would give something new."""
        if source.is_live or (self.args.detections and not self.args.video):
            return None
        return Receipt(
            (self._settings, source.fps), _inputs(self.args, source) + source.images, _outputs(self.args, source)
        )

    def __call__(self, source: Source) -> str:
        args, receipt = self.args, self.receipt(source)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", InputWarning)
            run = SequenceRun(self.tracker, source, args.fps, _motion_file(args, source), args.video, args.json)
            summary = _track(run, args, self.shows_progress)
        skipped = f"Warning: {source.name} has boxes with NaN, infinity or no area. They were skipped."
        for line in dict.fromkeys(skipped if w.category is SkippedBoxWarning else str(w.message) for w in caught):
            print(line, file=sys.stderr)
        if receipt:
            receipt.write()
        return summary


def _options(args: argparse.Namespace) -> dict[str, Any]:
    classes = args.classes and [int(name) if name.isdigit() else name for name in _listed(args.classes)]
    if classes and not args.detections:  # results count a detector's classes from 1
        classes = [name if isinstance(name, str) else name - 1 for name in classes]
    named = {
        name: getattr(args, name)
        for name in ("detector", "tracker", "device", "size", "intrinsics", "appearance", "detect_every")
    }
    named |= {
        "classes": classes,
        "distances": args.distances or None,
        "field_of_view": args.fov,
        "offline": args.offline or None,
    }
    named["class_names"] = args.class_names and _class_names(args.class_names, 0 if args.detections else 1)
    named["checkpoint"] = args.checkpoint and (args.checkpoint if len(args.checkpoint) > 1 else args.checkpoint[0])
    options = {name: value for name, value in named.items() if value is not None}
    options |= dict(args.set)
    if args.camera_motion in ("frames", "boxes"):
        options["camera_motion"] = args.camera_motion
    return options


def _listed(words: list[str]) -> list[str]:
    return [name.strip() for word in words for name in word.split(",") if name.strip()]


def _class_names(words: list[str], shift: int) -> dict[int, str]:
    """They count from 1, or on from a `NUMBER=NAME`. A label is its number less `shift`."""
    names, number = dict[int, str](), 1
    for word in _listed(words):
        start, _, word = word.rpartition("=")
        if start and not start.isdigit():
            raise InputError(f"--class-names takes NAME or NUMBER=NAME, not {start}={word}.")
        names |= dict(enumerate(as_names(word).values(), int(start or number) - shift))
        number = int(start or number) + len(as_names(word))
    return names


def _track(run: SequenceRun, args: argparse.Namespace, shows_progress: bool) -> str:
    name, started = run.source.name, time.perf_counter()
    frames, identities = 0, set()
    with ExitStack() as files:
        writers = [files.enter_context(outputs.mot_writer(args.out / f"{name}.txt", args.fill_gaps * run.rate))]
        if args.json:
            writers.append(files.enter_context(outputs.json_writer(args.out / f"{name}.jsonl")))
        if args.video:
            writers.append(
                files.enter_context(
                    outputs.video_writer(args.out / f"{name}.mp4", run.rate, Camera(args.intrinsics, args.fov))
                )
            )
        try:
            run.watch = partial(_with_progress, run) if shows_progress else iter
            for frame in run:
                for write in writers:
                    write(frame)
                frames = frame.number
                identities.update(frame.tracks.ids.tolist())
        except KeyboardInterrupt:
            if not run.source.is_live:  # a camera has no other end
                raise
    speed = frames / (time.perf_counter() - started)
    assumed = "" if run.is_rate_known else f" Its frame rate is unknown, so {run.rate:g} was assumed; see --fps."
    why = "" if identities else f" {run.why_no_tracks()}"
    return f"{args.out / name}.txt: {len(identities)} tracks in {frames} frames, at {speed:.1f} frames/s.{assumed}{why}"


def _with_progress(run: SequenceRun, ticks: Iterator[Tick]) -> Iterator[Tick]:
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
        for tick in ticks:
            yield tick
            bar.update(task, completed=tick[0], rate=tick[0] / (time.perf_counter() - started))


def _motion_file(args: argparse.Namespace, source: Source) -> Path | None:
    if (option := args.camera_motion) in (None, "frames", "boxes"):
        return None
    return Path(option) / f"{source.name}.txt" if Path(option).is_dir() else Path(option)


def _inputs(args: argparse.Namespace, source: Source) -> list[Path]:
    return [path for path in (source.video, source.detections, _motion_file(args, source)) if isinstance(path, Path)]


def _outputs(args: argparse.Namespace, source: Source) -> list[Path]:
    return [args.out / f"{source.name}.{suffix}" for suffix in ["txt"] + ["jsonl"] * args.json + ["mp4"] * args.video]


def _protect_inputs(args: argparse.Namespace, sources: list[Source]) -> None:
    inputs = {_identity(path) for source in sources for path in _inputs(args, source) if path.exists()}
    for path in (path for source in sources for path in _outputs(args, source)):
        if path.exists() and _identity(path) in inputs:
            raise InputError(f"{path} is an input, and the results would overwrite it. Choose another --out.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _copy_to_all_detectors(tracked: Sequence[Source], sources: list[Source], folder: Path) -> None:
    names = {source.name for source in sources}
    for name in (source.name for source in tracked):
        if match := re.fullmatch(rf"(MOT17-\d\d)(-(?:{'|'.join(MOT17_DETECTORS)}))?", name):
            for twin in {f"{match[1]}-{detector}" for detector in MOT17_DETECTORS}.difference(names):
                with whole_file(folder / f"{twin}.txt") as copy:
                    shutil.copyfile(folder / f"{name}.txt", copy)
