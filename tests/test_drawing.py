"""Tracks drawn on frames, and the video that holds them."""

from itertools import combinations

import av
import numpy as np
import pytest

from mmdiffusiontrack import TrackPainter, Tracks
from mmdiffusiontrack.io.video import write_video
from mmdiffusiontrack.visualization.captions import Captioner, Subject, colour_of


def tracks_of(boxes, **fields):
    count = len(boxes)
    labels = np.zeros(count, int)
    return Tracks(np.arange(1, count + 1), np.array(boxes, float), np.ones(count), labels, labels, **fields)


def overlap(first, second):
    return all(max(first[axis], second[axis]) < min(first[axis + 2], second[axis + 2]) for axis in (0, 1))


def painted(image, track_id):
    """The rows and columns that have a track's colour."""
    return np.nonzero((image == colour_of(track_id)).all(2))


@pytest.mark.parametrize("seed", range(3))
def test_in_a_crowd_every_object_has_a_caption_that_covers_no_other(seed):
    random, captioner = np.random.default_rng(seed), Captioner()
    corners, sizes = random.uniform(-20, (1260, 650), (80, 2)), random.uniform(30, 200, (80, 1)) * [0.7, 1]
    for _ in range(20):
        corners = (corners + random.normal(0, 3, corners.shape)).clip(-20, (1260, 700))
        boxes = np.hstack([corners, corners + sizes]).astype(int).tolist()
        captions = captioner.arrange(1280, 720, [Subject(i, box, f"person {i}") for i, box in enumerate(boxes)], 18)
        places = np.array([caption.box for caption in captions])
        assert len(captions) == 80 and places.min() >= 0 and (places[:, 2:] <= (1280, 720)).all()
        assert not any(overlap(*pair) for pair in combinations(places.tolist(), 2))
    assert sum(caption.text.startswith("person") for caption in captions) > 60


def test_a_caption_keeps_off_a_small_object():
    near, far = Subject(1, (100, 100, 160, 300), "person 1"), Subject(2, (110, 70, 130, 105), "person 2")
    assert not any(
        overlap(caption.box, (115, 75, 125, 100)) for caption in Captioner().arrange(640, 480, [near, far], 18)
    )


def test_a_caption_names_the_class_and_grows_with_the_picture():
    def caption_size(zoom, names):
        tracks = tracks_of([np.array([300, 200, 310, 400]) * zoom], names=names)
        image = TrackPainter().draw(np.zeros((1080 * zoom, 1920 * zoom, 3), np.uint8), tracks)
        return np.ptp(painted(image[: 195 * zoom], 1), axis=1) / zoom

    np.testing.assert_allclose(caption_size(2, {0: "bicycle"}), caption_size(1, {0: "bicycle"}), rtol=0.15)
    assert caption_size(1, {0: "bicycle"})[1] > 3 * caption_size(1, None)[1]


def test_a_hidden_object_is_dashed_and_the_frame_is_left_as_it_was():
    frame = np.zeros((300, 400, 3), np.uint8)
    image = TrackPainter().draw(
        frame, tracks_of([[50, 50, 90, 250], [200, 50, 240, 250]], hidden=np.array([0, 1], bool))
    )
    solid, dashed = (image[60:240, column].any(1).mean() for column in (50, 200))
    assert solid == 1 and 0.3 < dashed < 0.8 and not frame.any()


@pytest.mark.parametrize("farthest", [3, 300])
def test_the_map_stands_beside_the_picture_with_a_scale_that_fits(farthest):
    tracks = tracks_of([[310, 100, 330, 150], [500, 100, 560, 300]], distances=np.array([1, 0.4]) * farthest)
    image = TrackPainter().draw(np.zeros((360, 640, 3), np.uint8), tracks)
    (far_y, far_x), (near_y, near_x) = (np.median(painted(image[:, 640:], track_id), 1) for track_id in (1, 2))
    assert far_y < 360 / 4 and near_y > 360 / 2 and near_x > far_x == pytest.approx((image.shape[1] - 640) / 2, abs=12)


def test_the_video_is_one_that_browsers_play_in_its_true_colours(tmp_path):
    with write_video(tmp_path / "v.mp4", 30) as video:
        video.write(np.full((720, 1280, 3), (40, 200, 90), np.uint8))
    content = (tmp_path / "v.mp4").read_bytes()
    with av.open(str(tmp_path / "v.mp4")) as container:
        frame, codec = next(container.decode()), container.streams.video[0].codec_context
        assert (codec.name, codec.profile, codec.pix_fmt) == ("h264", "High", "yuv420p")
    assert content.index(b"moov") < content.index(b"mdat")
    np.testing.assert_allclose(frame.to_ndarray(format="bgr24").mean((0, 1)), (40, 200, 90), atol=4)


def test_a_live_video_plays_even_if_it_is_never_finished(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with write_video(tmp_path / "v.mp4", 30, is_live=True) as video:
        for index in range(20):
            video.write(np.full((64, 64, 3), index, np.uint8), time=index / 2)
        with av.open(str(tmp_path / "v.mp4.partial")) as container:
            assert len(list(container.decode())) >= 16
