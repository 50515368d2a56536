"""Situations that any tracker should get right, at the defaults, and the shipped weights' known scores."""

import numpy as np
import pytest

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.apis.tracking import track_detections
from mmdiffusiontrack.datasets.association.simulated_detector import simulate_detections
from mmdiffusiontrack.datasets.association.worlds import SimulatedScenes
from mmdiffusiontrack.evaluation.result_files import apply_mot_rules
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.trackers.boxes import iou

general = pytest.mark.parametrize("name", ["trackflow", "trackflow-open"])


def box(x, y, score=0.9, size=(44, 120)):
    return [x, y, x + size[0], y + size[1], score]


def row_of_people(frame, shift=0):
    return [box(100 + 220 * index + (index % 3 - 1) * frame + shift, 200 + 60 * index) for index in range(7)]


def jittered(rows, random, jitter):
    rows = np.reshape(rows, (-1, 5)).astype(float)
    rows[:, :4] += random.normal(0, jitter, (len(rows), 4)) * np.tile(rows[:, 2:4] - rows[:, :2], 2)
    return rows


def follow(name, frames, jitter=0.01, **options):
    """The (row, id) of each reported box."""
    tracker, random = create_tracker(name, **options), np.random.default_rng(0)
    results = [tracker.update(jittered(rows, random, jitter)) for rows in frames]
    return [
        pair for tracks in results for pair in zip(tracks.detection_indices.tolist(), tracks.ids.tolist(), strict=True)
    ]


def count_ids(pairs):
    return len({track_id for _, track_id in pairs})


@general
@pytest.mark.parametrize("jitter", [0, 0.03, 0.1])
@pytest.mark.parametrize("speed", [0, 3])
def test_a_lone_person_is_reported_whatever_the_jitter(name, jitter, speed):
    pairs = follow(name, [[box(200 + speed * frame, 100)] for frame in range(200)], jitter)
    assert len(pairs) >= 195 and count_ids(pairs) == 1


@general
@pytest.mark.parametrize("scale", [1, 0.3])
def test_scores_are_judged_against_the_scenes_own(name, scale):
    random = np.random.default_rng(0)
    frames = [
        np.array(
            [
                *row_of_people(frame),
                box(900 + 2 * frame, 20, 0.6),
                *(box(300 * k, 900, random.uniform(0.06, 0.2)) for k in range(4)),
            ]
        )
        * [1, 1, 1, 1, scale]
        for frame in range(120)
    ]
    pairs = follow(name, frames)
    assert {row for row, _ in pairs} == set(range(8)) and count_ids(pairs) == 8 and len(pairs) > 0.95 * 8 * 120


@general
def test_weak_copies_get_no_ids(name):
    frames = [row_of_people(frame) for frame in range(100)]
    assert count_ids(follow(name, [rows + [[*row[:4], 0.45] for row in rows] for rows in frames], 0.03)) == 7


@general
@pytest.mark.parametrize("image_size", [None, (640, 480)])
def test_who_enters_is_not_who_has_just_left(name, image_size):
    leaving = [[np.minimum(box(430 + 4 * frame, 200), [640, 480, 640, 480, 1])] for frame in range(50)]
    assert count_ids(follow(name, leaving + [[]] * 15 + leaving[::-1], image_size=image_size)) == 2


@general
@pytest.mark.parametrize("step", [20, 50])
def test_a_ball_that_flies_several_sizes_a_frame_keeps_its_id(name, step):
    pairs = follow(name, [[box(step * frame, 400 - 9 * frame + frame**2 / 4, size=(14, 14))] for frame in range(30)])
    assert count_ids(pairs) == 1 and len(pairs) >= 28


def test_ids_hold_through_a_sudden_pan_even_for_a_hidden_object():
    frames = [
        row_of_people(frame, 35 * np.clip(frame - 40, 0, 8))[: 6 if 38 < frame < 50 else 7] for frame in range(80)
    ]
    assert len(set(follow("trackflow", frames))) == 7


@general
def test_corrected_boxes_are_nearer_the_truth(name):
    tracker, random, overlaps = create_tracker(name), np.random.default_rng(0), []
    for frame in range(100):
        truth = np.array(row_of_people(frame), float)
        tracks = tracker.update(found := jittered(truth, random, 0.05))
        rows = tracks.detection_indices
        overlaps += np.column_stack(
            [iou(boxes, truth[rows, :4]) for boxes in (found[rows, :4], tracks.bboxes)]
        ).tolist()
    given, corrected = np.mean(overlaps, 0)
    assert corrected > given + 0.03


@pytest.mark.parametrize("scale", [1e-3, 50])
def test_the_image_scale_changes_nothing(scale):
    frames = [np.array(row_of_people(frame)[: 7 - frame // 10 % 2]) for frame in range(60)]
    assert follow("trackflow", [rows * [*[scale] * 4, 1] for rows in frames]) == follow("trackflow", frames)


@pytest.fixture(scope="module")
def generated():
    random, source, videos = np.random.default_rng(0), SimulatedScenes(dict(walkers=1, players=1)), []
    for _ in range(6):
        scene = source.draw(random, lambda _: (1, 100))[0]
        videos.append((scene, simulate_detections(scene.truth, scene.fps, random)))
    return videos


@pytest.mark.parametrize(
    ("model", "weights", "known"),
    [
        ("trackflow", None, 84.1),
        ("trackflow-open", None, 87.1),
        ("trackflow-mot17", None, 84.4),
        ("trackflow-dancetrack", None, 84.4),
        ("bytetrack-trackflow", None, 84.8),
        ("sort-trackflow", "trackflow-paper", 77.1),
    ],
)
def test_shipped_weights_reach_their_known_score_on_generated_scenes(generated, model, weights, known):
    tracker = create_tracker(model, checkpoint=weights)
    pairs = {
        str(n): (scene.truth, track_detections(tracker, found, scene.fps)) for n, (scene, found) in enumerate(generated)
    }
    assert score(apply_mot_rules(pairs), ("HOTA",)).combined["HOTA"] == pytest.approx(known, abs=1)
