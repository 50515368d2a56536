"""Tracking with the whole video in hand, and with a detector that skips frames."""

import numpy as np
import pytest
from conftest import walkers, write_mot
from test_cli import cli, json_lines, refused, save_video

from mmdiffusiontrack import InputError, create_tracker, track_video
from mmdiffusiontrack.io.mot import read_tracks
from mmdiffusiontrack.io.video import VideoReader
from mmdiffusiontrack.offline.joining import join
from mmdiffusiontrack.offline.witness import Evidence
from mmdiffusiontrack.trackers.boxes import iou, pairwise_iou

either_kind = pytest.mark.parametrize("name", ["trackflow", "bytetrack"])


def whole(name, frames, **options):
    tracker = create_tracker(name, offline=True, **options)
    for rows in frames:
        tracker.update(rows)
    return tracker.finish()


@either_kind
def test_gaps_are_filled_and_jitter_is_smoothed(name):
    truth, random = walkers(60), np.random.default_rng(0)
    given = [rows + random.normal(0, [2, 4, 2, 4, 0], (5, 5)) for rows in truth]
    results = whole(name, [rows[: 4 if 25 <= index < 35 else 5] for index, rows in enumerate(given)])
    assert [tracks.ids.tolist() for tracks in results] == [[1, 2, 3, 4, 5]] * 60
    assert results[30].detection_indices.tolist() == [0, 1, 2, 3, -1] and results[30].time == pytest.approx(1)
    ours, raw = (
        iou(np.array(boxes), np.array(truth)[..., :4]).mean()
        for boxes in ([t.bboxes for t in results], np.array(given)[..., :4])
    )
    assert ours > raw + (0.04 if name == "trackflow" else -0.01)


def test_a_false_box_goes_and_a_weak_start_is_restored():
    frames = walkers(60)
    frames = [rows[: 5 if index >= 20 else 4] for index, rows in enumerate(frames)]
    frames[20][4, 4], frames[21][4, 4] = 0.3, 0.4
    frames[40] = np.vstack([frames[40], [900, 300, 940, 400, 0.45]])
    online = create_tracker(birth_probability=0.9)
    assert [len(online.update(rows)) for rows in frames][20] == 4
    assert [len(tracks) for tracks in whole("trackflow", frames, birth_probability=0.9)] == [4] * 20 + [5] * 40


def test_boxes_that_are_as_good_as_labels_stay_as_they_are():
    frames = [
        rows[: 4 if 20 <= index < 30 else 5] * [1, 1, 1, 1, 0] + [0, 0, 0, 0, 1]
        for index, rows in enumerate(walkers(60))
    ]
    for rows, tracks in zip(frames, whole("trackflow", frames), strict=True):
        np.testing.assert_array_equal(tracks.bboxes, rows[:, :4])


@pytest.mark.parametrize(("forward", "backward", "expected"), [(0.5, 3.0, "AB"), (3.0, 0.5, "BA")])
def test_of_two_passes_that_disagree_the_surer_decides(forward, backward, expected):
    """Two objects in four frames. The forward pass swaps them in the middle."""
    frames, sure = np.arange(4).repeat(2), np.full(8, 6.0)
    passes = (
        Evidence(None, sure, np.array([0, 1, 0, 1, 1, 0, 1, 0]), np.where(frames == 2, forward, sure)),
        Evidence(None, sure, np.tile([0, 1], 4), np.where(frames == 1, backward, sure)),
    )
    tracks = join(frames, *passes)
    assert "".join("AB"[tracks[:2].tolist().index(track)] for track in tracks[6:]) == expected


@pytest.mark.parametrize("name", ["trackflow", "trackflow-open", "ocsort-trackflow"])
@pytest.mark.parametrize("every", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_any_detections_give_sound_tracks(name, every, seed):
    random, tracker, frames = np.random.default_rng(seed), create_tracker(name, offline=True, detect_every=every), []
    for _ in range(length := [1, 12, 41][seed]):
        corners = random.uniform(0, 60, (random.integers(0, 7), 2))
        frames.append(rows := np.column_stack([corners, corners + 50, random.random(len(corners))]))
        tracker.update(
            rows,
            random.choice(["car", "truck", "dog"], len(rows)),
            embeddings=random.normal(size=(len(rows), 3)),
            distances=rows[:, 4] + 1,
        )
    results, classes = tracker.finish(), {}
    assert len(results) == length and tracker.finish() == []
    for rows, tracks in zip(frames, results, strict=True):
        seen = tracks.detection_indices >= 0
        assert len(set(tracks.ids)) == len(tracks) and len(set(tracks.detection_indices[seen])) == seen.sum()
        assert (tracks.bboxes[:, 2:] > tracks.bboxes[:, :2]).all()
        np.testing.assert_array_equal(tracks.distances[seen], rows[tracks.detection_indices[seen], 4] + 1)
        assert all(classes.setdefault(i, label) == label for i, label in zip(tracks.ids, tracks.labels, strict=True))
    assert sorted(classes) == list(range(1, len(classes) + 1))


@either_kind
@pytest.mark.parametrize("offline", [False, True])
def test_skipped_frames_are_reported_where_the_objects_are(name, offline):
    frames, tracker = walkers(44), create_tracker(name, detect_every=5, offline=offline)
    results = [
        tracker.update(None if index % 5 else rows, distances=np.full(5, 9.0)) for index, rows in enumerate(frames)
    ]
    for index, tracks in list(enumerate(tracker.finish() if offline else results))[0 if offline else 10 :]:
        assert sorted(tracks.ids) == [1, 2, 3, 4, 5] and (tracks.detection_indices < 0).all() == bool(index % 5)
        assert tracks.distances.tolist() == [9] * 5
        assert pairwise_iou(frames[index][:, :4], tracks.bboxes).max(1).min() > 0.8


def test_the_detector_runs_on_every_nth_frame_only(tmp_path):
    video, calls = save_video(tmp_path / "v.mp4", range(0, 480, 40)), []

    def detector(image):
        calls.append(image)
        return [[10 + 4 * len(calls), 10, 40 + 4 * len(calls), 50, 0.9]]

    results = list(track_video(video, detector=detector, detect_every=4, offline=True))
    originals = [image for image, _ in VideoReader(video)]
    np.testing.assert_array_equal(calls, originals[::4])
    np.testing.assert_array_equal([image for image, _ in results], originals)
    assert [tracks.ids.tolist() for _, tracks in results] == [[1]] * 12


def test_every_output_shows_the_offline_result(tmp_path):
    video = save_video(tmp_path / "v.mp4", range(0, 800, 40))
    frames = [[[20 + step, 20, 40 + step, 55, 0.9 + step / 1000]][: not 8 <= step < 11] for step in range(20)]
    cli(
        "track",
        video,
        "--detections",
        write_mot(tmp_path / "d.txt", frames),
        "--offline",
        "--json",
        "--video",
        "--out",
        tmp_path / "out",
    )
    assert read_tracks(tmp_path / "out/v.txt").frames.tolist() == list(range(1, 21))
    assert [len(line["tracks"]) for line in json_lines(tmp_path / "out/v.jsonl")] == [1] * 20
    drawn = [image for image, _ in VideoReader(tmp_path / "out/v.mp4")]
    assert len(drawn) == 20 and drawn[9][53:58, 32:46].mean((1, 2)).max() > 90  # the noise's is 50


def test_wrong_requests_are_named(tmp_path):
    refused(
        "has no end",
        "track",
        "0",
        "--detections",
        write_mot(tmp_path / "d.txt", walkers(2)),
        "--offline",
        "--out",
        tmp_path / "out",
    )
    for call in (
        lambda: create_tracker(detect_every=0),
        lambda: create_tracker(detect_every=2.5),
        create_tracker().finish,
    ):
        with pytest.raises(InputError):
            call()
