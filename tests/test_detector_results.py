"""What `update` takes besides plain rows: other libraries' results, names of classes, and classes that flicker."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import supervision
import torch
from conftest import walkers
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.classes import COCO
from mmdiffusiontrack.errors import InputWarning

LABELS = np.array([0, 0, 2, 16, 2])
NAMES = np.array(COCO)[LABELS]
SIDES = ("xmin", "ymin", "xmax", "ymax")


def tensors(rows, box_key="boxes"):
    return {
        box_key: torch.tensor(rows[:, :4]),
        "scores": torch.tensor(rows[:, 4]),
        "labels": torch.tensor(LABELS[: len(rows)]),
    }


def ultralytics_like(rows):
    """The attributes that we read. `make test-ultralytics` checks the real ones."""
    boxes = SimpleNamespace(xyxy=rows[:, :4], conf=rows[:, 4], cls=LABELS[: len(rows)] * 1.0)
    return [SimpleNamespace(boxes=boxes, names=dict(enumerate(COCO)), orig_img=np.zeros((800, 800, 3), np.uint8))]


# Each form, and whether it names its classes.
FORMS = {
    "six columns": (lambda rows: np.column_stack([rows, LABELS[: len(rows)]]), False),
    "a list of six": (lambda rows: np.column_stack([rows, LABELS[: len(rows)]]).tolist(), False),
    "a tensor of six": (lambda rows: torch.tensor(np.column_stack([rows, LABELS[: len(rows)]])), False),
    "supervision": (
        lambda rows: supervision.Detections(
            rows[:, :4], confidence=rows[:, 4], class_id=LABELS[: len(rows)], data={"class_name": NAMES[: len(rows)]}
        ),
        True,
    ),
    "ultralytics": (ultralytics_like, True),
    "transformers": (lambda rows: [tensors(rows)], False),
    "a pipeline of transformers": (
        lambda rows: [
            dict(score=row[4], label=name, box=dict(zip(SIDES, row, strict=False)))
            for row, name in zip(rows, NAMES, strict=False)
        ],
        True,
    ),
    "mmdet": (lambda rows: DetDataSample(pred_instances=InstanceData(**tensors(rows, "bboxes"))), False),
    "mmdet's inferencer": (
        lambda rows: dict(predictions=[{k: v.tolist() for k, v in tensors(rows, "bboxes").items()}]),
        False,
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["trackflow", "bytetrack"])
def test_any_form_gives_the_tracks_of_plain_rows(name, form):
    (convert, is_named), plain, other = FORMS[form], create_tracker(name), create_tracker(name)
    for index, rows in enumerate(walkers(8)):
        rows = rows[: 0 if index == 4 else 5]
        expected, tracks = plain.update(rows, LABELS[: len(rows)]), other.update(convert(rows))
        assert (tracks.ids.tolist(), tracks.scores.tolist()) == (expected.ids.tolist(), expected.scores.tolist())
    assert len(tracks) == 5
    assert (tracks.class_names if is_named else tracks.labels).tolist() == (NAMES if is_named else LABELS)[
        tracks.detection_indices
    ].tolist()


def test_tracks_convert_to_supervisions():
    tracker = create_tracker()
    assert len(tracker.update(supervision.Detections.empty()).to_supervision()) == 0
    theirs = tracker.update(rows := walkers(1)[0], NAMES, distances=np.arange(5.0) + 1).to_supervision()
    assert theirs.tracker_id.tolist() == [1, 2, 3, 4, 5] and theirs["class_name"].tolist() == NAMES.tolist()
    assert theirs["distance"].tolist() == [1, 2, 3, 4, 5] and tracker.class_names == ("person", "car", "dog")
    np.testing.assert_allclose(theirs.xyxy, rows[:, :4], atol=1e-3)
    assert create_tracker().update(supervision.Detections(rows[:, :4])).scores.tolist() == [1] * 5


def test_unusable_results_are_named_and_teach_no_class():
    tracker, rows = create_tracker(), walkers(1)[0]
    before = pickle.dumps(tracker.names)
    for given, labels, cause in [
        ([tensors(rows)] * 2, None, "2 frames"),
        (dict(logits=1, pred_boxes=2), None, "dict of logits, pred_boxes"),
        (np.column_stack([rows, rows[:, 4]]), None, "sixth column"),
        (rows * 100, NAMES, "Scores"),
        (rows, NAMES[:2], "a row for each"),
    ]:
        with pytest.raises(InputError, match=cause):
            tracker.update(given, labels)
    assert pickle.dumps(tracker.names) == before


def flickering(tracker, first, second):
    """The (id, label) pairs of an object that is mostly boxed as `first`, and at times as `second` or both."""
    pairs = []
    for index, rows in enumerate(walkers(30, count=1)):
        labels = [[first], [first], [second, first], [first], [second]][index % 5]
        rows = np.vstack([rows + np.array([1, 1, 1, 1, -0.1]), rows])[-len(labels) :]
        tracks = tracker.update(rows, labels)
        pairs += zip(tracks.ids.tolist(), (tracks.class_names if tracks.names else tracks.labels).tolist(), strict=True)
    return pairs


@pytest.mark.parametrize("name", ["trackflow", "bytetrack", "ocsort-trackflow"])
@pytest.mark.parametrize(
    ("options", "first", "second", "reported"),
    [
        ({}, "Car", "truck", "Car"),
        (dict(class_names="coco"), 7, 2, "truck"),
        (dict(class_groups=[[4, 9]]), 9, 4, 9),
        (dict(class_groups=[["cat", "dog"]]), "dog", "cat", "dog"),
    ],
)
def test_confused_classes_get_one_id_and_one_class(name, options, first, second, reported):
    assert flickering(create_tracker(name, **options), first, second) == [(1, reported)] * 30


@pytest.mark.parametrize(
    ("options", "first", "second"), [({}, "person", "bicycle"), ({}, 2, 7), (dict(class_groups=[]), "car", "truck")]
)
def test_other_classes_stay_apart(options, first, second):
    pairs = set(flickering(create_tracker(**options), first, second))
    assert {label for _, label in pairs} == {first, second} and len({number for number, _ in pairs}) == len(pairs)


@pytest.mark.parametrize(
    ("options", "labels"),
    [(dict(classes=["Car"]), NAMES), (dict(classes="car", class_names="coco"), LABELS), (dict(classes=[2]), LABELS)],
)
def test_a_class_filter_keeps_the_inputs_indices(options, labels):
    assert create_tracker(**options).update(walkers(1)[0], labels).detection_indices.tolist() == [2, 4]


def test_classes_that_cannot_be_told_are_named():
    rows = walkers(1)[0]
    with pytest.raises(InputError, match="bare numbers"):
        create_tracker(classes=["car"]).update(rows, LABELS)
    with pytest.raises(InputError, match="but not 'cra'"):
        create_tracker(classes=["cra"], class_names="coco")
    with pytest.warns(InputWarning, match="taken for a car"):
        assert create_tracker(classes=["car"]).update(rows).class_names.tolist() == ["car"] * 5
