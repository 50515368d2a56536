"""Video files as cameras, editors and broken transfers leave them."""

import warnings
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from conftest import walkers, write_mot
from test_cli import cli, json_lines, refused, save_video

from mmdiffusiontrack import InputError, create_tracker, track_video
from mmdiffusiontrack.errors import DamageWarning
from mmdiffusiontrack.io.sources import find_sources
from mmdiffusiontrack.io.video import VideoReader

SCENERY = cv2.resize(np.random.default_rng(0).integers(0, 255, (40, 200, 3), np.uint8), (1000, 144))
FAST = {".webm": {"deadline": "realtime"}}
CODECS = {".mpg": "mpeg2video", ".wmv": "wmv2", ".webm": "libvpx", ".3gp": "h263", ".avi": "mpeg4", ".mjpeg": "mjpeg"}


def encode(path, images=None, rate=30, aspect=None, **options):
    images = [SCENERY[:, 3 * step : 3 * step + 176].copy() for step in range(60)] if images is None else images
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(CODECS.get(path.suffix, "libx264"), rate, {"g": "10"} | FAST.get(path.suffix, {}))
        codec = stream.codec_context
        codec.height, codec.width = images[0].shape[:2]
        codec.pix_fmt = "yuvj420p" if path.suffix == ".mjpeg" else "yuv420p"
        if aspect:
            codec.sample_aspect_ratio = aspect
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", [".ts", ".m2ts", ".mpg", ".wmv", ".webm", ".flv", ".mkv", ".avi"])
def test_damage_is_named_and_a_sound_file_is_not(tmp_path, suffix, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    path = encode(tmp_path / f"v{suffix}")
    content, junk = path.read_bytes(), np.random.default_rng(1).bytes(path.stat().st_size // 5)
    half, rest = content[: len(content) // 2 + 1], content[len(content) // 2 + 1 + len(junk) :]
    with warnings.catch_warnings():
        warnings.simplefilter("error", DamageWarning)
        assert len(list(VideoReader(path, every=0))) == 60
        for damaged in (half, half + junk + rest, half + bytes(len(junk)) + rest):
            path.write_bytes(damaged)
            with pytest.raises((InputError, DamageWarning), match=f"v{suffix}"):
                list(VideoReader(path, every=0))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi", ".flv"])
@pytest.mark.filterwarnings("error::mmdiffusiontrack.errors.DamageWarning")
def test_a_pause_is_no_damage(tmp_path, suffix):
    assert len(list(VideoReader(save_video(tmp_path / f"v{suffix}", [0, 40, 80, 120, 2000, 2040, 2080])))) == 7


def test_a_recording_that_states_no_length_is_not_taken_for_whole(tmp_path):
    path = encode(tmp_path / "v.webm", live="1")
    with warnings.catch_warnings():
        warnings.simplefilter("error", DamageWarning)
        with av.open(str(path)) as container:
            largest = max(container.demux(), key=lambda packet: packet.size * (packet.pts or 0))
        assert len(list(VideoReader(path))) == 60
        path.write_bytes(path.read_bytes()[: largest.pos + largest.size // 2])
        with pytest.raises(DamageWarning, match="cut short"):
            list(VideoReader(path))


def test_a_damaged_video_is_tracked_to_its_end_and_never_up_to_date(tmp_path, capsys):
    content = (path := encode(tmp_path / "v.ts")).read_bytes()
    path.write_bytes(content[: 188 * 100] + content[188 * 105 :])
    detections = write_mot(tmp_path / "d.txt", walkers(9))
    for _ in range(2):
        cli("track", path, "--detections", detections, "--video", "--json", "--out", tmp_path)
        assert "v.ts is damaged" in capsys.readouterr().err
    assert json_lines(tmp_path / "v.jsonl")[-1]["time"] == pytest.approx(59 / 30, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options"),
    [("v.h264", {}), ("v.mp4", {"movflags": "frag_keyframe"}), ("v.mp4", {"movflags": "frag_keyframe+empty_moov"})],
)
def test_raw_and_fragmented_videos_have_their_true_times_and_length(tmp_path, name, options):
    video, detections = encode(tmp_path / name, rate=12, **options), write_mot(tmp_path / "d.txt", walkers(60))
    cli("track", video, "--detections", detections, "--appearance", "none", "--json", "--out", tmp_path)
    np.testing.assert_allclose(
        [line["time"] for line in json_lines(tmp_path / "v.jsonl")], np.arange(60) / 12, atol=1e-5
    )


def test_a_rate_that_ffmpeg_makes_up_is_not_believed(tmp_path):
    reader = VideoReader(encode(tmp_path / "v.mjpeg"))
    assert reader.fps is None and {stamp for _, stamp in reader} == {None}


def test_drawing_changes_no_track_and_keeps_a_variable_rate(tmp_path):
    stamps = np.cumsum([0] + [20] * 10 + [200] * 10)
    video = save_video(tmp_path / "v.mp4", stamps.tolist())
    detections = write_mot(tmp_path / "d.txt", [[[stamp / 40, 9, stamp / 40 + 20, 50, 0.9]] for stamp in stamps])
    for out, options in (("plain", []), ("drawn", ["--video"])):
        cli(
            "track", video, "--detections", detections, "--appearance=none", "--json", *options, "--out", tmp_path / out
        )
    assert json_lines(tmp_path / "plain/v.jsonl") == json_lines(tmp_path / "drawn/v.jsonl")
    np.testing.assert_allclose([stamp for _, stamp in VideoReader(tmp_path / "drawn/v.mp4")], stamps / 1000)


@pytest.mark.parametrize("camera", [{"field_of_view": 60}, {"intrinsics": np.array([300, 300, 176, 72])}])
def test_anamorphic_pixels_give_the_sources_boxes_and_the_same_metres(tmp_path, camera):
    image, box, results = cv2.GaussianBlur(SCENERY[:, :352], (0, 0), 4), np.array([260, 60, 284, 130]), []
    for aspect in (1, 2):
        stored = cv2.resize(image, (352 // aspect, 144))
        video = encode(tmp_path / f"{aspect}.mp4", [stored] * 2, aspect=Fraction(aspect))
        own = {
            name: value / [aspect, 1, aspect, 1] if name == "intrinsics" else value for name, value in camera.items()
        }
        shapes = []
        tracker = create_tracker(
            detector=lambda image, shapes=shapes: shapes.append(image.shape) or [[*box, 0.9]], **own
        )
        frame, tracks = list(track_video(video, tracker))[-1]
        assert (frame.shape, shapes[0]) == (stored.shape, image.shape)
        np.testing.assert_allclose(tracks.bboxes[0] * [aspect, 1, aspect, 1], box, atol=1)
        results.append(tracks.distances[0])
    assert results[1] == pytest.approx(results[0], rel=0.03)
    cli("track", video, "--detections", write_mot(tmp_path / "d.txt", walkers(2)), "--video", "--out", tmp_path / "out")
    assert VideoReader(tmp_path / "out/2.mp4").image_size == (352, 144)


def test_a_mixed_folder_passes_nothing_over_in_silence(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a.M2TS", "b.3gp", "c.mp4", "c.jpg", "d.odd", "more/e.mp4", "notes.txt", "gt.txt"):
        (tmp_path / name).touch()
    with pytest.warns(UserWarning, match=r"passed over d\.odd, more,"):
        assert [source.name for source in find_sources(str(tmp_path), None)] == ["a", "b", "c"]
    for number in range(12):
        (tmp_path / f"{number}.jpg").touch()
    with pytest.warns(UserWarning, match=r"passed over a\.M2TS, b\.3gp, c\.mp4"):
        assert len(find_sources(str(tmp_path), None)[0].images) == 12


@pytest.mark.parametrize("workers", [1, 2])
def test_a_broken_video_stops_no_other(tmp_path, workers):
    (tmp_path / "in").mkdir()
    for name in ("a.3gp", "b.mp4", "c.m2ts"):
        write_mot(tmp_path / f"found/{encode(tmp_path / 'in' / name).stem}.txt", walkers(9))
    (tmp_path / "in/b.mp4").write_text("not a video")
    command = ("track", tmp_path / "in", "--detections", tmp_path / "found", "--appearance", "none")
    said = r"1 of 3 sequences failed:\n  b: Cannot open .*b\.mp4"
    refused(said, *command, "--workers", workers, "--out", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.txt", "c.txt"]
