"""Ctrl-C, SIGTERM and a closed terminal all ask a command to stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def terminate(number: int) -> None:
    raise KeyboardInterrupt(number)


@contextmanager
def handling_stops(handle: Callable[[int], None]) -> Iterator[None]:
    """`handle` gets the signal's number. A hangup that is ignored, as under nohup, stays so."""
    before = {}
    for number in STOPS if threading.current_thread() is threading.main_thread() else ():
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            before[number] = signal.signal(number, lambda number, _: handle(number))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
