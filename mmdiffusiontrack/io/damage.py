"""Decoding a file with an eye on the signs of damage, most of which FFmpeg passes over.

Its log is no help: the whole process shares it, and PyAV crashes if it is switched while another thread decodes.
"""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmdiffusiontrack.errors import DamageWarning, InputError

TRANSPORT_PACKETS = {188: 0, 192: 4, 204: 0}  # by their size, where each has the byte SYNC
SYNC = 0x47
SILENT_SKIPPERS = ("asf", "mpeg")  # formats whose readers leave out what they cannot parse, and say nothing
LONGEST_STEP = 3.5  # periods from one frame to the next, in those
PACKED = ("matroska,webm", "flv")  # formats whose packets follow each other closely
LARGEST_HEADER = 256  # bytes between two of those


class Inspector:
    """A file that ends before it says is refused. Other damage gets a warning, and decoding goes on."""

    def __init__(self, stream: Any, name: object, fps: float | None, length: int | None) -> None:
        self.stream, self.container, self.name, self.length = stream, stream.container, name, length
        self.period, self.format = 1 / (fps or 30), stream.container.format.name
        self._count, self._time, self._has_warned = 0, 0.0, False
        self._reach, self._has_hole = 0, False  # where the last packet ended, and whether bytes were passed over

    def frames(self) -> Iterator[Any]:
        stated_end, packets, end = self._stated_end(), 0, 0.0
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
                longest = 1.5 if self._has_hole else LONGEST_STEP if self.format in SILENT_SKIPPERS else math.inf
                if frame.is_corrupt:
                    self._warn()
                elif self._count and time - self._time > longest * self.period:
                    self._warn("damaged" if self._has_hole else "damaged, or its rate varies,")
                self._count, self._time, end = self._count + 1, time, max(end, time)
                yield frame
        # Stated counts include dropped frames in some containers, so the time stamps decide too.
        is_short = packets != self.length and end < stated_end - max(0.25, 3 * self.period)
        if is_short or not self._count:
            raise InputError(f"{self.name} is damaged or cut short, after frame {self._count}.")
        if self._is_broken():
            self._warn("damaged or cut short", "somewhere")

    def _packets(self) -> Iterator[Any]:
        try:
            for packet in self.container.demux() if self.format in PACKED else self.container.demux(self.stream):
                if self.format in PACKED and packet.pos:
                    self._has_hole |= 0 < self._reach < packet.pos - LARGEST_HEADER
                    self._reach = max(self._reach, packet.pos) + packet.size  # laced packets share a position
                if packet.stream.index == self.stream.index:
                    if packet.is_corrupt:
                        self._warn()
                    yield packet
        except av.FFmpegError as error:
            raise InputError(f"Cannot read {self.name} after frame {self._count}: {error.strerror}.") from None

    def _warn(self, what: str = "damaged", where: str | None = None) -> None:
        if not self._has_warned:
            self._has_warned, where = True, where or f"near frame {self._count + 1}"
            warnings.warn(
                f"{self.name} is {what} {where}. From there on, frames may be "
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

    def _is_broken(self) -> bool:
        """For formats that state no length."""
        if self.format == "mpegts" and isinstance(self.name, Path) and self.name.is_file():
            content = np.memmap(self.name, mode="r")
            shapes = ((size, place) for size, place in TRANSPORT_PACKETS.items() if not len(content) % size)
            return not any((content[place::size] == SYNC).all() for size, place in shapes)
        if self.format in PACKED and self.container.duration is None:  # written live, and so with no index at its end
            return byte_count(self.container) > self._reach + LARGEST_HEADER
        return self.format == "asf" and self.container.duration is None  # FFmpeg drops it if the file is too small


def byte_count(container: Any) -> int:
    """0 if unknown, which PyAV gives as None or, in older versions, as a negative number."""
    return max(container.size or 0, 0)
