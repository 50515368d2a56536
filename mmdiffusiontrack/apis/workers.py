"""Sharing out sequences among processes."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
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
    """Each job's result as it is ready, from `count` processes that share the cores. None outlives this call."""
    import multiprocessing  # these are slow to import
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    threads, others = max(usable_cores() // count, 1), set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (work, threads)) as pool:
        try:
            with _deferring_ctrl_c():
                started = [pool.submit(_do, job) for job in jobs]
            yield from (done.result() for done in as_completed(started))
        except BrokenProcessPool:
            raise InputError("A worker was killed, as happens when memory runs out. Try fewer --workers.") from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


@contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """Processes that start meanwhile never get it, and so print no tracebacks."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


_worker: dict[str, Any] = {}  # a process keeps its `work`, and so whatever that has loaded


def _start(work: Callable[[Any], Any], threads: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = str(threads)
    if torch := sys.modules.get("torch"):  # loaded with `work`, so before it could read that
        torch.set_num_threads(threads)
    _worker["work"] = work


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _do(job: Any) -> Any:
    return _worker["work"](job)
