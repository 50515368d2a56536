"""A run's results, written in each format as its frames come."""

from collections.abc import Collection, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from mmdiffusiontrack.apis import outputs
from mmdiffusiontrack.apis.tracking import SequenceRun, TrackedFrame
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.intrinsics import Camera


def saved(
    run: SequenceRun, stem: Path, formats: Collection[str], fill_gaps: float = 0
) -> Generator[TrackedFrame, None, None]:
    """The frames of `run`, each once it is written to `<stem>.txt` and the files of `formats`.

    These get their names at the source's end. A capture cannot be made again, so its files get them however it ends.
    """
    with ExitStack() as files:
        writers, has_frames = [files.enter_context(writer) for writer in _writers(run, stem, formats, fill_gaps)], False
        try:
            for frame in run:
                for write in writers:
                    write(frame)
                has_frames = True
                yield frame
        except BaseException:
            if run.source.is_live and has_frames:
                files.close()
            raise


def _writers(
    run: SequenceRun, stem: Path, formats: Collection[str], fill_gaps: float
) -> Iterator[AbstractContextManager[outputs.Writer]]:
    """They finish in the opposite order."""
    if "cvat" in formats:  # the slowest to finish
        from mmdiffusiontrack.apis.annotations import cvat_writer

        if run.detections and run.detections.is_normalised:
            raise InputError("CVAT needs pixels, but the detections run from 0 to 1. Give their video or images too.")
        yield cvat_writer(Path(f"{stem}.xml"), None if run.source.video else run.length, run.source.image_size)
    yield outputs.mot_writer(Path(f"{stem}.txt"), fill_gaps * run.rate)
    if "json" in formats:
        yield outputs.json_writer(Path(f"{stem}.jsonl"))
    if "csv" in formats:
        from mmdiffusiontrack.apis.spreadsheets import csv_writer, journeys_writer

        yield from (csv_writer(Path(f"{stem}.csv")), journeys_writer(Path(f"{stem}.tracks.csv")))
    if "video" in formats:
        camera = next((cue.camera for cue in run.tracker.cues if hasattr(cue, "camera")), Camera())
        yield outputs.video_writer(Path(f"{stem}.mp4"), run.rate, camera, run.source)
