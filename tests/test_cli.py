import http.server
import json
import re
import subprocess
import sys
import threading
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
import pytest
from conftest import ROOT, walkers, write_mot

from mmdiffusiontrack import Tracker, create_tracker
from mmdiffusiontrack.cli.main import main
from mmdiffusiontrack.io.mot import read_tracks
from mmdiffusiontrack.io.video import VideoReader, write_video


def cli(*arguments):
    main([str(argument) for argument in arguments])


def refused(message, *arguments):
    with pytest.raises(SystemExit, match=message):
        cli(*arguments)


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def save_video(path, milliseconds, rotation=0):
    """Noisy 96x64 frames, with a white patch at the top left as stored."""
    with av.open(str(path), "w", options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream("libx264", 25, width=96, height=64)
        stream.codec_context.time_base = stream.time_base = Fraction(1, 1000)
        for index, stamp in enumerate(milliseconds):
            image = np.random.default_rng(index).integers(0, 100, (64, 96, 3), np.uint8)
            image[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if rotation:  # as phones do: a quarter turn clockwise in the track header's matrix
        content = bytearray(path.read_bytes())
        start = content.index(b"tkhd") + 44
        content[start : start + 20] = np.array([0, 1 << 16, 0, -(1 << 16), 0], ">i4").tobytes()
        path.write_bytes(content)
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "résultats 1"


def test_help_imports_nothing_heavy():
    code = "import sys; from mmdiffusiontrack.cli.main import main\n"
    code += "try: main(['track', '-h'])\nfinally: print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--detections" in output and not {"numpy", "torch"} & set(output.split())


def test_detections_to_scores(tmp_path, out, capsys):
    for name, seed in (("a", 0), ("b", 1)):
        write_mot(tmp_path / f"gt/{name}/gt/gt.txt", walkers(seed=seed), with_ids=True)
        write_mot(tmp_path / f"detections/{name}.txt", walkers(seed=seed))
    cli("track", "--detections", tmp_path / "detections", "--out", out, "--set", "correct_boxes=False")
    assert "5 tracks in 40 frames" in capsys.readouterr().out
    cli("eval", tmp_path / "gt", out, "--json")
    assert json.loads(capsys.readouterr().out)["HOTA"] == pytest.approx(100)


@pytest.mark.parametrize("model", ["trackflow", "bytetrack-trackflow"])
def test_the_command_equals_the_api_through_gaps_and_classes(tmp_path, out, model, capsys):
    frames = [rows[: 0 if 10 <= index < 14 or 20 <= index < 60 else 5] for index, rows in enumerate(walkers(70))]
    frames[5][2, 2] = np.nan
    path = write_mot(tmp_path / "seq/det/det.txt", frames, tail="3,-1,-1")
    (tmp_path / "seq/seqinfo.ini").write_text("[Sequence]\nframeRate=10")
    cli("track", path.parents[1], "--model", model, "--out", out, "--json")
    assert capsys.readouterr().err.count("NaN") == 1
    results, tracker = read_tracks(out / "seq.txt"), create_tracker(model, fps=10)
    with pytest.warns(UserWarning):
        expected = [tracker.update(np.round(rows, 2)).ids.tolist() for rows in frames]
    assert [results.ids[rows].tolist() for rows in results.slices(np.arange(1, 71))] == expected
    assert set(results.classes) == {3}
    assert [[t["id"] for t in line["tracks"]] for line in json_lines(out / "seq.jsonl")] == expected


@pytest.mark.parametrize(
    ("model", "scale", "said"),
    [
        ("trackflow", 100, "were read as percentages"),
        ("trackflow", 0.02, "0 tracks.*score 0.02 at most.*--set min_score=0.005"),
        ("bytetrack", 0.3, "0 tracks.*score 0.28 at most.*--set init_track_thr="),
    ],
)
def test_a_run_says_how_it_read_the_scores_and_why_it_found_nothing(tmp_path, out, capsys, model, scale, said):
    path = write_mot(tmp_path / "a.txt", [rows * [1, 1, 1, 1, scale] for rows in walkers()])
    cli("track", "--detections", path, "--model", model, "--out", out)
    assert re.search(said, "".join(capsys.readouterr()))
    assert len(set(read_tracks(out / "a.txt").ids)) == (5 if scale > 1 else 0)


def test_empty_files_far_frames_gap_filling_and_submission(tmp_path, out):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/MOT17-01-SDP.txt").write_text("")
    (tmp_path / "in/far.txt").write_text("".join(f"{frame},-1,0,0,40,100,0.9\n" for frame in (1, 2, 3, 6, 9_000_000)))
    cli("track", "--detections", tmp_path / "in", "--out", out, "--fill-gaps", 0.2, "--submission")
    assert read_tracks(out / "far.txt").frames.tolist()[:6] == [1, 2, 3, 4, 5, 6]
    assert sorted(path.stem for path in out.iterdir()) == ["MOT17-01-DPM", "MOT17-01-FRCNN", "MOT17-01-SDP", "far"]


def test_no_input_is_overwritten_and_bad_requests_are_named(tmp_path, out):
    path = write_mot(tmp_path / "a.txt", walkers(9))
    before, video = path.read_bytes(), save_video(tmp_path / "v.mp4", [0, 40])
    refused("is an input", "track", "--detections", path, "--out", tmp_path)
    refused("is an input", "track", video, "--video", "--out", tmp_path)
    refused("Cannot write", "track", "--detections", path, "--out", path / "below")
    refused("does not exist", "track", tmp_path / "missing.mp4", "--out", out)
    refused("needs --detections", "track", video, "--model", "trackflow", "--out", out)
    refused("has no frames", "track", "--detections", path, "--video", "--out", out)
    refused(r"a\.txt, line 11: frame 3 .* 1 to 2", "track", video, "--detections", path, "--out", out)
    assert path.read_bytes() == before


def test_an_interrupt_keeps_finished_results_whole(tmp_path, out, monkeypatch):
    for name in "ab":
        write_mot(tmp_path / f"in/{name}.txt", walkers(150))
    calls, update = iter(range(1000)), Tracker.update

    def interrupted(*args, **kwargs):
        if next(calls) == 280:
            raise KeyboardInterrupt
        return update(*args, **kwargs)

    monkeypatch.setattr(Tracker, "update", interrupted)
    refused("130", "track", "--detections", tmp_path / "in", "--out", out)
    assert sorted(path.name for path in out.iterdir()) == ["a.txt", "b.txt.partial"]
    assert len(read_tracks(out / "a.txt")) == 750


def test_a_phones_video_is_upright_with_its_own_times(tmp_path, out):
    video = save_video(tmp_path / "my clip: 1.mp4", [0, 40, 80, 300, 330], rotation=90)
    assert all(image.shape == (96, 64, 3) and image[:12, -12:].min() > 200 for image, _ in VideoReader(video))
    cli("track", video, "--detections", write_mot(tmp_path / "d.txt", walkers(5)), "--video", "--json", "--out", out)
    assert [line["time"] for line in json_lines(out / "my clip: 1.jsonl")] == [0, 0.04, 0.08, 0.3, 0.33]
    stream = av.open(str(out / "my clip: 1.mp4")).streams.video[0]
    codec = stream.codec_context
    assert (stream.frames, codec.width, codec.name, codec.pix_fmt) == (5, 64, "h264", "yuv420p")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_truncated_video_never_passes_for_whole(tmp_path, out, suffix):
    video = save_video(tmp_path / f"v.{suffix}", range(0, 4000, 40))
    assert len(list(VideoReader(video))) == 100
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    refused(
        rf"v\.{suffix}",
        "track",
        video,
        "--detections",
        write_mot(tmp_path / "d.txt", walkers(5)),
        "--video",
        "--out",
        out,
    )
    assert not (out / "v.txt").exists() and not (out / "v.mp4").exists()


def test_odd_and_changing_sizes_are_written(tmp_path):
    with write_video(tmp_path / "v.mp4", 29.97) as video:
        for shape in [(33, 51), (100, 40), (5, 5), (34, 52)]:
            video.write(np.full((*shape, 3), 200, np.uint8))
    assert [image.shape for image, _ in VideoReader(tmp_path / "v.mp4")] == [(34, 52, 3)] * 4


LAX = dict(detection_score=0, birth_probability=1e-9, min_score=0)  # so that noise has tracks


def test_a_stream_is_tracked_without_a_known_length(tmp_path, out):
    save_video(tmp_path / "live.ts", range(0, 200, 40))
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        settings = [f"{name}={value}" for name, value in LAX.items()]
        cli(
            "track",
            f"http://{address}/live.ts",
            "--model",
            "diffusiontrack-fast",
            "--json",
            "--out",
            out,
            "--set",
            *settings,
        )
        with pytest.raises(SystemExit, match="Cannot open") as failure:
            cli(
                "track",
                f"http://me:secret@{address}/none.ts?key=secret",
                "--detections",
                write_mot(tmp_path / "d.txt", walkers(1)),
                "--out",
                out,
            )
        server.shutdown()
    assert "secret" not in str(failure.value)
    lines = json_lines(out / "stream.jsonl")
    assert [line["frame"] for line in lines] == [1, 2, 3, 4, 5] and lines[0]["tracks"][0]["class"] == "pedestrian"


@pytest.mark.parametrize(("camera", "key"), [(["--fov", 60], "distance"), (["--distances"], "relative_distance")])
def test_a_folder_of_mixed_images_with_distances(tmp_path, out, camera, key):
    (tmp_path / "frames").mkdir()
    for name, shape in {"1.png": (61, 81), "2.JPG": (61, 81, 3), "10.png": (90, 70, 4)}.items():
        cv2.imwrite(str(tmp_path / "frames" / name), np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    options = {"model.detector.model.tracker": LAX}
    settings = [f"cfg_options={options}", "size=128"]
    chain = ROOT / "configs/distsynth/diffusiontrack_distsynth_trackflow.py"
    cli("track", tmp_path / "frames", "--model", chain, *camera, "--json", "--video", "--out", out, "--set", *settings)
    lines = json_lines(out / "frames.jsonl")
    assert len(lines) == 3 and lines[0]["tracks"][0][key] > 0
    assert len(list(VideoReader(out / "frames.mp4"))) == 3


def test_detr_tracks_a_drawn_object_out_of_the_box():
    image = np.full((200, 300, 3), (230, 200, 160), np.uint8)
    cv2.rectangle(image, (146, 130), (154, 200), (90, 90, 90), cv2.FILLED)
    angles = np.radians(np.arange(22.5, 360, 45))
    for radius, colour in ((64, (255, 255, 255)), (59, (30, 20, 200))):
        cv2.fillPoly(
            image,
            [(np.column_stack([np.cos(angles), np.sin(angles)]) * radius + [150, 80]).astype(np.int32)],
            colour,
            cv2.LINE_AA,
        )
    cv2.putText(image, "STOP", (104, 93), cv2.FONT_HERSHEY_DUPLEX, 1.2, (255, 255, 255), 3, cv2.LINE_AA)
    tracker, _ = (create_tracker("detr-trackflow", classes=["stop sign", "person"]) for _ in range(2))
    for shift in (0, 6):
        tracks = tracker.update(frame=np.roll(image, shift, 1))
    assert (tracks.ids.tolist(), tracker.class_names[tracks.labels[0]]) == ([1], "stop sign")
    np.testing.assert_allclose(tracks.bboxes[0], [97, 21, 215, 139], atol=5)


def test_any_detector_config_composes_with_any_tracker(tmp_path):
    import torch
    from mmdet.registry import MODELS
    from mmengine import Config

    (tmp_path / "yolox.py").write_text(
        "_base_ = 'mmdet::yolox/yolox_nano_8xb8-300e_coco.py'\n"
        "model = dict(bbox_head=dict(num_classes=2), test_cfg=dict(score_thr=0.5))\n"
        "test_dataloader = dict(dataset=dict(metainfo=dict(classes=('cat', 'dog'))))"
    )
    detector = MODELS.build(Config.fromfile(tmp_path / "yolox.py").model)
    for convolutions, bias in (
        (detector.bbox_head.multi_level_conv_obj, [-20, -20, 20]),
        (detector.bbox_head.multi_level_conv_cls, [[-9.0, 9]] * 3),
    ):
        for convolution, value in zip(convolutions, bias, strict=True):
            convolution.bias.data[:] = torch.tensor(value)  # the coarsest level now sees dogs everywhere
    torch.save(dict(state_dict=detector.state_dict()), tmp_path / "yolox.pth")
    for classes, count in ((["dog"], 13 * 13), (["cat"], 0)):
        tracker = create_tracker(
            tmp_path / "yolox.py", checkpoint=tmp_path / "yolox.pth", tracker="bytetrack", classes=classes
        )
        first, second = (tracker.update(frame=np.zeros((416, 416, 3), np.uint8)) for _ in range(2))
        assert sorted(first.ids) == sorted(second.ids) == list(range(1, count + 1))


def test_fit_reports_held_out_scores_and_writes_a_model(tmp_path, out):
    from mmdiffusiontrack.apis.fitting import fit

    for seed, name in enumerate("abc"):
        write_mot(tmp_path / f"gt/{name}/gt/gt.txt", walkers(seed=seed), with_ids=True)
    refused("states no frame rate", "fit", tmp_path / "gt", "--out", out)
    short = {"train_dataloader.dataset": dict(streams=4, batches=10)}
    fitted = fit(tmp_path / "gt", out, fps=30, epochs=1, trials=3, start_from="trackflow-open", cfg_options=short)
    assert fitted.held_out == ["b"] and min(fitted.before["HOTA"], fitted.after["HOTA"]) > 60
    assert fitted.after["IDSW"] < 10
    assert vars(create_tracker(out).linker.settings).items() >= fitted.settings.items()
    assert (ROOT / "mmdiffusiontrack/weights/trackflow.onnx").read_bytes() != fitted.path.read_bytes()
