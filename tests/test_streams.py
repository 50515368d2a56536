"""Live sources, against a camera on loopback."""

import json
import signal
import subprocess
import sys
import time
import xml.etree.ElementTree as xml
from itertools import islice

import av
import numpy as np
import pandas as pd
import pytest
from camera import FPS, KEY_EVERY, LENGTH, Camera, is_sound, number_of
from conftest import walkers, write_mot
from test_cli import cli

from mmdiffusiontrack import Tracker, track_video
from mmdiffusiontrack.errors import InputWarning, without_secrets
from mmdiffusiontrack.io.mot import read_tracks
from mmdiffusiontrack.io.video import VideoReader


def walker(image):
    return [[number_of(image), 20, number_of(image) + 30, 90, 0.9]]


def watch(camera, until, detector=walker):
    """The numbers and tracks of the frames up to `until`, which must all be sound."""
    seen = []
    for image, tracks in track_video(camera.url, detector=detector, appearance="none", reconnect=5):
        assert is_sound(image), number_of(image)
        seen.append((number_of(image), tracks))
        if number_of(image) >= until:
            return np.array([number for number, _ in seen]), [tracks for _, tracks in seen]


@pytest.mark.parametrize(("scheme", "fault"), [("rtsp", "reset"), ("rtsp", "stall"), ("http", "close")])
def test_a_broken_connection_keeps_ids_and_times(scheme, fault, monkeypatch):
    monkeypatch.setattr("mmdiffusiontrack.io.receiver.STALL_SECONDS", 0.4)
    with Camera(scheme, {25: fault}) as camera, pytest.warns(InputWarning, match="was lost from") as caught:
        numbers, results = watch(camera, 70)
    assert numbers[0] < 25 and "secret" not in str([str(warning.message) for warning in caught])
    assert {track_id for tracks in results for track_id in tracks.ids} == {1} and len(results[-1])
    np.testing.assert_allclose([tracks.time for tracks in results], (numbers - numbers[0]) / FPS, atol=0.4)


def test_frames_after_a_bad_one_wait_for_a_keyframe():
    bad = 4 * KEY_EVERY
    with Camera(faults={bad: "garble"}) as camera, pytest.warns(InputWarning, match="damaged frame"):
        numbers, _ = watch(camera, bad + 2 * KEY_EVERY)
    assert numbers[0] < bad and not set(numbers) & set(range(bad, bad + KEY_EVERY))


@pytest.mark.parametrize("fps", [30, 60])
def test_a_slow_model_gets_the_newest_frames_at_their_true_times(fps):
    with Camera(fps=fps, faults={LENGTH - 1: "quit"}) as camera:
        numbers, results = watch(camera, 1.8 * fps, lambda image: time.sleep(0.3) or walker(image))
    assert np.diff(numbers)[1:].min() > 4
    np.testing.assert_allclose([tracks.time for tracks in results], (numbers - numbers[0]) / fps, atol=1e-3)


def test_a_stream_that_stays_silent_ends_and_no_capture_replaces_another(tmp_path, capsys):
    detections, out = write_mot(tmp_path / "d.txt", walkers(99)), tmp_path / "out"
    for _ in range(2):
        with Camera(faults={20: "quit"}) as camera:
            cli("track", camera.url, "--detections", detections, "--reconnect", 0.1, "--out", out, "--overwrite")
    assert sorted(path.name for path in out.iterdir()) == ["stream-2.txt", "stream.txt"]
    assert len(read_tracks(out / "stream.txt")) and capsys.readouterr().err.count("has ended") == 2


def test_a_capture_outlasts_a_failing_model(tmp_path, monkeypatch):
    update, calls = Tracker.update, iter(range(5))
    monkeypatch.setattr(Tracker, "update", lambda *args, **kwargs: [0][next(calls, 5) // 5] or update(*args, **kwargs))
    with Camera() as camera, pytest.raises(IndexError):
        cli("track", camera.url, "--detections", write_mot(tmp_path / "d.txt", walkers()), "--video", "--out", tmp_path)
    assert read_tracks(tmp_path / "stream.txt").last_frame == len(list(VideoReader(tmp_path / "stream.mp4"))) == 5


def test_leaving_the_loop_finishes_a_capture(tmp_path):
    with Camera() as camera:
        frames = track_video(camera.url, detector=walker, appearance="none", out=tmp_path, formats="video")
        assert len(list(islice(frames, 4))) == 4
        del frames
    assert read_tracks(tmp_path / "stream.txt").last_frame == len(list(VideoReader(tmp_path / "stream.mp4"))) == 4


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_whole_results_that_agree(tmp_path, stop):
    detections, out = write_mot(tmp_path / "d.txt", walkers(900)), tmp_path / "out"
    with Camera() as camera:
        command = [sys.executable, "-m", "mmdiffusiontrack", "track", camera.url, "--detections", detections]
        command += ["--appearance", "none", "--video", "--json", "--csv", "--cvat", "--out", out]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        while process.poll() is None and sum(path.stat().st_size for path in out.glob("*.jsonl.partial")) < 3000:
            time.sleep(0.05)
        process.send_signal(stop)
        said = process.communicate(timeout=30)[0]
    assert process.returncode == 0 and b"5 tracks" in said
    assert not any(b"secret" in content for content in (said, *(path.read_bytes() for path in out.iterdir())))
    times = [json.loads(line)["time"] for line in (out / "stream.jsonl").read_text().splitlines()]
    with av.open(str(out / "stream.mp4")) as video:
        assert video.streams.video[0].frames == len(times)
        np.testing.assert_allclose([frame.time for frame in video.decode(video=0)], times, atol=1e-3)
    rows = len(read_tracks(out / "stream.txt"))
    assert len(pd.read_csv(out / "stream.csv")) == len(xml.parse(out / "stream.xml").findall("track/box")) == rows
    assert len(list(out.iterdir())) == 6


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://me:secret@camera:554/main?key=secret", "rtsp://camera:554"),
        ("rtsp://me:se@cret@[::1]/main", "rtsp://[::1]"),
        ("rtsp://camera/user=me_password=secret_channel=1.sdp", "rtsp://camera"),
        ("rtmp://camera/live/secret#secret", "rtmp://camera"),
        ("rtsp:/me:secret@camera/main", "rtsp:/camera"),
        ("rtsp://me:12/secret@camera/main", "the address"),
        ("http://camera/video?password=a@secret", "the address"),
        ("rtsp://me:secret", "the address"),
        ("me:secret@camera/main", "the address"),
        ("C:/videos/a.mp4", "C:/videos/a.mp4"),
        ("clips/me@home 1.mp4", "clips/me@home 1.mp4"),
    ],
)
def test_only_an_address_s_host_is_shown(address, shown):
    assert without_secrets(address) == shown


@pytest.mark.parametrize("words", ["URL --model sort", "a.mp4 URL", "--detections URL", "URL/ --detections d.txt"])
def test_no_refusal_shows_a_password(tmp_path, words, capsys, monkeypatch):
    monkeypatch.chdir(write_mot(tmp_path / "d.txt", walkers(1)).parent)
    with Camera() as camera, pytest.raises(SystemExit) as refusal:
        camera.is_off = True
        cli("track", *words.replace("URL", camera.url).split(), "--out", "out")
    said = f"{refusal.value} {capsys.readouterr()}"
    assert "127.0.0.1" in said and "secret" not in said
