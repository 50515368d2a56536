"""The connection to a camera or a stream, kept up by a thread of its own."""

import sys
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

import av

from mmdiffusiontrack.errors import InputError, without_secrets
from mmdiffusiontrack.io.damage import byte_count
from mmdiffusiontrack.io.video import frame_rate, has_stamps, pixel_aspect, video_stream

OPEN_SECONDS, STALL_SECONDS, RETRY_SECONDS = 20.0, 5.0, 0.25
PLAYLISTS = (".m3u8", ".mpd")  # their frames come many seconds' worth at a time
MAX_LAG = 0.3  # seconds from a frame's arrival to its tracks, beyond which a later frame is taken
MAX_WAITING = 2000  # packets, for a stream with few keyframes
SETTLE_SECONDS = 0.02  # until then, a packet may turn out to be a broken connection's last, or the first of a burst
# Over UDP, any hiccup garbles the picture. And the shorter the probing, the sooner tracking goes on.
OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "300000"}


class Arrival(NamedTuple):
    packet: Any
    decoder: Any  # of its connection
    is_stamped: bool
    stamp: float | None  # seconds on the camera's clock
    time: float  # seconds on ours
    follows_gap: bool  # whether the packets before it were dropped

    def ahead_of(self, earlier: "Arrival") -> float:
        """In seconds on the camera's clock; 0 if that is unknown."""
        if self.decoder is not earlier.decoder or self.stamp is None or earlier.stamp is None:
            return 0.0
        return self.stamp - earlier.stamp


class Receiver:
    """Takes in packets as fast as they come, so that none piles up unseen. It connects again after any fault.

    Attributes:
        opened: Done once the first connection stands, which sets the rest. Waiting for it can be interrupted.
        recording: The open container, if the video has an end and so waits for its reader. The thread then ends.
        fps, pixel_aspect: As for a `VideoReader`.
    """

    def __init__(self, address: str, patience: float) -> None:
        self.address, self.patience = address, patience
        self.name = f"camera {address}" if address.isdigit() else without_secrets(address)
        self.opened: Future[None] = Future()
        self.has_ended = self.is_closed = False
        self.newest: Arrival | None = None
        self._waiting: deque[Arrival] = deque()
        self._changed = threading.Condition()
        self._is_playlist = any(suffix in address.lower() for suffix in PLAYLISTS)
        threading.Thread(target=self._run, daemon=True).start()

    def take(self, timeout: float) -> Arrival | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout):
                return None
            young = self._waiting[0].time + SETTLE_SECONDS - time.monotonic()
        time.sleep(max(young, 0))
        with self._changed:
            return self._waiting.popleft() if self._waiting else None

    def lag(self, arrival: Arrival) -> float:
        """How far it is behind the camera, in seconds."""
        return max((self.newest or arrival).ahead_of(arrival), time.monotonic() - arrival.time)

    def _run(self) -> None:
        try:
            stream = self._connect()
            self.recording = stream.container if stream.container.duration or byte_count(stream.container) else None
            self.fps, self.pixel_aspect, self._heard = frame_rate(stream), pixel_aspect(stream), time.monotonic()
        except Exception as error:
            return self.opened.set_exception(error)
        self.opened.set_result(None)
        try:
            while self.recording is None and not self.is_closed:
                with suppress(av.FFmpegError, InputError):
                    self._receive(stream or self._connect())
                if time.monotonic() - self._heard >= self.patience:
                    break
                stream = None
                time.sleep(RETRY_SECONDS)
        finally:
            self.has_ended = True

    def _connect(self) -> Any:
        try:
            if self.address.isdigit():
                container = _open_camera(self.address)
            else:
                timeout = OPEN_SECONDS, OPEN_SECONDS if self._is_playlist else STALL_SECONDS
                container = av.open(self.address, options=OPTIONS, timeout=timeout)
        except av.FFmpegError as error:  # which holds the whole address
            reason = error.strerror
        else:
            return video_stream(container, self.name)
        raise InputError(f"Cannot open {self.name} as a video: {reason}.")

    def _receive(self, stream: Any) -> None:
        decoder, is_stamped, due = stream.codec_context, has_stamps(stream.container), 0.0
        last: Arrival | None = None
        try:
            for packet in stream.container.demux(stream):
                now = time.monotonic()
                # After a timeout, FFmpeg hands over the part of a frame that it has.
                if self.is_closed or (last and not self._is_playlist and now - last.time >= STALL_SECONDS):
                    return
                if not packet.size:
                    continue
                stamp = float(packet.dts * packet.time_base) if is_stamped and packet.dts is not None else None
                arrival = Arrival(packet, decoder, is_stamped, stamp, now, last is None)
                if self._is_playlist and last:  # played at its own pace
                    due = max(due + min(max(arrival.ahead_of(last), 0), 1), now - MAX_LAG / 2)
                    time.sleep(max(due - now, 0))
                    arrival = arrival._replace(time=time.monotonic())
                self._add(last := arrival)
        finally:
            with self._changed:
                if self._waiting and self._waiting[-1].packet is (last and last.packet):
                    self._waiting.pop()  # it may be cut short, which decoders do not always see
            stream.container.close()

    def _add(self, arrival: Arrival) -> None:
        with self._changed:
            self.newest, self._heard, waiting = arrival, arrival.time, self._waiting
            if len(waiting) > MAX_WAITING or (
                arrival.packet.is_keyframe and waiting and self.lag(waiting[0]) > MAX_LAG
            ):
                waiting.clear()
                self.newest = arrival = arrival._replace(follows_gap=True)
            waiting.append(arrival)
            self._changed.notify()


def _open_camera(number: str) -> Any:
    if sys.platform == "win32":
        return av.open(number, format="vfwcap")
    if sys.platform == "darwin":
        return av.open(number, format="avfoundation", options={"framerate": "30"})
    return av.open(f"/dev/video{number}", format="v4l2")
