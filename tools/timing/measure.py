"""Clocks, inputs and the lines of the report."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

TOOLS = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def seconds(action: Callable[[], Any], repeats: int = 3) -> float:
    """The median, after one warm-up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        action()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def in_turns(ours: Callable[[], float], theirs: Callable[[], float], rounds: int = 5) -> tuple[float, float]:
    """The median of each side's seconds. They take turns, so that a change in the machine's speed hits both."""
    first, second = np.median([(ours(), theirs()) for _ in range(rounds)], 0)
    return first, second


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def command(program: str, *arguments: object, repeats: int = 1) -> Cost:
    """From the start to the exit of a program of this environment; the median of its `repeats`."""
    costs = []
    for _ in range(repeats):
        start, line = time.perf_counter(), [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"This failed: {' '.join(line)}")
        costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6))
    return sorted(costs)[repeats // 2]


def report(what: str, cost: Cost | float, beside: str = "", reference: float = 0) -> None:
    """A line of the table. The ratio is the `reference`'s time over ours, so that more is better."""
    taken, megabytes = cost if isinstance(cost, Cost) else (cost, peak_megabytes())
    comparison = f"{beside}, {_duration(reference)} | {reference / taken:.2f}" if beside else " | "
    print(f"| {what} | {_duration(taken)} | {megabytes:.0f} | {comparison} |", flush=True)


def _duration(taken: float) -> str:
    return f"{taken:.3g} s" if taken >= 1 else f"{1000 * taken:.3g} ms"


def crowd(count: int, frames: int) -> Iterator[np.ndarray]:
    """Detections (N, 5) of walkers at MOT20's density, each replaced after ten seconds. They serve timing only."""
    random, side = np.random.default_rng(0), 100 * count**0.5
    corners, speeds = random.uniform(0, side, (count, 2)), random.normal(0, 1.5, (count, 2))
    for _ in range(frames):
        is_new = random.random((count, 1)) < 1 / 300
        corners = np.where(is_new, random.uniform(0, side, (count, 2)), corners + speeds)
        seen = corners + random.normal(0, 1, (count, 2))
        rows = np.column_stack([seen, seen + np.array([45, 110]), random.uniform(0.5, 1, count)])
        yield rows[random.random(count) > 0.05]


def write_crowd(path: Path, count: int, frames: int) -> Path:
    with path.open("w") as file:
        for number, rows in enumerate(crowd(count, frames), 1):
            file.writelines(f"{number},-1,{x:.2f},{y:.2f},45,110,{score:.2f},-1,-1,-1\n" for x, y, _, _, score in rows)
    return path
