"""A network camera on loopback, whose faults a test chooses. Each frame shows its own number."""

import re
import socket
import socketserver
import struct
import threading
import time
from fractions import Fraction
from functools import cache

import av
import numpy as np

FPS, KEY_EVERY, LENGTH, WIDTH, HEIGHT = 30, 6, 240, 192, 96
TEXTURE = np.random.default_rng(0).integers(0, 120, (HEIGHT // 4, WIDTH // 4), np.uint8).repeat(4, 0).repeat(4, 1)
SDP = "v=0\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"


def picture(number):
    """A sliding texture, with the number's bits along the top."""
    image = np.roll(TEXTURE, 3 * number, 1)
    image[:16, :128] = np.repeat(255 * (number >> np.arange(8) & 1), 16)
    return np.dstack([image] * 3)


def number_of(image):
    return int((image[8, 8:128:16, 0] > 127) @ 2 ** np.arange(8))


def is_sound(image):
    """No block is far from the picture that it claims to be."""
    errors = abs(image.astype(int) - picture(number_of(image)))
    return errors.reshape(HEIGHT // 16, 16, WIDTH // 16, -1).mean((1, 3)).max() < 8


@cache
def encoded(codec):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.time_base = WIDTH, HEIGHT, Fraction(1, FPS)
    encoder.pix_fmt, encoder.thread_count = "yuv420p" if codec == "libx264" else "yuvj420p", 1
    encoder.options = {"qmin": "2", "qmax": "2"}
    if codec == "libx264":
        encoder.options = {"preset": "superfast", "tune": "zerolatency", "crf": "12", "g": str(KEY_EVERY)}
        encoder.options["sc_threshold"] = "0"
    frames = [av.VideoFrame.from_ndarray(picture(number), "bgr24") for number in range(LENGTH)]
    return [bytes(packet) for frame in [*frames, None] for packet in encoder.encode(frame)]


class Camera(socketserver.ThreadingTCPServer):
    """Speaks RTSP over TCP, or MJPEG over HTTP. `faults` are by frame: reset, close, stall, garble or quit."""

    daemon_threads = True

    def __init__(self, scheme="rtsp", faults=None, fps=FPS):
        super().__init__(("127.0.0.1", 0), _Session)
        self.faults, self.fps, self.is_off = dict(faults or {}), fps, False
        self.frames = encoded("libx264" if scheme == "rtsp" else "mjpeg")
        self.url = f"{scheme}://me:secret@127.0.0.1:{self.server_address[1]}/user=me&password=secret?key=secret"
        self.started = None
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.is_off = True
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up."""


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        while not self.server.is_off and (request := b"".join(iter(self._line, b"")).decode()):
            if request.startswith("GET"):
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=x\r\n\r\n")
                return self._play(self._parts)
            body = SDP * request.startswith("DESCRIBE")
            echoed = "".join(re.findall(r"(?:CSeq|Transport): .*\n", request))
            self.wfile.write(
                f"RTSP/1.0 200 OK\r\n{echoed}Session: 1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if request.startswith("PLAY"):
                self.sequence = 0
                return self._play(self._rtp)

    def _line(self):
        return line if (line := self.rfile.readline()).strip() else b""

    def _play(self, pack):
        camera = self.server
        camera.started = camera.started or time.monotonic()
        number = first = int((time.monotonic() - camera.started) * camera.fps)
        while not camera.is_off:
            time.sleep(max(camera.started + number / camera.fps - time.monotonic(), 0))
            frame, fault = camera.frames[number % len(camera.frames)], camera.faults.pop(number, None)
            if fault == "garble":
                frame = frame[: len(frame) // 3] + np.random.default_rng(0).bytes(len(frame) // 3)
            content = pack(frame[: len(frame) // 2] if fault in ("reset", "close", "stall") else frame, number - first)
            self.wfile.write(content)
            if fault == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()
            if fault == "stall":
                self.rfile.read()
            if fault and fault != "garble":
                camera.is_off = fault == "quit"
                return
            number += 1

    def _parts(self, frame, _):
        return b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(frame), frame)

    def _rtp(self, frame, count):
        """Each NAL unit in fragments, as RFC 6184's FU-A. The clock starts anew with each session."""
        content = b""
        for unit in filter(None, re.split(b"\0?\0\0\1", frame)):
            for start in range(1, len(unit), 1400):
                flags = (start == 1) << 7 | (start + 1400 >= len(unit)) << 6
                packet = struct.pack(">BBHII", 128, 96, self.sequence % 2**16, count * 90_000 // self.server.fps, 1)
                packet += bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 31]) + unit[start : start + 1400]
                content, self.sequence = content + struct.pack(">cBH", b"$", 0, len(packet)) + packet, self.sequence + 1
        return content
