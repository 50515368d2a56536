"""Frames from a camera or a stream: the newest that are whole, with true times."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import Any

import av

from mmdiffusiontrack.errors import InputWarning
from mmdiffusiontrack.io.limits import check_size
from mmdiffusiontrack.io.receiver import MAX_LAG, Arrival, Receiver
from mmdiffusiontrack.io.video import VideoReader, upright

FRESH = 0.1  # seconds of lag, beside that of decoding, which no frame can avoid
CLOCK_JUMP = 10.0  # seconds. A camera's clock that gains more on ours from one frame to the next has been set


def open_video(video: str | Path, every: int, patience: float, stop: Event) -> "VideoReader | LiveReader":
    """A file, a URL or a camera's number. A recording at a URL is read like a file, frame by frame."""
    if isinstance(video, Path):
        return VideoReader(video, every)
    receiver = Receiver(video, patience)
    receiver.opened.result()
    return (
        LiveReader(receiver, stop)
        if receiver.recording is None
        else VideoReader(receiver.name, every, receiver.recording)
    )


class LiveReader:
    """It ends once `stop` is set, or the receiver gives up. Its attributes are those of a `VideoReader`."""

    length = image_size = None

    def __init__(self, receiver: Receiver, stop: Event) -> None:
        self.receiver, self.stop = receiver, stop
        self.fps, self.pixel_aspect = receiver.fps, receiver.pixel_aspect
        self._decoding = 0.0  # the seconds that the last packet took

    def __del__(self) -> None:
        self.receiver.is_closed = True

    def __iter__(self) -> Iterator[tuple[Any, float]]:
        """Frames as upright (H, W, 3) BGR, with the seconds since the first. Those that would be late are dropped."""
        receiver, busy, elapsed, resumed = self.receiver, 0.0, 0.0, 0.0
        last: Arrival | None = None
        try:
            for arrival, frame in self._whole_frames():
                is_latest = arrival is receiver.newest or arrival.time > resumed
                if receiver.lag(arrival) > max(MAX_LAG - busy, is_latest * (FRESH + 4 * self._decoding)):
                    continue
                if arrival.follows_gap and arrival.is_stamped and frame.time is None:
                    continue  # FFmpeg gives the first frame of an RTSP session no stamp
                check_size(frame.width, frame.height, receiver.name)
                shown = self._dated(arrival, frame)
                if last:
                    before, elapsed = elapsed, elapsed + _step(last, shown)
                    if shown.decoder is not last.decoder:
                        _warn(f"The connection to {receiver.name} was lost from {before:.1f} s to {elapsed:.1f} s.")
                last, started = shown, time.monotonic()
                yield upright(frame), elapsed
                busy = (resumed := time.monotonic()) - started
        finally:
            receiver.is_closed = True

    def _whole_frames(self) -> Iterator[tuple[Arrival, Any]]:
        """After any fault, frames are garbled until the next keyframe."""
        receiver, is_whole = self.receiver, False
        while not self.stop.is_set():
            had_ended = receiver.has_ended
            if (arrival := receiver.take(0.1)) is None:
                if had_ended:
                    return _warn(f"{receiver.name} has ended: it sent nothing for {receiver.patience:g} s.")
                continue
            packet, decoder = arrival.packet, arrival.decoder
            if arrival.follows_gap or not is_whole:
                if not (is_whole := packet.is_keyframe):
                    continue
                decoder.flush_buffers()
            try:
                started, frames = time.monotonic(), decoder.decode(packet)
                self._decoding = time.monotonic() - started
                is_whole = not packet.is_corrupt and not any(frame.is_corrupt for frame in frames)
            except av.FFmpegError:
                frames, is_whole = [], False
            if is_whole:
                yield from ((arrival, frame) for frame in frames)
            else:
                _warn(f"{receiver.name} sent a damaged frame. Tracking goes on from its next keyframe.")

    def _dated(self, arrival: Arrival, frame: Any) -> Arrival:
        """With the frame's own stamp, and the time at which it would have come if not in a burst."""
        newest = self.receiver.newest or arrival
        came = newest.time - lead if 0 < (lead := newest.ahead_of(arrival)) < CLOCK_JUMP else arrival.time
        return arrival._replace(stamp=frame.time if arrival.is_stamped else None, time=min(came, arrival.time))


def _step(last: Arrival, shown: Arrival) -> float:
    """Seconds between two frames: by the camera's clock while that runs on, and otherwise by ours."""
    stated, measured = shown.ahead_of(last), shown.time - last.time
    return stated if 0 < stated < measured + CLOCK_JUMP else max(measured, 0.001)


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)
