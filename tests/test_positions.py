"""Distances as a cue with deviations, and the tracks' positions and velocities in every output."""

import csv
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from scipy.stats import norm
from test_cli import cli, json_lines

from mmdiffusiontrack import InputError, Tracks, create_tracker
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.mot import read_tracks
from mmdiffusiontrack.trackers.locator import Locator
from mmdiffusiontrack.trackers.trackflow import ranging
from mmdiffusiontrack.visualization.birds_eye import BirdsEye

K, SIZE, IMAGE = (500, 500, 320, 180), (640, 360), np.full((360, 640, 3), 120, np.uint8)
START, VELOCITY = np.array([-3, 0.8, 20]), np.array([1.5, 0, -2])


def walker(time):
    """Its box (1, 4) and its position."""
    position = START + time * VELOCITY
    centre, reach = K[0] * position[:2] / position[2] + K[2:], K[0] * np.array([0.3, 0.85]) / position[2]
    return np.hstack([centre - reach, centre + reach])[None], position


def sighted(time, error=1.0, spread=0.05):
    """As an estimator would report it that takes it for `error` times its true height."""
    box, position = walker(time)
    distances, one = np.array([error * np.linalg.norm(position)]), np.ones(1, int)
    spatial = dict(distances=distances, deviations=spread * distances, heights=1.7 * error * one)
    return Tracks(one, box, one, one, one, **spatial, time=time)


def test_the_evidence_is_a_ratio_of_likelihoods():
    ranges = ranging.as_ranges(np.array([10, 10.4, 30, np.nan, 0, 10]), np.array([0.5, 0.5, 0.5, 1, 1, np.nan]))
    states = np.tile(ranging.first_states(ranges[:1]), (6, 1))
    evidence = ranging.range_evidence(states, np.zeros(6), ranges)
    own, steps = np.sqrt(ranges[0, 1] + ranges[:3, 1]), np.log([1, 1.04, 3])
    ratios = norm.pdf(steps, scale=own) / norm.pdf(steps, scale=np.hypot(own, ranging.RIVALS))
    expected = ranging.WEIGHT * np.log(ranging.OUTLIERS + (1 - ranging.OUTLIERS) * ratios)
    np.testing.assert_allclose(evidence, [*expected, 0, 0, 0])


@pytest.mark.parametrize("model", ["trackflow", "bytetrack-trackflow"])
def test_a_sure_distance_decides_a_link_and_a_vague_one_does_not(model):
    def follows_distances(deviation):
        tracker, deviations = create_tracker(model), [deviation] * 2
        rows = [[98, 0, 138, 100, 0.9], [99, 0, 139, 100, 0.9]]
        for _ in range(8):
            before = tracker.update(rows, distances=[10, 13], deviations=deviations)
        after = tracker.update(rows, distances=[13, 10], deviations=deviations)
        assert after.deviations.tolist() == deviations
        return before.ids[before.distances.argmin()] == after.ids[after.distances.argmin()]

    assert follows_distances(0.1) and not follows_distances(5.0)
    with pytest.raises(InputError, match="give both"):
        create_tracker(model).update([[0, 0, 9, 9, 1]], deviations=[1])


def test_errors_in_an_objects_height_average_out_and_are_no_motion():
    locator, errors = Locator(Camera(K)), np.exp(0.1 * (-1.0) ** np.arange(30))
    video = [sighted(index / 10, error) for index, error in enumerate(errors)]
    for tracks in video:
        locator.follow(tracks, SIZE)
    assert np.isnan(video[0].velocities).all() and video[0].heights == pytest.approx(1.7 * errors[0])
    np.testing.assert_allclose(video[-1].heights, 1.7, rtol=2e-3)
    np.testing.assert_allclose(video[-1].positions[0], walker(2.9)[1], atol=0.03)
    np.testing.assert_allclose(video[-1].velocities[0], VELOCITY, atol=0.01)
    np.testing.assert_allclose(video[-1].distances, np.linalg.norm(video[-1].positions, axis=1))


def test_in_hindsight_a_sure_sighting_corrects_the_earlier_ones():
    video = [sighted(index / 10, 1.2, spread=0.5) for index in range(20)] + [sighted(2.0, spread=0.005)]
    Locator(Camera(K)).in_hindsight(video, SIZE, [True] * len(video))
    np.testing.assert_allclose(video[0].positions[0], START, atol=0.15)
    np.testing.assert_allclose(video[0].velocities[0], VELOCITY, atol=0.3)


@pytest.mark.parametrize("options", [{}, dict(detect_every=3), dict(offline=True), dict(offline=True, detect_every=3)])
def test_a_sensors_distances_give_positions_and_stay_as_given(options):
    tracker, video = create_tracker(fps=10, intrinsics=K, class_names=["person"], appearance="none", **options), []
    for index in range(30):
        box, position = walker(index / 10)
        distances = [np.nan if index == 21 else np.linalg.norm(position)]
        video.append(tracker.update(np.append(box, 0.9)[None], [0], distances, IMAGE))
    video = tracker.finish() if "offline" in options else video
    assert video[27].distances[0] == np.linalg.norm(walker(2.7)[1]) and np.isnan(video[21].distances[0])
    for index in range(18, 28):
        np.testing.assert_allclose(video[index].positions[0], walker(index / 10)[1], atol=0.1)
        np.testing.assert_allclose(video[index].velocities[0], VELOCITY, atol=0.25)
    assert video[27].to_supervision()["velocity"].shape == (1, 3)


def test_without_a_camera_there_are_no_positions_and_memory_is_bounded():
    tracks = create_tracker(distances=True).update([[300, 100, 330, 190, 0.9]], ["person"], frame=IMAGE)
    assert tracks.distances[0] > 0 and tracks.positions is None and tracks.velocities is None
    locator = Locator(Camera(K))
    for second in range(50):
        (tracks := sighted(0)).time, tracks.ids = second, np.array([second + 1])
        locator.follow(tracks, SIZE)
    assert len(locator.table) <= 6


@pytest.mark.parametrize("options", [[], ["--offline"], ["--fill-gaps", "1"]])
def test_every_output_has_the_same_positions(tmp_path, options):
    (tmp_path / "v").mkdir()
    rows = [(n + 1, -1, *box[:2], *(box[2:] - box[:2]), 0.9) for n in range(12) for box in walker(n / 10)[0] if n != 8]
    np.savetxt(tmp_path / "det.txt", rows, "%g", ",")
    for index in range(12):
        cv2.imwrite(str(tmp_path / f"v/{index}.png"), IMAGE)
    arguments = [tmp_path / "v", "--detections", tmp_path / "det.txt", "--fps", 10, "--intrinsics", *K, *options]
    for _ in range(2):  # the second run knows the files for its own
        cli("track", *arguments, "--classes", "person", "--json", "--csv", "--cvat", "--out", tmp_path / "out")
    lines = json_lines(tmp_path / "out/v.jsonl")
    (last,), table = lines[-1]["tracks"], list(csv.DictReader((tmp_path / "out/v.csv").read_text().splitlines()))
    names = ["x", "y", "z", "vx", "vy", "vz"]
    assert [last[name] for name in names] == [float(table[-1][name]) for name in names]
    (journey,) = csv.DictReader((tmp_path / "out/v.tracks.csv").read_text().splitlines())
    *_, box = ElementTree.parse(tmp_path / "out/v.xml").iter("box")
    annotated = {attribute.get("name"): attribute.text for attribute in box}
    assert annotated == {name: table[-1][name] for name in names} == {name: journey[name] for name in names}
    assert [last[name] for name in names[:3]] == np.loadtxt(tmp_path / "out/v.txt", delimiter=",")[-1, 9:].tolist()
    assert read_tracks(tmp_path / "out/v.txt").distances[-1] == pytest.approx(last["distance"], abs=0.01)
    np.testing.assert_allclose([last[name] for name in names[:3]], walker(1.1)[1], rtol=0.15)
    assert last["vx"] > 1 and last["vz"] < -1
    assert (lines[0]["tracks"][0]["vx"] is None) == ("--offline" not in options)


def test_the_map_points_the_way_that_an_object_moves():
    panels, tracks = np.zeros((2, 300, 300, 3), np.uint8), sighted(0)
    for panel, velocities in zip(panels, (None, np.array([[6.0, 0, 0]])), strict=True):
        tracks.velocities = velocities
        BirdsEye(Camera(K)).draw(panel, tracks, SIZE, 14)
    rows, columns = (panels[0] != panels[1]).any(2).nonzero()
    assert np.ptp(rows) < 12 and columns.min() < 150 < columns.max()
