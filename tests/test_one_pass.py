"""`OnePass` on a scripted network, whose answers are known."""

import numpy as np
import pytest
from conftest import walkers

from mmdiffusiontrack import InputError
from mmdiffusiontrack.cues.colours import colour_embeddings
from mmdiffusiontrack.detectors.diffusion import OnePass
from mmdiffusiontrack.trackers.boxes import pairwise_iou

IMAGE = np.zeros((800, 800, 3), np.uint8)


def step(tracker, boxes, index, scale=0.5):
    """Track a frame that shows `boxes`. Returns the tracks and the number of proposals."""
    canvas_boxes, counts = np.asarray(boxes, np.float32).reshape(-1, 4) * scale, []
    seeds = np.column_stack([canvas_boxes, np.full(len(canvas_boxes), 0.8)])
    seeds = np.concatenate([seeds, [[0, 0, 9, 9, 0.01]]], dtype=np.float32)

    def denoise(anchors, noise, step):
        counts.append(len(anchors))
        overlaps = pairwise_iou(anchors[:, 1], seeds[:, :4]) * seeds[:, 4]
        pairs = np.stack([anchors[:, 0], seeds[overlaps.argmax(1), :4]], 1)
        return pairs, np.where(overlaps.max(1) > 0.4, 0.9, 0.01)[:, None, None].repeat(2, 1)

    return tracker.update(denoise, seeds, (scale, scale), IMAGE, index / 30), counts[0]


def test_proposals_follow_the_scene_and_tracks_their_objects():
    tracker = OnePass()
    for index, rows in enumerate(walkers(20)):
        tracks, count = step(tracker, rows[:, :4], index)
        assert count == (10 if index else 5)  # a seed for each object, and its track
    assert sorted(tracks.ids) == [1, 2, 3, 4, 5]
    assert pairwise_iou(rows[:, :4], tracks.bboxes).max(1).min() > 0.93
    tracks, count = [step(tracker, [], index) for index in range(20, 40)][-1]
    assert (len(tracks), count) == (0, 1)


@pytest.mark.parametrize(("other", "expected"), [([60, 60, 260, 360], 2), ([500, 60, 700, 360], 1)])
def test_a_lost_object_is_reported_only_while_another_hides_it(other, expected):
    tracker = OnePass()
    for index in range(10):
        step(tracker, [other, [100, 100, 140, 200]], index)
    assert [len(step(tracker, [other], index)[0]) for index in range(10, 31)][::10] == [expected, expected, 1]


@pytest.mark.filterwarnings("error")
def test_broken_boxes_from_the_network_are_dropped():
    boxes = np.array([[10, 10, 50, 110], [np.nan, 0, 9, 9], [200, 5, 200, 50], [0, 0, np.inf, 9]], np.float32)
    seeds = np.array([[10, 10, 50, 110, 0.9]], np.float32)
    answer = boxes[:, None].repeat(2, 1), np.full((4, 2, 1), 0.9, np.float32)
    tracks = OnePass(detection_score=0).update(lambda *_: answer, seeds, (1, 1), IMAGE, 0)
    np.testing.assert_allclose(tracks.bboxes, boxes[:1], atol=1e-3)


def test_colours_tell_clothes_apart_wherever_they_stand():
    image = IMAGE.copy()
    for left, (shirt, trousers) in {0: ("red", "blue"), 100: ("red", "blue"), 200: ("blue", "red")}.items():
        for top, colour in ((0, shirt), (50, trousers)):
            image[top : top + 50, left : left + 40] = (30, 30, 200) if colour == "red" else (200, 30, 30)
    found = colour_embeddings(image, np.array([[left, 0, left + 40, 100.0] for left in (0, 100, 200, -99)]))
    assert found[0] @ found[1] == pytest.approx(found[0] @ found[0]) and found[0] @ found[2] == 0
    assert not found[3].any()


def test_wrong_settings_are_named():
    for settings, cause in [
        (dict(step=1000), "0 to 999"),
        (dict(nms_thr="0,5"), "0,5"),
        (dict(nms=1), "only .*nms_thr"),
    ]:
        with pytest.raises(InputError, match=cause):
            OnePass(**settings)
