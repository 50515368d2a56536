"""Awkward detections, through every tracker."""

import copy
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from conftest import ROOT, walkers

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.assembly import TRACKERS
from mmdiffusiontrack.io.detections import SkippedBoxWarning
from mmdiffusiontrack.trackers.trackflow.layout import candidate_links

every_tracker = pytest.mark.parametrize("name", TRACKERS)
REMEMBERING = [name for name in TRACKERS if name != "sort"]  # SORT links adjacent frames only


def ids_by_row(tracks):
    return dict(zip(tracks.detection_indices.tolist(), tracks.ids.tolist(), strict=True))


def run(tracker, frames, **options):
    return [ids_by_row(tracker.update(rows, **options)) for rows in frames]


@every_tracker
def test_walkers_keep_their_ids_and_boxes_in_any_order(name):
    tracker, random = create_tracker(name, correct_boxes=False), np.random.default_rng(0)
    owners = set()
    for rows in walkers():
        order = random.permutation(5)
        tracks = tracker.update(rows[order])
        np.testing.assert_array_equal(tracks.bboxes, rows[order][tracks.detection_indices, :4])
        owners |= set(zip(order[tracks.detection_indices], tracks.ids, strict=True))
        assert len(tracks) == 5
    assert len(owners) == 5 and {track_id for _, track_id in owners} == {1, 2, 3, 4, 5}


@every_tracker
@pytest.mark.parametrize("nothing", [None, [], np.empty((0, 5)), torch.empty(0, 5)])
def test_an_empty_frame_gives_empty_fields(name, nothing):
    tracker = create_tracker(name)
    for rows in [nothing, walkers(1)[0], nothing]:
        tracks = tracker.update(rows, labels=None if rows is None else [0] * len(rows))
    assert (tracks.ids.shape, tracks.bboxes.shape, tracks.scores.shape, tracks.detection_indices.shape) == (
        (0,),
        (0, 4),
        (0,),
        (0,),
    )


@pytest.mark.parametrize("name", REMEMBERING)
@pytest.mark.parametrize("by_time", [False, True])
def test_tracks_move_through_empty_and_dropped_frames(name, by_time):
    frames = [rows[:1] + np.array([5, 0, 5, 0, 0]) * index for index, rows in enumerate(walkers(45, seed=3))]
    tracker = create_tracker(name)
    for index, rows in enumerate(frames):
        if not 30 <= index < 44:  # by frame 44, the box is clear of where it was last seen
            tracks = tracker.update(rows, time=index / 30 if by_time else None)
        elif not by_time:
            tracker.update([])
    assert tracks.ids.tolist() == [1]


@every_tracker
@pytest.mark.parametrize("fps", [7, 60])
def test_tracks_expire_in_seconds(name, fps):
    tracker, rows = create_tracker(name, fps=fps), walkers(1)[0]
    before = run(tracker, [rows] * 5)[-1]
    run(tracker, [[]] * 4 * fps)
    after = run(tracker, [rows] * 5)[-1]
    assert len(after) == 5 and not set(after.values()) & set(before.values())


@every_tracker
def test_unusable_boxes_are_skipped_with_one_warning(name):
    bad = np.array(
        [[np.nan, 0, 5, 5, 0.9], [0, 0, np.inf, 5, 0.9], [7, 7, 20, 7, 0.9], [9, 9, 3, 3, 0.9], [0, 0, 5, 5, np.nan]]
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = run(create_tracker(name), [np.vstack([bad, rows]) for rows in walkers(5)])
    assert [warning.category for warning in caught] == [SkippedBoxWarning]
    assert results == [{row + 5: i for row, i in clean.items()} for clean in run(create_tracker(name), walkers(5))]


@every_tracker
def test_boxes_outside_the_image_are_tracked_as_they_are(name):
    tracker = create_tracker(name)
    for rows in walkers(10):
        tracks = tracker.update(rows - np.array([900, 400, 900, 400, 0]))
    assert sorted(tracks.ids) == [1, 2, 3, 4, 5] and (tracks.bboxes[:, 2] < 0).all()


@every_tracker
def test_bad_input_is_named_and_changes_nothing(name):
    frames, tracker = walkers(12), create_tracker(name)
    run(tracker, frames[:6])
    for options, cause in [
        (dict(detections=frames[6] * [1, 1, 1, 1, 100]), "percentages"),
        (dict(detections=frames[6] - [0, 0, 0, 0, 3]), "logits"),
        (dict(detections=frames[6], time=0.01), "forwards"),
        (dict(detections=frames[6], time=float("nan")), "finite"),
        (dict(detections=frames[6][:, :4]), r"\(N, 5\)"),
        (dict(detections=frames[6], labels=[0, 1]), "labels"),
        (dict(detections=frames[6], distances=[1.0]), "distance"),
        (dict(detections=np.tile(frames[6], (2001, 1))), "limit"),
        (dict(frame=np.zeros((9, 9, 3), np.uint8)), "needs detections"),
    ]:
        with pytest.raises(InputError, match=cause):
            tracker.update(**options)
    assert run(tracker, frames[6:]) == run(create_tracker(name), frames)[6:]


@every_tracker
@pytest.mark.parametrize("across", [False, True])
def test_classes_are_kept_apart_unless_asked(name, across):
    tracker, frames = create_tracker(name, match_across_classes=across), walkers(12)
    before = run(tracker, frames[:6], labels=[3] * 5)[-1]
    for rows in frames[6:]:
        tracks = tracker.update(rows, labels=[4] * 5)
    assert tracks.labels.tolist() == [4] * 5
    assert (ids_by_row(tracks) == before) if across else not set(tracks.ids) & set(before.values())


@every_tracker
def test_trackers_share_nothing_and_reset_fully(name):
    random = np.random.default_rng(1)
    chaos = []
    for _ in range(40):  # crowded, flickering boxes, with exact duplicates
        corners = random.uniform(0, 120, (random.integers(0, 12), 2))
        rows = np.column_stack([corners, corners + random.uniform(30, 50, corners.shape), random.random(len(corners))])
        chaos.append(np.vstack([rows, rows[:1]]))
    first, second = create_tracker(name), create_tracker(name)
    expected = run(first, chaos)
    assert all(len(set(frame.values())) == len(frame) for frame in expected)
    first.reset()
    assert [(*run(first, [rows]), *run(second, [rows])) for rows in chaos] == list(zip(expected, expected, strict=True))
    assert run(copy.deepcopy(first), chaos) == run(pickle.loads(pickle.dumps(first)), chaos) == run(first, chaos)


@every_tracker
def test_state_stays_flat_on_a_long_stream(name):
    tracker, sizes = create_tracker(name, fps=5), []
    for index in range(600):  # one person stays, and others keep passing
        x = 1000 * (index // 10 + 1)
        tracker.update([[0, 0, 40, 100, 0.9], [x, 0, x + 40, 100, 0.9]])
        sizes += [len(pickle.dumps(tracker))] if index % 7 == 0 else []
    assert max(sizes[43:]) < 1.1 * max(sizes[:43])


def test_a_crowd_scores_only_plausible_pairs():
    corners = np.stack(np.meshgrid(np.arange(40) * 70, np.arange(25) * 130), -1).reshape(-1, 2)
    tracker = create_tracker("trackflow")
    for step in range(4):
        tracks = tracker.update(
            rows := np.column_stack([corners + step, corners + step + [40, 100], np.full(1000, 0.9)])
        )
    assert tracks.ids.tolist() == list(range(1, 1001))
    assert len(candidate_links(tracker.linker.memory.table.states, rows.astype(np.float32), 1 / 30, 1 / 30)[0]) < 5000


def test_a_pile_of_boxes_is_refused_and_loses_nothing():
    tracker, pile = create_tracker("trackflow"), np.tile([10.0, 10, 50, 110, 0.9], (3000, 1))
    tracker.update(pile)
    before = pickle.dumps(tracker)
    with pytest.raises(InputError, match="non-maximum suppression"):
        tracker.update(pile)
    assert len(tracker.linker.memory.table) == 3000 and tracker.clock.time == 0
    with pytest.raises(InputError):
        tracker.update(pile, time=1, camera_motion=[[1, 0, 5], [0, 1, 0]])
    assert pickle.dumps(tracker) == before


@pytest.mark.parametrize("name", ["sort", "bytetrack-trackflow", "ocsort"])
def test_the_wrapped_trackers_refuse_a_crowd_and_lose_nothing(name):
    frames, tracker, xs = walkers(12), create_tracker(name), np.arange(2001)[:, None] * [50, 0, 50, 0, 0]
    run(tracker, frames[:6])
    with pytest.raises(InputError, match="limit of 2,000"):
        tracker.update(xs + np.array([0, 0, 40, 100, 0.9]), time=9)
    assert run(tracker, frames[6:]) == run(create_tracker(name), frames)[6:]


@every_tracker
@pytest.mark.parametrize(
    "times",
    [
        np.arange(40) / 2,
        np.arange(40) * 2.0,
        np.arange(40) / 120,
        1.8e9 + np.arange(40) // 5 / 6 + np.arange(40) % 5 * 1e-4,
        np.arange(40) // 4 * 4 / 30 + np.arange(40) % 4 * 0.008,
    ],
    ids=["2 fps", "0.5 fps", "120 fps", "bursts", "slow bursts"],
)
def test_ids_hold_whatever_the_true_times(name, times):
    tracker = create_tracker(name)
    ids = [ids_by_row(tracker.update(rows, time=time)) for rows, time in zip(walkers(), times, strict=True)]
    assert len(ids[0]) == 5 and ids == [ids[0]] * 40


@every_tracker
def test_milliseconds_and_backward_times_are_refused_readably(name):
    for times, message in [
        ([0, 33.3], "33.3 follows 0, which looks like milliseconds"),
        ([5000, 5040, 5080], "5080 follows 5040"),
        ([1.8e12], "1800000000000. Divide"),
        ([1800000000.5, 1800000000.25], "1800000000.25 s follows 1800000000.5 s"),
    ]:
        tracker = create_tracker(name)
        with pytest.raises(InputError, match=message):
            for time in times:
                tracker.update(walkers(1)[0], time=time)
    tracker = create_tracker(name)
    assert [tracker.update(None, time=time).ids.size for time in (0, 20, 95, 95.1, 400)] == [0] * 5  # only pauses


@every_tracker
def test_boxes_are_clipped_on_request(name):
    tracks = create_tracker(name, image_size=(100, 80), clip_boxes=True).update([[-10, 20, 30, 120, 0.9]])
    np.testing.assert_allclose(tracks.bboxes, [[0, 20, 30, 80]], atol=1e-3)
    with pytest.raises(InputError, match="image_size"):
        create_tracker(name, clip_boxes=True).update([[-10, 20, 30, 120, 0.9]])


def test_distances_tell_apart_two_boxes_that_could_be_either():
    def final_ids(near_goes_left):
        tracker = create_tracker("trackflow")
        for _ in range(20):
            tracker.update([[99, 0, 139, 100, 0.9], [101, 0, 141, 100, 0.9]], distances=[10, 13])
        tracks = tracker.update(
            [[98.5, 0, 138.5, 100, 0.9], [101.5, 0, 141.5, 100, 0.9]],
            distances=[10, 13] if near_goes_left else [13, 10],
        )
        return dict(zip(tracks.distances.tolist(), tracks.ids.tolist(), strict=True))

    assert final_ids(True) == final_ids(False) == {10: 1, 13: 2}


def test_unknown_names_and_settings_are_refused():
    for call in [
        lambda: create_tracker("bytetrak"),
        lambda: create_tracker("trackflow", fps=0),
        lambda: create_tracker("trackflow", max_age=30),
        lambda: create_tracker("bytetrack", max_age=30),
        lambda: create_tracker("trackflow", link_probability=30),
        lambda: create_tracker("trackflow").update([[0, 0, 1, 1, 1]], cues={"heat": [1]}),
        lambda: create_tracker(ROOT / "LICENSE"),
    ]:
        with pytest.raises(InputError):
            call()


def test_our_tracker_imports_no_heavy_library():
    code = "import sys, mmdiffusiontrack as m; m.create_tracker().update([[0, 0, 9, 9, 1]]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "mmdet", "mmengine", "cv2", "scipy"} & set(modules)
