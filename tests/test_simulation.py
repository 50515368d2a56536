"""What TrackFlow learns from: generated scenes, simulated detectors, clips and their right answers."""

import numpy as np
import pytest

from mmdiffusiontrack.datasets.association.dataset import AssociationDataset
from mmdiffusiontrack.datasets.association.drifts import drift, sway
from mmdiffusiontrack.datasets.association.populations import KINDS
from mmdiffusiontrack.datasets.association.simulated_cues import guess_missing_distances
from mmdiffusiontrack.datasets.association.simulated_detector import simulate_detections
from mmdiffusiontrack.datasets.association.stage import Population, Stage, film
from mmdiffusiontrack.datasets.association.worlds import SimulatedScenes
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.models.trackflow.identities import NOBODY, right_links, vote
from mmdiffusiontrack.trackers.boxes import iou
from mmdiffusiontrack.trackers.track_table import TrackTable


@pytest.mark.parametrize("process", [drift, sway])
@pytest.mark.parametrize("frames", [0.3, 10])
def test_random_processes_are_standard_normal_throughout(process, frames):
    values = process(np.random.default_rng(0), (40, 4000), frames)
    np.testing.assert_allclose(values.std(1), 1, atol=0.06)


@pytest.mark.parametrize("degrees", [3, 35, 90])
def test_filmed_boxes_are_those_of_the_projected_cuboids(degrees):
    stage = Stage(np.random.default_rng(0), np.zeros(1), 30, (1280, 720), 1000)
    stage.aim(60, degrees, 1.5)
    spots, size, heading = stage.spots(20), np.array([4.3, 1.8, 1.5]), 0.6
    boxes = film(stage, Population(spots[None], np.tile(size, (20, 1)), heading))[0][0]

    corners = (np.indices((2, 2, 2)).reshape(3, -1).T - [0.5, 0.5, 0]) * size
    turned = (corners[:, 0] + 1j * corners[:, 1]) * np.exp(1j * heading)
    xs, ys, drops = spots[:, :1] + turned.real, spots[:, 1:] + turned.imag, stage.height - corners[:, 2]
    cos, sin = np.cos(stage.pitch), np.sin(stage.pitch)
    pixels = np.stack([xs, drops * cos - ys * sin], 2) / (ys * cos + drops * sin)[..., None] * 1000 + [640, 360]
    assert iou(boxes, np.hstack([pixels.min(1), pixels.max(1)])).min() > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_clips_of_every_kind_give_consistent_steps(kind):
    dataset = AssociationDataset([SimulatedScenes({kind: 1})], streams=3, steps=150, clips=dict(length=20))
    steps = dataset[0]["inputs"]
    for step in steps:
        boxes, owners = step.detections[:, :4], step.owners[step.owners != NOBODY]
        assert step.counts.min() > 0 and step.counts.sum() == len(boxes) and (boxes[:, 2:] > boxes[:, :2]).all()
        assert len(set(owners)) == len(owners) and (step.stays[step.owners != NOBODY] >= 0).all()
        assert np.isfinite(step.facts[:, :-5]).all() and (iou(boxes, step.truths) > 0.1).all()
    assert np.mean(np.concatenate([step.owners for step in steps]) != NOBODY) > 0.2
    dataset.restart(0)
    np.testing.assert_array_equal(dataset[0]["inputs"][-1].detections, steps[-1].detections)


def test_simulated_detections_weaken_under_occlusion():
    frames = np.repeat(np.arange(1, 301), 2)
    truth = Boxes.of(frames, np.tile([0, 1], 300), np.tile([[0, 0, 80, 200], [20, 30, 60, 150]], (300, 1)))
    found = Boxes.join([simulate_detections(truth, 30, np.random.default_rng(seed)) for seed in range(5)])
    front, hidden = (found[found.ids == identity] for identity in (0, 1))
    assert len(front) > 1300 and front.scores.mean() > 0.8
    assert len(hidden) < len(front) and hidden.scores.mean() < 0.6 and (found.ids == NOBODY).any()


def test_false_detections_get_a_plausible_distance():
    found = Boxes.of([1, 1], [0, NOBODY], [[0, 0, 9, 100], [0, 0, 9, 50]], distances=np.array([10, np.nan]))
    assert guess_missing_distances(found).tolist() == [10, 20]


def test_a_track_keeps_its_object_through_a_brief_mistake_but_not_a_long_one():
    table = TrackTable(**dict.fromkeys(["votes", "hits", "usurped", "stays"], np.empty(0, int)), boxes=np.empty((0, 4)))
    both = table.start(0, np.zeros(2, int), ids=np.full(2, NOBODY))

    def take(rows, owners, times):
        for _ in range(times):
            vote(table, np.array(rows), np.array(owners), np.full(len(rows), 99), np.full(2, 0.05))

    take([0], [7], 10)
    take([0, 1], [8, 7], 2)
    assert table.ids.tolist() == [7, 7]
    assert right_links(table, np.array([7]), np.ones((1, 4)), both, both * 0)[0].tolist() == [True, False]
    take([0, 1], [8, 7], 5)
    assert table.ids.tolist() == [8, 7]
