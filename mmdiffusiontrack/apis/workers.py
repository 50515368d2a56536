"""Sharing out sequences among processes."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import Any, TypeVar

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.limits import usable_cores

Job = TypeVar("Job")
Result = TypeVar("Result")

# The variables in which each launcher gives a process its rank and their number.
RANK_VARIABLES = {
    "pytorch": ("RANK", "WORLD_SIZE"),
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
}


def own_share(jobs: Sequence[Job], launcher: str) -> Sequence[Job]:
    """The jobs of this rank. Ranks need not talk to each other."""
    if launcher == "none":
        return jobs
    if missing := [name for name in RANK_VARIABLES[launcher] if name not in os.environ]:
        raise InputError(f"{missing[0]} is not set, so this was not started by the {launcher} launcher.")
    rank, count = (int(os.environ[name]) for name in RANK_VARIABLES[launcher])
    return jobs[rank::count]


def in_workers(work: Callable[[Job], Result], jobs: Sequence[Job], count: int) -> Iterator[Result]:
    """Each job's result as it is ready, from `count` processes that share the cores."""
    threads = max(usable_cores() // count, 1)
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (work, threads)) as pool:
        try:
            yield from (done.result() for done in as_completed([pool.submit(_do, job) for job in jobs]))
        finally:
            pool.shutdown(cancel_futures=True)


_worker: dict[str, Any] = {}  # a process keeps its `work`, and so whatever that has loaded


def _start(work: Callable[[Any], Any], threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    if torch := sys.modules.get("torch"):  # loaded with `work`, so before it could read that
        torch.set_num_threads(threads)
    _worker["work"] = work


def _do(job: Any) -> Any:
    return _worker["work"](job)
