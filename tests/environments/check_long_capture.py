"""Ten minutes of RTSP with a slow model, three broken connections and a SIGTERM. `pytest -s` prints the figures."""

import json
import os
import signal
import subprocess
import sys
import time
import xml.etree.ElementTree as xml
from pathlib import Path

import av
import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from camera import FPS, LENGTH, Camera, is_sound, number_of

SECONDS, MODEL_SECONDS = int(os.environ.get("CAPTURE_SECONDS", 600)), 0.5
FORMATS = ("--video", "--json", "--csv", "--cvat")


def track(url, out):
    """The command, with a model that sleeps. For each frame, it prints what it saw and when all was written."""
    from mmdiffusiontrack.cli import track
    from mmdiffusiontrack.cli.main import main

    def model(image):
        time.sleep(MODEL_SECONDS)
        return [[20, 20, 50, 90, 0.9], [120, 25, 150, 85, 0.9]]

    def saved(*args):
        for frame in original(*args):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            megabytes = pages * os.sysconf("SC_PAGESIZE") / 1e6
            print(number_of(frame.image), int(is_sound(frame.image)), frame.time, time.monotonic(), megabytes)
            yield frame

    create, original = track.create_tracker, track.saved
    track.create_tracker, track.saved = lambda _, **options: create(detector=model, **options), saved
    main(["track", url, *FORMATS, "--out", out])


def test_a_long_capture(tmp_path):
    faults = {FPS * SECONDS * part // 4: fault for part, fault in enumerate(("reset", "stall", "close"), 1)}
    with Camera(faults=faults) as camera, (tmp_path / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, __file__, camera.url, tmp_path], stdout=log)
        while camera.started is None and process.poll() is None:
            time.sleep(0.1)
        time.sleep(SECONDS)
        process.send_signal(signal.SIGTERM)
        asked, status = time.monotonic(), process.wait(30)
        stopping = time.monotonic() - asked
    *lines, summary = (tmp_path / "log").read_text().splitlines()
    numbers, sound, times, written, megabytes = np.loadtxt(lines).T
    # The pictures repeat, so the run's own times tell which round each is of.
    taken = (numbers + LENGTH * np.round((times * FPS + numbers[0] - numbers) / LENGTH)) / FPS
    delays, errors = written - camera.started - taken, times - (taken - taken[0])
    early, late = np.median(megabytes[len(lines) // 10 : len(lines) // 5]), megabytes[-1]
    print(f"\n{summary}\nCorrupt frames: {(sound == 0).sum():.0f}. Stopped in {stopping:.2f} s.")
    print(f"Delay: median {np.median(delays):.2f} s, first {delays[0]:.2f} s, longest after {delays[1:].max():.2f} s.")
    print(f"Times are within {abs(errors).max():.3f} s. Longest gaps: {np.sort(np.diff(times))[-3:].round(1)} s.")
    print(f"Memory: {early:.1f} MB early, {late:.1f} MB at the end.")

    assert status == 0 and not camera.faults and taken[-1] > SECONDS - 2
    assert sound.all() and delays.min() > MODEL_SECONDS and delays[1:].max() < 1 and abs(errors).max() < 0.2
    assert late < early + 5
    frames = [json.loads(line) for line in (tmp_path / "stream.jsonl").read_text().splitlines()]
    with av.open(str(tmp_path / "stream.mp4")) as video:
        np.testing.assert_allclose([frame.time for frame in video.decode(video=0)], times, atol=1e-3)
    boxes = xml.parse(tmp_path / "stream.xml").findall("track/box[@outside='0']")
    tables = pd.read_csv(tmp_path / "stream.csv"), np.loadtxt(tmp_path / "stream.txt", delimiter=","), boxes
    assert len(frames) == len(lines) and {len(rows) for rows in tables} == {sum(len(f["tracks"]) for f in frames)}
    assert not list(tmp_path.glob("*.partial"))


if __name__ == "__main__":
    track(*sys.argv[1:])
