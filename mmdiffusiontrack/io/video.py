"""Frames in from video files, and out to H.264."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.damage import Inspector
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.limits import check_size, usable_cores
from mmdiffusiontrack.io.ownership import VIDEO_COMMENT

TICK = Fraction(1, 90_000)  # seconds
# x264's fastest search, with the cheap tools that keep its files small.
ENCODING = {"preset": "ultrafast", "crf": "24", "x264-params": "cabac=1:deblock=0,0:8x8dct=1:partitions=i8x8,i4x4"}
IN_FRAGMENTS = {"movflags": "+hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}  # of a second
MAX_DECODERS = 8  # threads. More would only hold frames in memory
BT601 = 6  # FFmpeg's number for OpenCV's YUV. Untold, browsers take HD for BT.709


class VideoReader:
    """A video file or, given its open `container`, one at an address.

    Attributes:
        fps: The mean frame rate, if stated.
        length: The number of frames, if stated.
        image_size: The first frame's width and height, upright.
        pixel_aspect: The width of an upright pixel over its height.
    """

    def __init__(self, source: str | Path, every: int = 1, container: Any = None) -> None:
        self.source, self.every = source, every
        try:
            # Absolute, so that a colon in the name is no protocol.
            self._container = container or av.open(Path(source).absolute())
        except av.FFmpegError as error:
            raise InputError(f"Cannot open {source} as a video: {error.strerror}.") from None
        self._stream = stream = video_stream(self._container, source)
        stream.codec_context.thread_type, stream.codec_context.thread_count = "FRAME", min(usable_cores(), MAX_DECODERS)
        self.fps = frame_rate(stream)
        # A fragmented MP4 counts only its first fragment.
        is_counted = stream.frames + 2 > (stream.duration or 0) * stream.time_base * (self.fps or 0)
        self.length = stream.frames if stream.frames and is_counted else None
        self._rest = self._decoded()
        self._first = first = next(self._rest)
        turn = -1 if _quarter_turns(first) % 2 else 1
        self.image_size = (first.width, first.height)[::turn]
        self.pixel_aspect = pixel_aspect(stream) ** turn

    def __iter__(self) -> Iterator[tuple[Any, float | None]]:
        """Each frame as upright (H, W, 3) BGR, with its time stamp in seconds if it has one.

        Only `every` n-th frame is converted, or none if that is 0. The others are None.
        """
        is_stamped, converter = has_stamps(self._container), av.video.reformatter.VideoReformatter()
        for index, frame in enumerate(chain([self._first], self._rest)):
            image = upright(frame, converter) if self.every and not index % self.every else None
            yield image, frame.time if is_stamped else None

    def _decoded(self) -> Iterator[Any]:
        with self._container:
            yield from Inspector(self._stream, self.source, self.fps, self.length).frames()


def video_stream(container: Any, name: object) -> Any:
    if not container.streams.video:
        raise InputError(f"{name} holds no video.")
    stream = container.streams.video[0]
    if (decoder := stream.codec_context) is None:
        raise InputError(f"The video in {name} has a codec that FFmpeg cannot decode.")
    check_size(decoder.width, decoder.height, name)
    decoder.thread_count = 1  # on slices, threads would hide damage; on frames, they would delay a camera's
    return stream


def has_stamps(container: Any) -> bool:
    """Raw H.264 and MJPEG have none, and FFmpeg makes them up at 25 frames/s."""
    return not container.format.flags & av.format.Flags.no_timestamps.value


def frame_rate(stream: Any) -> float | None:
    stated = (stream.average_rate, stream.guessed_rate) if has_stamps(stream.container) else ()
    return next((float(rate) for rate in (*stated, stream.codec_context.framerate) if 0 < (rate or 0) < 10_000), None)


def pixel_aspect(stream: Any) -> float:
    ratio = float(stream.sample_aspect_ratio or 1)
    return ratio if abs(ratio - 1) > 0.01 and 0.25 <= ratio <= 4 else 1.0


def upright(frame: Any, converter: Any = None) -> np.ndarray:
    """A `converter` that serves many frames sets FFmpeg's scaler up only once."""
    bgr = converter.reformat(frame, format="bgr24") if converter else frame
    return np.ascontiguousarray(np.rot90(bgr.to_ndarray(format="bgr24"), _quarter_turns(frame)))


def _quarter_turns(frame: Any) -> int:
    return round(frame.rotation / 90)


class VideoWriter:
    """Encodes frames as they come. All take the size of the first, padded to be even as H.264 needs."""

    def __init__(self, container: Any, fps: float) -> None:
        self._container, self._fps = container, fps
        self._stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options=ENCODING)
        codec = self._stream.codec_context
        codec.thread_type, codec.thread_count = "FRAME", usable_cores()  # so it encodes while the next is drawn
        codec.time_base, codec.colorspace, codec.gop_size = TICK, BT601, max(round(4 * fps), 30)
        self._size: tuple[int, int] | None = None
        self._count, self._stamp = 0, -1

    def write(self, image: np.ndarray, time: float | None = None) -> None:
        """`image` is (H, W, 3) BGR. `time` is in seconds; by default, frames follow at the frame rate."""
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
        frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
        self._stamp = max(round((self._count / self._fps if time is None else time) / TICK), self._stamp + 1)
        frame.pts, frame.time_base, self._count = self._stamp, TICK, self._count + 1
        self._container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        if self._size is not None:
            self._container.mux(self._stream.encode())


@contextmanager
def write_video(path: Path, fps: float, is_live: bool = False) -> Iterator[VideoWriter]:
    """An H.264 mp4 that browsers play. A live one is written in fragments, so that it outlasts even a crash."""
    options = IN_FRAGMENTS if is_live else {"movflags": "+faststart"}
    with whole_file(path) as partial, av.open(str(partial.absolute()), "w", "mp4", options) as container:
        container.metadata["comment"] = VIDEO_COMMENT
        writer = VideoWriter(container, fps)
        try:
            yield writer
        finally:
            writer.flush()
