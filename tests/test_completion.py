"""Partly labelled data, completed by a detector whose boxes are known."""

import json
from hashlib import sha256

import numpy as np
import pytest

from mmdiffusiontrack.datasets import CompletedDataset
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.structures import UNKNOWN

DETECTED = [
    [10, 10, 30, 60, 0.99, "person"],  # the labelled one
    [12, 10, 28, 30, 0.99, "person"],  # a part of it
    [100, 10, 120, 60, 0.99, "person"],  # the labels say that there is none, so one of them errs
    [130, 10, 150, 60, 0.6, "person"],
    [160, 80, 220, 120, 0.99, "car"],
    [230, 80, 290, 120, 0.6, "car"],
    [10, 100, 60, 140, 0.99, "dog"],
]


@pytest.fixture
def dataset(tmp_path):
    Scene(0, length=40).write(tmp_path / "a")
    np.savetxt(tmp_path / "a/gt/gt.txt", [(n, 7, 10, 10, 20, 50, 1, 1, 1) for n in range(1, 41)], "%g", ",")
    found = {sha256(path.read_bytes()).hexdigest()[:20]: DETECTED for path in (tmp_path / "a/img1").iterdir()}
    (tmp_path / "found.json").write_text(json.dumps(found))
    source = dict(type="mmdiffusiontrack.MOTVideoDataset", data_root=str(tmp_path))
    options = dict(data_root=str(tmp_path), metainfo=dict(classes=["car", "person"]), labelled=["person"])
    return CompletedDataset(source, "found.json", **options)


def test_sure_boxes_of_unlabelled_classes_are_learned_and_doubtful_ones_teach_nothing(dataset):
    frames = [{box["bbox"][0]: box for box in frame["instances"]} for frame in dataset.videos[0][5:]]
    assert {left: box["bbox_label"] for left, box in frames[0].items()} == {10: 1, 100: UNKNOWN, 160: 0, 230: UNKNOWN}
    assert len({boxes[160]["instance_id"] for boxes in frames}) == 1 and frames[0][10]["instance_id"] == 7


def test_pairs_are_up_to_a_second_apart(dataset):
    np.random.seed(0)
    (video,) = dataset.videos
    gaps = np.abs([dataset.clip_positions(20, video)[1] - 20 for _ in range(500)])
    assert (gaps.min(), gaps.max()) == (1, video[0]["fps"]) and np.median(gaps) < gaps.max() / 2
