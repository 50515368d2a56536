"""`mmdiffusiontrack track`."""

import argparse
import sys
import time
from collections.abc import Collection, Generator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

from mmdiffusiontrack.apis.creating import check_model, create_tracker, finds_objects
from mmdiffusiontrack.apis.destinations import SUFFIXES, Destination, copy_whole
from mmdiffusiontrack.apis.receipts import Receipt, describe_settings
from mmdiffusiontrack.apis.saving import saved
from mmdiffusiontrack.apis.silence import OTHER_DETECTORS
from mmdiffusiontrack.apis.tracking import SequenceRun
from mmdiffusiontrack.apis.workers import in_workers, own_share
from mmdiffusiontrack.cli.progress import with_progress
from mmdiffusiontrack.cli.reporting import showing_warnings
from mmdiffusiontrack.cli.signals import handling_stops, terminate
from mmdiffusiontrack.cli.track_options import tracker_options
from mmdiffusiontrack.errors import DamageWarning, InputError, UnknownClassError, without_secrets
from mmdiffusiontrack.io.detections import SkippedBoxWarning
from mmdiffusiontrack.io.files import check_writable
from mmdiffusiontrack.io.limits import usable_cores
from mmdiffusiontrack.io.sources import PATIENCE, Source, find_sources
from mmdiffusiontrack.pipeline import Tracker

DEFAULT_FOR_VIDEO = "diffusiontrack"
BYTES_PER_WORKER = 1_000_000  # of detections: fewer are tracked before another process has started


def run(args: argparse.Namespace) -> None:
    _settle_detections(args)
    job, left = _Job(args), []
    with showing_warnings():
        sources = find_sources(args.source, args.detections)
        job.destination.check_apart(sources, (path for source in sources for path in _inputs(args, source)))
        own, names = own_share(sources, args.launcher), {source.name for source in sources}
        twins = {source.name: job.destination.twins(source.name, names) for source in own if args.submission}
    check_writable(args.out)
    for source in own:
        if not args.overwrite and (receipt := job.receipt(source)) and receipt.holds():
            print(f"{args.out / source.name}.txt is up to date.")
        else:
            job.destination.check_replaceable(source)
            left.append(source)

    failures = {}
    with closing(_outcomes(job, left)) as outcomes:
        for name, outcome in outcomes:
            if isinstance(outcome, InputError):
                failures[name] = outcome
            else:
                print(outcome, flush=True)
    for name in twins.keys() - failures.keys():
        for twin in twins[name]:
            copy_whole(args.out / f"{name}.txt", twin)
    if failures and len(own) == 1:
        raise failures.popitem()[1]
    if failures:
        lines = (f"\n  {name}: {error}" for name, error in sorted(failures.items()))
        raise InputError(f"{len(failures)} of {len(own)} sequences failed:{''.join(lines)}")


def _settle_detections(args: argparse.Namespace) -> None:
    if args.source is None and args.detections is None:
        raise InputError("Give a SOURCE, --detections, or both.")
    if args.model:
        check_model(args.model)
    detects = args.detector or (args.model and finds_objects(args.model))
    if detects and args.detections:
        raise InputError(f"{args.detector or args.model} finds the objects itself, and takes no --detections.")
    if args.model and not detects and args.detections is None:
        if not any(any(Path(args.source).glob(pattern)) for pattern in ("det/det.txt", "*/det/det.txt")):
            source = without_secrets(args.source)
            raise InputError(
                f"The model {args.model} needs --detections or --detector, as {source} has no det/det.txt."
            )
        args.detections = Path(args.source)


def _outcomes(job: "_Job", sources: list[Source]) -> Generator[tuple[str, str | InputError], None, None]:
    args = job.args
    if args.workers is not None and args.workers < 1:
        raise InputError(f"--workers must be at least 1, not {args.workers}.")
    size = sum(path.stat().st_size for source in sources for path in source.files if path != source.video)
    if (workers := min(args.workers or min(usable_cores(), size // BYTES_PER_WORKER), len(sources))) > 1:
        if not args.detections:
            job.tracker.reset()  # any download or export happens once, here
        yield from in_workers(_Job(args, shows_progress=False), sources, workers)
    else:
        yield from map(job, sources)


class _Job:
    """Tracks any source of one command, with one tracker."""

    def __init__(self, args: argparse.Namespace, shows_progress: bool = True) -> None:
        self.args, self.shows_progress = args, shows_progress and sys.stderr.isatty()
        self.model = args.model or (None if args.detections or args.detector else DEFAULT_FOR_VIDEO)
        self.options = tracker_options(args)
        self.destination = Destination(args.out, [kind for kind in SUFFIXES if getattr(args, kind)], args.overwrite)

    @cached_property
    def tracker(self) -> Tracker:
        try:
            return create_tracker(self.model, **self.options)
        except UnknownClassError as error:
            raise InputError(f"{error} {'See --class-names.' if self.args.detections else OTHER_DETECTORS}") from None

    @cached_property
    def _settings(self) -> str:
        aside = ("source", "out", "workers", "launcher", "overwrite", "submission")
        return describe_settings({name: value for name, value in vars(self.args).items() if name not in aside})

    def receipt(self, source: Source) -> Receipt | None:
        """None where tracking again is cheap, or would give something new."""
        if source.is_live or (self.args.detections and not self.args.video):
            return None
        inputs = _inputs(self.args, source) + source.images
        return Receipt((self._settings, source.fps), inputs, self.destination.paths(source.name))

    def __call__(self, source: Source) -> tuple[str, str | InputError]:
        """The source's name, with a line that sums up its result, or with why it has none."""
        args, receipt = self.args, self.receipt(source)
        skipped = f"Warning: {source.name} has boxes with NaN, infinity or no area. They were skipped."
        with showing_warnings(lambda warning: skipped if type(warning) is SkippedBoxWarning else str(warning)) as shown:
            tracker = self.tracker  # a fault in this is no fault of one source
            try:
                with self.destination.claim(source) as stem:
                    run = SequenceRun(
                        tracker,
                        source,
                        args.fps,
                        _motion_file(args, source),
                        wants_images=args.video,
                        every_frame=args.json,
                        patience=PATIENCE if args.reconnect is None else args.reconnect,
                    )
                    run.watch = partial(with_progress, run) if self.shows_progress else iter
                    summary = _track(run, stem, self.destination.formats, args.fill_gaps)
                    if receipt and DamageWarning not in shown.values():  # or a rerun would hide that
                        receipt.write()
            except InputError as error:
                return source.name, error
        return source.name, summary


def _track(run: SequenceRun, stem: Path, formats: Collection[str], fill_gaps: float) -> str:
    started, frames, identities = time.perf_counter(), 0, set()

    def stop(number: int) -> None:
        """A camera has no other end. It gets to finish its frame and its files, unless it is asked twice."""
        if run.stop.is_set() or not run.source.is_live:
            terminate(number)
        run.stop.set()

    with handling_stops(stop), closing(saved(run, stem, formats, fill_gaps)) as results:
        for frame in results:
            frames = frame.number
            identities.update(frame.tracks.ids.tolist())
    speed = frames / (time.perf_counter() - started)
    assumed = "" if run.is_rate_known else f" Its frame rate is unknown, so {run.rate:g} was assumed; see --fps."
    why = "" if identities else f" {run.why_no_tracks()}" if frames or not run.source.is_live else " No frame came."
    return f"{stem}.txt: {len(identities)} tracks in {frames} frames, at {speed:.1f} frames/s.{assumed}{why}"


def _motion_file(args: argparse.Namespace, source: Source) -> Path | None:
    if (option := args.camera_motion) in (None, "frames", "boxes"):
        return None
    return Path(option) / f"{source.name}.txt" if Path(option).is_dir() else Path(option)


def _inputs(args: argparse.Namespace, source: Source) -> list[Path]:
    return source.files + ([motion] if (motion := _motion_file(args, source)) else [])
