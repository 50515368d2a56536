"""The progress bar of `track`."""

import time
from collections.abc import Iterator

from mmdiffusiontrack.apis.tracking import SequenceRun, Tick


def with_progress(run: SequenceRun, ticks: Iterator[Tick]) -> Iterator[Tick]:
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
