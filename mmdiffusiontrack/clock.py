"""From the times that a caller gives to the steps that a tracker predicts over."""

import math
from typing import NamedTuple

from mmdiffusiontrack.errors import InputError

LATEST_TIME = 1e11  # seconds: Unix time passes this only when it is in milliseconds
WINDOW = 24  # intervals
PAUSE_SECONDS = 5.0  # a longer interval says nothing of the frame rate, unless the one before was like it
BURST_SHARE = 0.4  # of both the stated and the mean period: a shorter interval is one of a burst
SHORTEST_PERIOD = 0.004  # seconds, of a camera whose rate is not stated


class Clock(NamedTuple):
    """Learns the real frame rate, and evens out times that were stamped on arrival, in bursts."""

    time: float = -math.inf  # of the last frame, as given
    elapsed: float = 0.0  # seconds to predict over, from the frame before
    period: float = 0.0  # the usual time between frames
    intervals: tuple[float, ...] = ()
    pause: float = 0.0  # the last interval, if it was one

    def at(self, time: float, fps: float) -> "Clock":
        """The clock after a frame at `time`, from a source that is said to give `fps`."""
        check_time(time, self.time)
        if self.time == -math.inf:
            return Clock(time, 1 / fps, 1 / fps)
        interval = round(time - self.time, 6) or 1e-6
        if self.intervals.count(interval) == WINDOW:
            return Clock(time, interval, interval, self.intervals)
        if interval > PAUSE_SECONDS and interval > 2 * self.period:
            is_repeated = abs(self.pause / interval - 1) < 0.1
            if not self.intervals and interval * fps > 200 and (is_repeated or abs(interval * fps / 1000 - 1) < 0.05):
                raise InputError(
                    f"The time {readable(time)} follows {readable(self.time)}, which looks like milliseconds. "
                    f"Give seconds or, if frames really are that far apart, fps={1 / interval:.2g}."
                )
            if not is_repeated:
                return Clock(time, interval, self.period, self.intervals, interval)

        intervals = (*self.intervals[1 - WINDOW :], interval)
        shortest, mean = min(intervals), sum(intervals) / len(intervals)
        if shortest * fps < BURST_SHARE and (shortest < BURST_SHARE * mean or mean < SHORTEST_PERIOD):
            period = mean if mean >= SHORTEST_PERIOD else 1 / fps
            return Clock(time, period, period, intervals)
        return Clock(time, interval, sorted(intervals)[(len(intervals) - 1) // 2], intervals)


def check_time(time: float, previous: float | None) -> None:
    if not abs(time) < LATEST_TIME:
        advice = " Divide milliseconds by 1000." if math.isfinite(time) else ""
        raise InputError(f"The time must be a finite number of seconds, not {readable(time)}.{advice}")
    if previous is not None and time <= previous:
        raise InputError(
            f"Time must move forwards, but {readable(time)} s follows {readable(previous)} s. "
            "Call reset() between videos."
        )


def readable(time: float) -> str:
    """To the microsecond, however large."""
    return f"{time:.6f}".rstrip("0").rstrip(".")
