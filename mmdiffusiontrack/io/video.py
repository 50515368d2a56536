"""Frames in from videos, cameras and streams, and out to H.264."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.limits import check_size

STREAM_TIMEOUT_SECONDS = 20


class VideoReader:
    """A video file, the URL of a stream, or the number of a camera.

    Attributes:
        fps: The mean frame rate, if stated.
        length: The number of frames, if stated.
    """

    def __init__(self, source: str | Path, every: int = 1) -> None:
        self.every = every
        self.source = source if isinstance(source, Path) else re.sub(r"(?<=//)[^/]*@|\?.*", "", source)  # no secrets
        self.is_live = not isinstance(source, Path)
        try:
            self._container = _open(source)
        except av.FFmpegError as error:
            raise InputError(f"Cannot open {self.source} as a video: {error.strerror}.") from None
        if not self._container.streams.video:
            raise InputError(f"{self.source} holds no video.")
        self._stream = stream = self._container.streams.video[0]
        check_size(stream.codec_context.width, stream.codec_context.height, self.source)
        rate = stream.average_rate or stream.guessed_rate
        self.fps = float(rate) if rate else None
        self.length = stream.frames or None

    def __iter__(self) -> Iterator[tuple[Any, float | None]]:
        """Each frame as upright (H, W, 3) BGR, with its time stamp in seconds if it has one.

        Only `every` n-th frame is converted. The others are None.
        """
        count = packets = 0
        end = 0.0
        try:
            with self._container:
                stated_end = self._stated_end()
                for packet in self._container.demux(self._stream):
                    packets += packet.size > 0
                    if packet.is_corrupt and not self.is_live:
                        raise InputError(f"{self.source} is damaged or cut short, after frame {count}.")
                    for frame in packet.decode():
                        count, end = count + 1, max(end, frame.time or 0)
                        yield None if (count - 1) % self.every else _upright(frame), frame.time
        except av.FFmpegError as error:
            raise InputError(f"Cannot decode {self.source} after frame {count}: {error.strerror}.") from error
        # Stated counts include dropped frames in some containers, so the time stamps decide too.
        is_short = packets < (self.length or np.inf) and end < stated_end - max(0.25, 3 / (self.fps or 30))
        if count == 0 or (is_short and not self.is_live):
            raise InputError(f"{self.source} is damaged or cut short, after frame {count}.")

    def _stated_end(self) -> float:
        """When the video says that it ends, in seconds; 0 if it does not say."""
        stream = self._stream
        if self.length and self.fps:
            return self.length / self.fps
        if stated := stream.metadata.get("DURATION"):  # Matroska's H:M:S
            return sum(float(part) * 60**power for power, part in enumerate(reversed(stated.split(":"))))
        return 0.0


def _upright(frame: Any) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90)))


def _open(source: str | Path) -> Any:
    if isinstance(source, Path):
        return av.open(str(source.absolute()))  # absolute, so that a colon in the name is no protocol
    if not source.isdigit():
        return av.open(source, timeout=STREAM_TIMEOUT_SECONDS)
    if sys.platform == "win32":
        return av.open(source, format="vfwcap")
    if sys.platform == "darwin":
        return av.open(source, format="avfoundation", options={"framerate": "30"})
    return av.open(f"/dev/video{source}", format="v4l2")


class VideoWriter:
    """Encodes frames as they come. All take the size of the first, padded to be even as H.264 needs."""

    def __init__(self, container: Any, fps: float) -> None:
        self._container = container
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "22"})
        self._size: tuple[int, int] | None = None

    def write(self, image: np.ndarray) -> None:
        """`image` is (H, W, 3) BGR."""
        import cv2  # reading does without

        height, width = image.shape[:2]
        if self._size is None:
            codec = self._stream.codec_context
            self._size = codec.width, codec.height = width + width % 2, height + height % 2
        if (zoom := min(self._size[0] / width, self._size[1] / height)) < 1 or zoom > 1.01:
            image = cv2.resize(image, (max(int(width * zoom), 1), max(int(height * zoom), 1)))
        spare = self._size[1] - image.shape[0], self._size[0] - image.shape[1]
        if any(spare):
            image = cv2.copyMakeBorder(image, 0, spare[0], 0, spare[1], cv2.BORDER_CONSTANT)
        planes: Any = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))

    def flush(self) -> None:
        if self._size is not None:
            self._container.mux(self._stream.encode())


@contextmanager
def write_video(path: Path, fps: float) -> Iterator[VideoWriter]:
    """An H.264 mp4 that browsers play."""
    with (
        whole_file(path) as partial,
        av.open(str(partial.absolute()), "w", "mp4", {"movflags": "+faststart"}) as container,
    ):
        writer = VideoWriter(container, fps)
        try:
            yield writer
        finally:
            writer.flush()
