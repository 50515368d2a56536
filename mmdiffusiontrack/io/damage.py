"""Decoding a file with an eye on the signs of damage, most of which FFmpeg passes over."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av

from mmdiffusiontrack.errors import DamageWarning, InputError

TRANSPORT_PACKETS = (188, 192, 204)  # bytes
SILENT_SKIPPERS = ("asf", "mpeg")  # formats whose readers leave out what they cannot parse, and say nothing
LONGEST_STEP = 3.5  # periods from one frame to the next, in those


class Inspector:
    """A file that ends before it says is refused. Other damage gets a warning, and decoding goes on."""

    def __init__(self, stream: Any, name: object, fps: float | None, length: int | None) -> None:
        self.stream, self.container, self.name, self.length = stream, stream.container, name, length
        self.period, self.format = 1 / (fps or 30), stream.container.format.name
        self._count, self._time, self._has_warned = 0, 0.0, False

    def frames(self) -> Iterator[Any]:
        stated_end, is_cut, packets, end = self._stated_end(), self._is_cut(), 0, 0.0
        for packet in self._packets():
            packets += packet.size > 0
            try:
                decoded = packet.decode()
            except av.FFmpegError:
                decoded = []
                if self._count or packet.is_keyframe:  # a recording may well begin between two keyframes
                    self._warn()
            for frame in decoded:
                time = frame.time or 0.0
                skips = self._count and time - self._time > LONGEST_STEP * self.period
                if frame.is_corrupt or (skips and self.format in SILENT_SKIPPERS):
                    self._warn()
                self._count, self._time, end = self._count + 1, time, max(end, time)
                yield frame
        # Stated counts include dropped frames in some containers, so the time stamps decide too.
        is_short = packets != self.length and end < stated_end - max(0.25, 3 * self.period)
        if is_short or not self._count:
            raise InputError(f"{self.name} is damaged or cut short, after frame {self._count}.")
        if is_cut:
            self._warn()

    def _packets(self) -> Iterator[Any]:
        packets = self.container.demux(self.stream)
        while True:
            try:
                with _logged_errors() as errors:
                    packet = next(packets, None)
            except av.FFmpegError as error:
                raise InputError(f"Cannot read {self.name} after frame {self._count}: {error.strerror}.") from None
            if any(origin == self.format for _, origin, _ in errors) or (packet is not None and packet.is_corrupt):
                self._warn()
            if packet is None:
                return
            yield packet

    def _warn(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{self.name} is damaged or cut short near frame {self._count + 1}. From there on, frames may be "
                "garbled or missing, and later ones then get lower numbers.",
                DamageWarning,
                stacklevel=2,
            )

    def _stated_end(self) -> float:
        """When the video says that it ends, in seconds; 0 if it does not say."""
        if self.length:
            return self.length * self.period
        if stated := self.stream.metadata.get("DURATION"):  # Matroska's H:M:S
            return sum(float(part) * 60**power for power, part in enumerate(reversed(stated.split(":"))))
        return 0.0

    def _is_cut(self) -> bool:
        """For formats that state no length."""
        if self.format == "mpegts":
            return all(byte_count(self.container) % size for size in TRANSPORT_PACKETS)
        return self.format == "asf" and self.container.duration is None  # FFmpeg drops it if the file is too small


def byte_count(container: Any) -> int:
    """0 if unknown, which PyAV gives as None or, in older versions, as a negative number."""
    return max(container.size or 0, 0)


@contextmanager
def _logged_errors() -> Iterator[list[tuple[int, str, str]]]:
    """FFmpeg's, in this thread. Its log is otherwise left as it was, as the whole process shares it."""
    level, skips = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skips)
