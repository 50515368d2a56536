import cv2
import numpy as np
import pytest
from conftest import walkers
from mmdet.models.task_modules import KalmanFilter
from scipy.optimize import linear_sum_assignment

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.trackers import kalman
from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.boxes import points_between
from mmdiffusiontrack.trackers.gaps import fill_gaps
from mmdiffusiontrack.trackers.pair_linker import Found, PairLinker


@pytest.mark.parametrize(("shape", "density"), [((1, 1), 1), ((6, 9), 0.1), ((30, 20), 0.3), ((400, 380), 0.02)])
def test_assignment_has_the_largest_gain(shape, density):
    for seed in range(10):
        random = np.random.default_rng(seed)
        gains = random.normal(0.5, 1, shape) * (random.random(shape) < density)
        rows, columns = gains.nonzero()
        chosen = assign(rows, columns, gains[rows, columns])
        assert len(set(rows[chosen])) == len(set(columns[chosen])) == len(chosen)
        best = gains.clip(0)[linear_sum_assignment(gains.clip(0), maximize=True)].sum()
        assert gains[rows[chosen], columns[chosen]].sum() == pytest.approx(best)


@pytest.mark.parametrize("counts", [(0, 4), (4, 0), (20, 30), (300, 400)])
def test_gating_finds_exactly_the_near_pairs(counts):
    random = np.random.default_rng(0)
    centres, points, reaches = (
        random.random((counts[0], 3)),
        random.random((counts[1], 3)),
        random.random((counts[0], 3)) / 3,
    )
    expected = (np.abs(centres[:, None] - points) < reaches[:, None]).all(2).nonzero()
    found = points_between(np.hstack([centres + reaches, reaches - centres]), np.hstack([points, -points]))
    assert set(zip(*found, strict=True)) == set(zip(*expected, strict=True))


def test_kalman_filter_equals_mmdets():
    def measured(box):
        return np.array(
            [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, (box[2] - box[0]) / (box[3] - box[1]), box[3] - box[1]]
        )

    boxes = [rows[:1, :4] * (1 + index / 50) for index, rows in enumerate(walkers(10))]
    reference, states = KalmanFilter(), kalman.start(boxes[0])
    mean, covariance = reference.initiate(measured(boxes[0][0]))
    for box in boxes[1:]:
        mean, covariance = reference.update(*reference.predict(mean, covariance), measured(box[0]))
        states = kalman.correct(kalman.predict(states, 1), box)
    np.testing.assert_allclose(states[0, :4].ravel(), np.concatenate([mean, covariance.diagonal()]))


def found(boxes, labels=None):
    boxes = np.array(boxes, float)
    return Found(boxes, np.full(len(boxes), 0.9), np.array(labels or [0] * len(boxes), int))


NO_PAIRS, NOTHING = found(np.empty((0, 2, 4))), found(np.empty((0, 4)))
BOX = np.array([100, 100, 140, 200])


class TestAlgorithm1:
    def test_every_newcomer_starts_a_track(self):
        tracker = PairLinker()
        tracker.update(NO_PAIRS, found([BOX]), 0, 30)
        assert len(tracker.update(found([[BOX, BOX]]), found([BOX + 200 * n for n in range(13)]), 1 / 30, 30)) == 13

    def test_a_pair_carries_an_id_to_a_far_box_which_its_detection_replaces(self):
        tracker = PairLinker()
        tracker.update(NO_PAIRS, found([BOX]), 0, 30)
        tracks = tracker.update(found([[BOX, BOX + 300]]), found([BOX + 302]), 1 / 30, 30)
        assert tracks.ids.tolist() == [1] and tracks.bboxes.tolist() == [(BOX + 302).tolist()]

    def test_a_missed_pair_is_recovered_in_the_same_frame(self):
        tracker = PairLinker()
        tracker.update(NO_PAIRS, found([BOX]), 0, 30)
        assert tracker.update(NO_PAIRS, found([BOX + 2]), 1 / 30, 30).ids.tolist() == [1]

    @pytest.mark.parametrize(("hidden_frames", "expected_id"), [(20, 1), (35, 2)])
    def test_a_lost_track_is_followed_by_its_filter_for_one_second(self, hidden_frames, expected_id):
        tracker = PairLinker()
        for frame in range(20 + hidden_frames + 1):
            seen = frame < 20 or frame == 20 + hidden_frames
            tracks = tracker.update(
                NO_PAIRS, found([BOX + np.array([5, 0, 5, 0]) * frame]) if seen else NOTHING, frame / 30, 30
            )
        assert tracks.ids.tolist() == [expected_id]

    @pytest.mark.parametrize(("lost_speed", "survivors"), [(1.0, 1), (-1.0, 2)])
    def test_overlapping_tracks_merge_only_if_they_move_alike(self, lost_speed, survivors):
        tracker = PairLinker()
        tracker.update(NO_PAIRS, found([BOX, BOX]), 0, 30)
        tracker.table.filters[:, kalman.VELOCITY, 0] = [1.0, 1.0]
        tracker.table.seen[1], tracker.table.filters[1, kalman.VELOCITY, 0] = -0.1, lost_speed
        tracker.update(found([[BOX, BOX + 1]]), NOTHING, 1 / 30, 30)
        assert len(tracker.table) == survivors

    def test_classes_do_not_mix(self):
        tracker = PairLinker()
        tracker.update(NO_PAIRS, found([BOX], [2]), 0, 30)
        tracks = tracker.update(found([[BOX, BOX]], [1]), found([BOX], [1]), 1 / 30, 30)
        assert (tracks.ids.tolist(), tracks.labels.tolist()) == ([2], [1])


def test_gap_filling_interpolates_short_gaps_only():
    results = Boxes.of(np.array([1, 4, 10, 2]), np.array([7, 7, 7, 8]), np.array([BOX, BOX + 30, BOX, BOX]))
    filled = fill_gaps(results, max_frames=2)
    assert filled[filled.ids == 7].frames.tolist() == [1, 2, 3, 4, 10]
    np.testing.assert_allclose(filled[filled.ids == 7].bboxes[1:3], [BOX + 10, BOX + 20])


@pytest.mark.parametrize("source", ["given", "frames", "boxes"])
def test_camera_motion_carries_tracks_through_a_jolt(source):
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (800, 1000), np.uint8), (0, 0), 6)
    texture = cv2.normalize(texture, None, 0, 255, cv2.NORM_MINMAX)
    tracker, jolt = create_tracker(camera_motion=None if source == "given" else source), 50
    for index, rows in enumerate(walkers(20)):
        shift = jolt * (index >= 15)
        motion = [[1, 0, jolt * (index == 15)], [0, 1, 0]] if source == "given" else None
        tracks = tracker.update(
            rows + np.array([shift, 0, shift, 0, 0]), frame=np.roll(texture, shift, 1), camera_motion=motion
        )
        assert tracks.ids.tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(InputError, match="affine"):
        tracker.update(rows, frame=texture, camera_motion=np.eye(3))
