"""Input past these limits is refused at once. All are far above real use."""

import os
from contextlib import suppress
from pathlib import Path

from mmdiffusiontrack.errors import InputError

MAX_BOXES_PER_FRAME = 10_000
MAX_CANDIDATE_PAIRS = 2_000_000
MAX_WRAPPED_BOXES, MAX_WRAPPED_PAIRS = 2_000, 8_000_000  # in a frame of mmdet's trackers, which compare all pairs
MAX_OVERLAPS, OVERLAPS_PER_LABEL = 25_000_000, 25  # pairs of a label and a result in a sequence; the larger holds
MAX_FRAME_NUMBER = 10_000_000
MAX_IMAGE_PIXELS = 100_000_000
MAX_COORDINATE = 1e7


def check_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"{name} is {width}x{height}, above the limit of {MAX_IMAGE_PIXELS:,} pixels.")


def usable_cores() -> int:
    """The threads that we may use: `OMP_NUM_THREADS`, as for torch, or else this process's cores within its quota."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # the rest is for nested loops
    if asked.isdecimal() and int(asked):
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *cpu_quotas()])


def cpu_quotas(root: Path = Path("/")) -> list[int]:
    """In cores, those of this process's control groups and their parents. A container sees all of the host's cores."""
    quotas, groups, mount = [], root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in groups.read_text().splitlines() if groups.is_file() else ():
        _, controllers, name = line.split(":", 2)
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)  # version 1, or 2
        for group in (own := Path(name.lstrip("/")), *own.parents):
            with suppress(OSError, ValueError):  # it has no such file, or its quota is "max"
                text = " ".join((mount / controllers / group / file).read_text() for file in files)
                quota, period = map(int, text.split())
                quotas += [-(-quota // period)] * (quota > 0)
    return quotas
