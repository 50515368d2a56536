"""`DiffusionDetector` and its coaster, on a scripted network whose answers are known."""

import numpy as np
import pytest
from conftest import walkers

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.cues.colours import colour_embeddings
from mmdiffusiontrack.detectors.diffusion import DiffusionDetector
from mmdiffusiontrack.detectors.gears import as_gears, suitable
from mmdiffusiontrack.trackers.boxes import pairwise_iou

IMAGE = np.zeros((800, 800, 3), np.uint8)


class Script:
    """Both graphs, for a canvas of half the image's size."""

    runs_ahead = False

    def show(self, boxes):
        canvas_boxes = np.reshape(boxes, (-1, 4)) / 2
        seeds = np.column_stack([canvas_boxes, np.full(len(canvas_boxes), 0.8)])
        self.seeds = np.concatenate([seeds, [[0, 0, 9, 9, 0.01]]], dtype=np.float32)

    def __call__(self, *inputs, one_thread):
        return (None, None, self.seeds) if len(inputs) == 1 else self.denoise(inputs[3])

    def denoise(self, anchors):
        self.proposals, overlaps = len(anchors), pairwise_iou(anchors[:, 1], self.seeds[:, :4]) * self.seeds[:, 4]
        pairs = np.stack([anchors[:, 0], self.seeds[overlaps.argmax(1), :4]], 1)
        return pairs, np.where(overlaps.max(1) > 0.4, 0.9, 0.01)[:, None, None].repeat(2, 1)


def scripted(model=None, **options):
    script = Script()
    return create_tracker(model, detector=DiffusionDetector(script, script, (400, 400), {0: "cat"}, {}), **options)


def step(tracker, boxes, index):
    """Track a frame that shows `boxes`. Returns the tracks and the number of proposals."""
    tracker.detector.encoder.show(boxes)
    return tracker.update(frame=IMAGE, time=index / 30), tracker.detector.encoder.proposals


@pytest.mark.parametrize("model", ["trackflow", "bytetrack"])
def test_proposals_follow_the_scene_and_tracks_their_objects(model):
    tracker = scripted(model)
    for index, rows in enumerate(walkers(20)):
        tracks, count = step(tracker, rows[:, :4], index)
        assert count == (10 if index else 5)  # a seed for each object, and its track
    assert sorted(tracks.ids) == [1, 2, 3, 4, 5]
    assert pairwise_iou(rows[:, :4], tracks.bboxes).max(1).min() > 0.93
    tracks, count = [step(tracker, [], index) for index in range(20, 40)][-1]
    assert (len(tracks), count) == (0, 1)


@pytest.mark.parametrize(("other", "expected"), [([60, 60, 260, 360], 2), ([500, 60, 700, 360], 1)])
def test_a_lost_object_is_reported_only_while_another_hides_it(other, expected):
    tracker = scripted()
    for index in range(10):
        step(tracker, [other, [100, 100, 140, 200]], index)
    assert [len(step(tracker, [other], index)[0]) for index in range(10, 31)][::10] == [expected, expected, 1]


@pytest.mark.filterwarnings("error")
def test_broken_boxes_from_the_network_are_dropped():
    boxes = np.array([[10, 10, 50, 110], [np.nan, 0, 9, 9], [200, 5, 200, 50], [0, 0, np.inf, 9]], np.float32)
    tracker = scripted(detection_score=0)
    tracker.detector.encoder.denoise = lambda _: (boxes[:, None].repeat(2, 1), np.full((4, 2, 1), 0.9, np.float32))
    tracker.detector.encoder.show(boxes[:1] * 2)
    np.testing.assert_allclose(tracker.update(frame=IMAGE).bboxes, boxes[:1] * 2, atol=1e-3)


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
            scripted(**settings)


GEARS = [(200, 0.0), (400, 0.1)]


@pytest.mark.parametrize(("side", "canvas", "detected"), [(200, 150, 12), (60, 300, 4)])
def test_small_objects_get_more_pixels_and_fewer_detections(side, canvas, detected):
    tracker, sizes = scripted(gears=GEARS), []
    tracker.detector.encoder.show(np.array([0, 0, side, side]) * 2 * 300 / 800)  # as the survey's canvas shows it
    prepare = tracker.detector.prepare
    tracker.detector.prepare = lambda *inputs, size: sizes.append(size[0]) or prepare(*inputs, size=size)
    counts = [len(tracker.update(frame=IMAGE, time=index / 30)) for index in range(12)]
    assert sizes[0] == 300 and sizes[-detected:] == [canvas] * detected and len(sizes) <= detected + 1
    assert counts[4:] == [1] * 8  # the frames in between are predicted


def test_a_small_frame_is_not_surveyed_at_many_times_its_size():
    assert suitable(as_gears(GEARS), IMAGE[:100, :100]) == [GEARS[0]] and suitable(as_gears(GEARS), IMAGE) == GEARS


def test_a_size_or_a_stride_of_the_users_overrides_the_gears():
    assert not scripted(gears=GEARS, detect_every=1).detector.may_skip
    detector = DiffusionDetector(Script(), Script(), (400, 400), {}, dict(gears=GEARS)).resized(640)
    assert create_tracker(detector=detector).detector.gears == [] and detector.size == (640, 640)
    with pytest.raises(InputError, match="pairs of a size"):
        scripted(gears=[768])


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_the_head_decides_a_link_that_the_boxes_leave_open(order):
    side_by_side = np.array([[100, 100, 140, 200], [120, 100, 160, 200]], np.float32)
    one_above_the_other = np.array([[110, 80, 150, 180], [110, 120, 150, 220]], np.float32)
    tracker = scripted()
    for index, (boxes, owners) in enumerate([(side_by_side, [0, 1])] * 3 + [(one_above_the_other, order)]):
        outputs = np.stack([side_by_side[owners], boxes], 1), np.full((2, 2, 1), 0.9), np.ones(2), np.eye(2)[owners]
        tracker.detector.encoder.show(2 * boxes)
        tracker.detector.encoder.denoise = lambda _, outputs=outputs: outputs
        tracks = tracker.update(frame=IMAGE, time=index)
    assert (tracks.ids[tracks.bboxes[:, 1].argsort()] - 1).tolist() == order
