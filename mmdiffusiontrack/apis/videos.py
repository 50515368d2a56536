"""`track_video`."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.apis.creating import create_tracker
from mmdiffusiontrack.apis.destinations import SUFFIXES, Destination
from mmdiffusiontrack.apis.saving import saved
from mmdiffusiontrack.apis.tracking import SequenceRun, TrackedFrame
from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.io.files import check_writable
from mmdiffusiontrack.io.sources import PATIENCE, find_sources
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.structures import Tracks


def track_video(
    source: str | Path | int,
    tracker: Tracker | None = None,
    detections: str | Path | None = None,
    fps: float | None = None,
    *,
    out: str | Path | None = None,
    formats: str | Collection[str] = (),
    overwrite: bool = False,
    reconnect: float = PATIENCE,
    **options: Any,
) -> Iterator[tuple[np.ndarray, Tracks]]:
    """Each frame of a video, as (H, W, 3) BGR, with its tracks. If there were none, a warning says why at the end.

    Args:
        source: A video, a folder of images, a camera's number or a stream's URL.
        tracker: It starts afresh. By default, the shipped DiffusionTrack or, with `detections`, TrackFlow.
        detections: A file of them, for a tracker that has no detector.
        fps: Replaces the source's own rate and time stamps.
        out: A folder that gets the results as the loop runs, as from the command `track`.
        formats: Those to write beside MOT's text: "video", "json", "csv" or "cvat".
        overwrite: Whether to replace files in `out` that are not our results.
        reconnect: The seconds for which a silent stream is called again, before it counts as ended.
        options: Of `create_tracker`, in place of a `tracker`.
    """
    formats = [formats] if isinstance(formats, str) else list(formats)
    if formats and (out is None or not set(formats) <= SUFFIXES.keys()):
        raise InputError(f"formats must be among {', '.join(SUFFIXES)}, and need a folder as out.")
    if tracker and options:
        raise InputError(f"With a tracker of your own, give {', '.join(options)} to create_tracker.")
    tracker = tracker or create_tracker(
        "trackflow" if detections else None if "detector" in options else "diffusiontrack", **options
    )
    if (tracker.detector is None) == (detections is None):
        raise InputError("track_video needs either a tracker with a detector, or detections.")
    first, *others = find_sources(str(source), Path(detections) if detections else None)
    if others:
        raise InputError(f"{source} holds {len(others) + 1} videos or sequences. Track one at a time.")
    destination = None if out is None else Destination(Path(out), formats, overwrite)
    if destination:
        destination.check_apart([first], first.files)
        destination.check_replaceable(first)
        check_writable(destination.folder)
    return _pairs(SequenceRun(tracker, first, fps, wants_images=True, patience=reconnect), destination)


def _pairs(run: SequenceRun, destination: Destination | None) -> Iterator[tuple[np.ndarray, Tracks]]:
    has_tracks = False
    with ExitStack() as held:
        frames: Iterator[TrackedFrame] = iter(run)
        if destination:
            stem = held.enter_context(destination.claim(run.source))
            frames = held.enter_context(closing(saved(run, stem, destination.formats)))
        for frame in frames:
            assert frame.image is not None
            has_tracks = has_tracks or bool(len(frame.tracks))
            yield frame.image, frame.tracks
    if not has_tracks:
        warnings.warn(f"{run.source.name} has no tracks. {run.why_no_tracks()}", InputWarning, stacklevel=2)
