"""What `track` writes, and what it leaves alone."""

import os
import signal
import subprocess
import sys
import time
import xml.etree.ElementTree as xml
from contextlib import suppress

import av
import numpy as np
import pandas as pd
import pytest
from conftest import fresh, walkers, write_mot
from test_cli import cli, refused, save_video

from mmdiffusiontrack import InputError, create_tracker, track_video
from mmdiffusiontrack.detectors.libraries import FunctionDetector
from mmdiffusiontrack.errors import InputWarning
from mmdiffusiontrack.io.mot import read_tracks
from mmdiffusiontrack.io.ownership import is_ours

EVERYTHING = ("--appearance", "none", "--video", "--json", "--csv", "--cvat")
AWKWARD_NAME = '@vélo; "red" <&>'


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A video of 12 frames at 10 a second. One object moves 3 right and 4 down a frame; one stands, but for a gap."""
    monkeypatch.chdir(tmp_path)
    save_video(tmp_path / "a.avi", range(0, 1200, 100))
    rows = [(frame, -1, 3 * frame, 4 * frame, 30, 60, 0.9, 1, -1, -1) for frame in range(1, 13)]
    rows += [(frame, -1, 200, 10, 30, 60, 0.8, 2, -1, -1) for frame in (1, 2, 3, 4, 7, 8, 9)]
    np.savetxt("d.txt", rows, "%g", ",")
    return tmp_path


def track(*options):
    cli("track", "a.avi", "--detections", "d.txt", "--fps", 10, "--set", "correct_boxes=False", *EVERYTHING, *options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_tables_hold_times_names_and_paths(desk):
    track("--class-names", "car", AWKWARD_NAME, "--out", "out")
    boxes, results = pd.read_csv("out/a.csv"), np.loadtxt("out/a.txt", delimiter=",")
    assert ",".join(boxes.columns) == "frame,time,id,class,score,left,top,width,height"
    np.testing.assert_allclose(boxes[["frame", "id", "left", "top", "width", "height", "score"]], results[:, :7])
    np.testing.assert_allclose(boxes.time, (boxes.frame - 1) / 10)
    assert pd.read_csv("out/a.tracks.csv").values.tolist() == [
        [1, "car", 0, 1.1, 11 * 5, 1, 12, 12],
        [2, f"'{AWKWARD_NAME}", 0, 0.8, 0, 1, 9, 7],  # no formula
    ]


def test_cvat_counts_from_0_and_is_told_when_an_object_is_gone(desk):
    track("--class-names", "car", AWKWARD_NAME, "--out", "out")
    root = xml.parse("out/a.xml")
    assert {label.text for label in root.findall("meta/task/labels/label/name")} == {"car", AWKWARD_NAME}
    assert [root.findtext(f"meta/task/{key}") for key in ("size", "original_size/width")] == ["12", "96"]
    mover, stander = root.findall("track")
    assert [float(mover[-1].get(key)) for key in ("frame", "xtl", "ytl", "xbr", "ybr")] == [11, 36, 48, 66, 108]
    outside = {int(box.get("frame")): int(box.get("outside")) for box in stander}
    assert stander.get("label") == AWKWARD_NAME and outside == {0: 0, 1: 0, 2: 0, 3: 0, 4: 1, 6: 0, 7: 0, 8: 0, 9: 1}


def test_detections_without_classes_take_the_first_name(tmp_path):
    path = write_mot(tmp_path / "in/d.txt", walkers(5))
    cli("track", "--detections", path, "--class-names", "bee", "--csv", "--out", tmp_path)
    assert set(pd.read_csv(tmp_path / "d.csv")["class"]) == {"bee"}


def test_python_writes_what_the_command_does(desk):
    track("--out", "command")
    options = dict(detections="d.txt", fps=10, appearance="none", correct_boxes=False)
    assert len(list(track_video("a.avi", out="python", formats=["video", "json", "csv", "cvat"], **options))) == 12
    assert contents(desk / "python") == contents(desk / "command")
    (desk / "python/a.txt").write_text("mine")
    for message, more in {"not a result": dict(out="python"), "need a folder": dict(formats="csv")}.items():
        with pytest.raises(InputError, match=message):
            track_video("a.avi", **more, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1,1,10,10,30,60,1,1,1\n"),
        ("a.txt", "1,1,3.00,4.00,30.00,60.00,0.900,1,-1,-1\n2,1,6,8,30,60,1,1,-1,-1\n"),  # ours, corrected
        ("a.csv", "frame,time,id,class,score,left,top,width,height\n1,0,1,car,0.9,3,4,30,60\n"),  # saved by Excel
        ("a.tracks.csv", "id,note\n"),
        ("a.jsonl", '{"frame": 1}\n'),
        ("a.xml", "<annotations/>"),
        ("a.mp4", None),
    ],
)
def test_a_file_of_the_users_is_replaced_only_on_request(desk, name, content):
    (desk / name).write_text(content) if content else save_video(desk / name, [0, 40])
    before = contents(desk)
    with pytest.raises(SystemExit, match=f"{name} exists.*--overwrite"):
        track("--out", ".")
    assert contents(desk) == before
    track("--out", ".", "--overwrite")
    assert is_ours(desk / name) and (desk / name).read_bytes() != before[name]


def test_a_rerun_knows_our_results_without_the_cache(desk, monkeypatch, capsys):
    for index in range(2):
        monkeypatch.setenv("XDG_CACHE_HOME", str(desk / f".cache{index}"))
        cli("track", ".", "--detections", "d.txt", *EVERYTHING, "--class-names", "car", AWKWARD_NAME, "--out", ".")
        assert "2 tracks in 12 frames" in capsys.readouterr().out


def test_a_change_to_one_yolo_label_is_tracked_again(desk, capsys):
    (desk / "labels").mkdir()
    for score, said in ((0.9, "1 tracks"), (None, "up to date"), (0.01, "0 tracks")):
        for frame in range(1, 13) if score else ():
            (desk / f"labels/a_{frame}.txt").write_text(f"0 0.5 0.5 0.2 0.6 {score}\n")
        cli("track", "a.avi", "--detections", "labels", *EVERYTHING, "--out", "out")
        assert said in capsys.readouterr().out


def test_a_video_of_the_first_release_is_ours(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast", "crf": "22"}, width=64, height=64)
        for frame in (av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8), "bgr24"), None):
            container.mux(stream.encode(frame))
    assert not is_ours(tmp_path / "a.mp4")
    (tmp_path / "a.txt").write_text("1,1,400.00,300.00,30.00,80.00,0.900,1,-1,-1\n")
    assert is_ours(tmp_path / "a.mp4")


def test_a_submission_replaces_its_copies_but_no_real_result(tmp_path, capsys):
    def submit(detector, seed, *options):
        path = write_mot(tmp_path / f"MOT17-01-{detector}.txt", walkers(9, seed=seed))
        cli("track", "--detections", path, "--out", tmp_path / "out", *options)
        return [contents(tmp_path / "out").get(f"MOT17-01-{kind}.txt") for kind in ("DPM", "FRCNN", "SDP")]

    real = submit("SDP", 0)[2]
    for seed in (1, 2):
        dpm, frcnn, sdp = submit("FRCNN", seed, "--submission")
        assert dpm == frcnn != sdp == real and "MOT17-01-SDP.txt is a result of its own" in capsys.readouterr().err


def test_a_second_run_into_one_file_is_refused(desk):
    first = track_video("a.avi", detections="d.txt", appearance="none", out="out")
    next(first)
    refused("Another run is writing", "track", "a.avi", "--detections", "d.txt", "--out", "out", "--overwrite")
    assert len(list(first)) == 11 and len(read_tracks(desk / "out/a.txt")) == 19
    assert list(contents(desk / "out")) == ["a.txt"]


@pytest.mark.parametrize(
    ("stop", "workers", "send"),
    [(signal.SIGTERM, 1, os.kill), (signal.SIGTERM, 2, os.kill), (signal.SIGINT, 2, os.killpg)],
)
def test_a_signal_stops_every_process_and_leaves_no_result_that_seems_whole(tmp_path, stop, workers, send):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text("1,-1,0,0,40,100,0.9\n9000000,-1,0,0,40,100,0.9\n")
    out = tmp_path / "out"
    command = [sys.executable, "-m", "mmdiffusiontrack", "track", "--detections", tmp_path, "--json", "--out", out]
    process = subprocess.Popen([*command, f"--workers={workers}"], stderr=subprocess.PIPE, start_new_session=True)
    try:
        while process.poll() is None and len(list(out.glob("*.jsonl.partial"))) < workers:
            time.sleep(0.05)
        send(process.pid, stop)
        said = process.communicate(timeout=30)[1]  # the pipe ends only once every worker has
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert (process.returncode, said) == (128 + stop, b"Interrupted.\n")
    assert {path.suffix for path in out.iterdir()} <= {".partial", ".lock"}


def test_a_stop_does_not_wait_for_the_frames_read_ahead(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    detector, started = FunctionDetector(print), []
    detector.may_skip, detector.prepare = True, lambda image, _: started.append(image) or time.sleep(0.2)
    frames = detector.looking_ahead((number, number / 30) for number in range(99))
    next(frames)
    frames.close()
    assert len(started) < 9  # of 18


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (None, {}, "found nothing. The model knows only person, car. .*--detector"),
        ([[9, 9, 30, 50, 0.9, 1]], dict(classes=["person"]), "of the classes person, only of car"),
        ([[9, 9, 30, 50, 0.02, 1]], {}, "score 0.02 at most"),
    ],
)
def test_a_run_that_finds_nothing_says_why(desk, rows, options, said):
    settings = dict(class_names=["person", "car"], appearance="none", detection_score=0, **options)
    with pytest.warns(InputWarning, match=said):
        list(track_video("a.avi", create_tracker(detector=lambda image: rows, **settings)))


def test_onnx_runtime_is_imported_with_its_telemetry_off(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = """
import os, sys
def note(event, details):
    if event == "import" and details[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
    if event.startswith("socket."):
        print(event)
sys.addaudithook(note)
from mmdiffusiontrack import create_tracker
create_tracker().update([[9, 9, 30, 50, 0.9]])
"""
    assert fresh("-c", code) == "1\n"
