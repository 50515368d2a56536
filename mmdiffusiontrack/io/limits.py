"""Input past these limits is refused at once. All are far above real use."""

import os

from mmdiffusiontrack.errors import InputError

MAX_BOXES_PER_FRAME = 10_000
MAX_CANDIDATE_PAIRS = 2_000_000
MAX_WRAPPED_BOXES, MAX_WRAPPED_PAIRS = 2_000, 8_000_000  # in a frame of mmdet's trackers, which compare all pairs
MAX_FRAME_NUMBER = 10_000_000
MAX_IMAGE_PIXELS = 100_000_000
MAX_COORDINATE = 1e7


def check_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"{name} is {width}x{height}, above the limit of {MAX_IMAGE_PIXELS:,} pixels.")


def usable_cores() -> int:
    """The threads that a network may use: `OMP_NUM_THREADS`, as for torch, or else this process's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("OMP_NUM_THREADS") or cores or 1)
