"""The shipped DistSynth's data and training, on generated drives in KITTI's layout."""

import cv2
import numpy as np
import pytest
import torch
from conftest import ROOT, fresh
from safetensors.torch import save_file
from torchvision.models import resnet18

from mmdiffusiontrack import create_distance_estimator
from mmdiffusiontrack.datasets.distance_crops import DistanceCrops
from mmdiffusiontrack.datasets.hillsides import Hillside
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.datasets.sightings import ranges_of, read_sightings
from mmdiffusiontrack.engine.distance_training import DistanceTrainer
from mmdiffusiontrack.evaluation.distance_scores import score_distances
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.models.distance.crop_reader import CropReader
from mmdiffusiontrack.models.distance.pinhole_distsynth import Estimate
from mmdiffusiontrack.runtime import configs

BOXES, PIXELS = (NETWORKS[name][0] for name in ("distsynth", "distsynth-pixels"))
NAMES = ["training/0000", "training/0001", "testing/0000"]
CLASSES = ["car", "pedestrian"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for seed, name in enumerate(NAMES):
        (split, number), scene, files = name.split("/"), Hillside(seed, length=3), {}
        (root / f"KITTI/{split}/image_02/{number}").mkdir(parents=True)
        for frame, (image, objects) in enumerate(scene.frames()):
            cv2.imwrite(str(root / f"KITTI/{split}/image_02/{number}/{frame:06d}.png"), image)
            for key, *box, _, x, y, z in objects.tolist():
                height = (box[3] - box[1]) * z / scene.intrinsics[1, 1]
                cuboid = [height, 0.6, 0.6, x, y + height / 2, z, 0]
                rows = {
                    f"KITTI/{split}/label_02": [frame, int(key), "Pedestrian", 0, 0, 0, *box, *cuboid],
                    f"KITTI/{split}/permatrack": [frame, int(key), "Pedestrian", 0, 0, 0, *box, *[-1] * 7, 0.8],
                    f"KITTI/{split}/pointrcnn/Pedestrian": [frame, 1, *box, 5 if key > 1 else -1, *cuboid, 0],
                    "detections/nano": [frame + 1, -1, *box[:2], box[2] - box[0], 0.9 * (box[3] - box[1]), 0.7, 1],
                }
                for folder, row in rows.items():
                    files[folder] = files.get(folder, "") + " ".join(map(str, row)) + "\n"
        files[f"KITTI/{split}/calib"] = "P2: " + " ".join(map(str, np.pad(scene.intrinsics, ((0, 0), (0, 1))).ravel()))
        files |= {f"KITTI/{split}/pointrcnn/{kind}": "" for kind in ("Car", "Cyclist")}
        for folder, text in files.items():
            if split == "training" or folder.startswith("KITTI"):
                (root / folder).mkdir(parents=True, exist_ok=True)
                (root / folder / f"{number}.txt").write_text(text)
    (root / "resnet").mkdir()
    save_file(resnet18().state_dict(), root / "resnet/model.safetensors")
    return root


def small(root):
    return {
        "data_root": str(root),
        "folds": [NAMES[:2], NAMES[2:]],
        "model.reader": dict(size=16, repository=str(root / "resnet")),
        "reader_schedule": dict(crops=256, steps=3),
        "surveyor_schedule.steps": 20,
    }


def test_hillsides_are_what_their_labels_say():
    scene = Hillside(1, length=20)
    objects = np.vstack([rows for _, rows in scene.frames()])
    pixels = objects[:, 6:] @ scene.intrinsics.T
    np.testing.assert_allclose(pixels[:, :2] / pixels[:, 2:], (objects[:, 1:3] + objects[:, 3:5]) / 2)
    heights = (objects[:, 4] - objects[:, 2]) * objects[:, 8] / scene.intrinsics[1, 1]
    assert len(np.unique(heights.round(6))) == len(np.unique(objects[:, 0])) and np.ptp(heights) > 0.7
    assert (objects[:, 5] == 0).any() and (objects[:, 5] > 0.99).any()
    slow = list(Hillside(1, length=5, fps=2.5).frames())[4][1]
    np.testing.assert_allclose(slow, list(scene.frames())[16][1])


def test_detections_get_their_objects_distances_and_weak_lidar_gives_none(root):
    drives, rows = read_sightings(root, NAMES, CLASSES, [dict(name="nano", folder="detections/nano")])
    first = rows[(rows["drive"] == 0) & (rows["frame"] == 0)]
    objects = next(Hillside(0).frames())[1]
    for source in ("true", "nano"):
        seen = first[first["source"] == source]
        np.testing.assert_allclose(ranges_of(seen), np.linalg.norm(objects[:, 6:], axis=1), rtol=1e-5)
        assert (seen["label"] == 1).all() and (seen["track"] == objects[:, 0]).all()
    by_lidar = rows[rows["drive"] == 2]
    assert set(by_lidar["source"]) == {"permatrack"} and drives[2].size == Hillside.size
    assert np.isnan(ranges_of(by_lidar)).sum() == 3 and 1 not in by_lidar["track"]


def test_a_changed_box_mirror_and_lens_keep_the_targets_true(root):
    drives, rows = read_sightings(root, NAMES[:1], CLASSES)
    rows, images = rows[rows["bbox"][:, 3].argmax()][None], {(0, n): read_image(drives[0].images[n]) for n in range(3)}
    batch = DistanceCrops(drives, rows, images, [1.5, 1.8], 32, 1.3, 1, 64, {}, shrink=0)[0]
    sides, cameras = np.tile(batch["bboxes"][:, 2:] - batch["bboxes"][:, :2], 2), batch["intrinsics"]
    (x, _, z), exact = rows["centre"][0], batch["bboxes"] + batch["edges"] * sides
    np.testing.assert_allclose(1.8 * np.exp(batch["correction"][:, 0]) * cameras[:, 1, 1] / sides[:, 1], z, rtol=1e-4)
    np.testing.assert_allclose(batch["bboxes"][:, 3] + batch["foot"][:, 0] * sides[:, 1], exact[:, 3], rtol=1e-4)
    sideways = (exact[:, ::2].mean(1) - cameras[:, 0, 2]) / cameras[:, 0, 0] * z
    np.testing.assert_allclose(abs(sideways), abs(x), atol=1e-3)
    assert sideways.min() < 0 < sideways.max() and sides.std(0).min() > 0


def test_no_reading_comes_from_a_reader_that_saw_its_drive(root, monkeypatch):
    trainer, seen, pairs = DistanceTrainer(configs.load_config(PIXELS, small(root))), set(), []
    loss, read = CropReader.loss, trainer.read

    def noted_loss(reading, batch):
        seen.update(batch["drive"].tolist())
        return loss(reading, batch)

    def noted_read(reader, rows):
        pairs.append((seen.copy(), set(trainer.rows["drive"][rows])))
        seen.clear()
        return read(reader, rows)

    monkeypatch.setattr(CropReader, "loss", staticmethod(noted_loss))
    monkeypatch.setattr(trainer, "read", noted_read)
    left_out = trainer.train()[1]
    assert pairs == [({2}, {0, 1}), ({0, 1}, {2})] and np.isfinite(left_out).all()


def test_calibration_finds_the_readers_share_and_the_errors_size(root):
    trainer = DistanceTrainer(configs.load_config(BOXES, {"data_root": str(root), "folds": [NAMES]}))
    model, random = trainer._new_model(), np.random.default_rng(0)
    errors, zeros = random.choice([-0.01, 0.01], len(trainer.rows)), torch.zeros(len(trainer.rows))
    estimate = Estimate(torch.tensor(np.log(trainer.ranges) - errors), zeros + 0.005, zeros, zeros)
    trainer.calibrate(model, estimate, 4 * errors, np.ones(len(errors), bool))
    assert model.trust.item() == pytest.approx(0.25)
    np.testing.assert_allclose(model.widenings, 0.01 / 0.005 / 1.645, rtol=0.01)


def test_the_tool_trains_the_geometry_alone(root, tmp_path):
    options = [f"data_root={root}", "folds=[[training/0000],[testing/0000]]", "surveyor_schedule.steps=40"]
    printed = fresh(ROOT / "tools/train_distsynth.py", BOXES, "--work-dir", tmp_path, "--cfg-options", *options)
    assert "true, 1 drives: RMSE" in printed
    weights = tmp_path / "distsynth-boxes.safetensors"
    estimator = create_distance_estimator("distsynth", Hillside(0).intrinsics, checkpoint=weights)
    image, objects = next(Hillside(0).frames())
    ratios = estimator.update(image, objects[:, 1:5], "person").distances / np.linalg.norm(objects[:, 6:], axis=1)
    assert np.median(ratios) == pytest.approx(1, abs=0.15)


def test_a_frame_gives_the_same_alone_and_in_a_batch(root):
    trainer = DistanceTrainer(configs.load_config(BOXES, {"data_root": str(root), "folds": [NAMES]}))
    model = configs.build_model(trainer.config, NETWORKS["distsynth"][1], "cpu").requires_grad_(False)
    seen = trainer._frames(np.arange(len(trainer.starts)))[1]
    scores, covers = (torch.tensor(values).float() for values in (trainer.scores, trainer.covers))
    batched = model.in_metres(model.surveyor(seen, scores, covers), seen.labels, scores, covers)
    rows, drive = trainer.rows[trainer.starts[-1] :], trainer.drives[-1]
    estimator = create_distance_estimator(intrinsics=drive.intrinsics)
    found = estimator.update(read_image(drive.images[-1]), rows["bbox"], "person", rows["score"])
    np.testing.assert_allclose([found.distances, found.deviations, found.heights], batched[:, -len(rows) :], rtol=1e-3)


@pytest.mark.parametrize(("name", "rmse"), [("distsynth", 0.711), ("distsynth-pixels", 0.574)])
def test_a_shipped_model_has_its_known_score_on_generated_walkers(name, rmse):
    estimator, columns = create_distance_estimator(name, Scene(0).intrinsics), []
    for image, figures in (next(Scene(seed).frames()) for seed in range(20)):
        found = estimator.update(image, figures[:, 1:5], "person")
        half_heights = (figures[:, 4] - figures[:, 2]) * figures[:, 8] / Scene(0).intrinsics[1, 1] / 2
        centres = figures[:, 6:9] - np.outer(half_heights, [0, 1, 0])
        columns.append([found.distances, found.deviations, np.linalg.norm(centres, axis=1)])
    scores = score_distances(*np.hstack(columns))
    assert scores["RMSE"] == pytest.approx(rmse, abs=0.01) and scores["coverage@90"] > 85


def test_a_deviation_is_wider_for_a_cut_or_weak_box():
    estimator = create_distance_estimator(intrinsics=(720, 720, 610, 175))

    def spread(box, score):
        found = estimator.update(np.zeros((375, 1242, 3), np.uint8), [box], "car", [score])
        return found.deviations[0] / found.distances[0]

    plain = [580, 178, 650, 235]
    assert min(spread([1150, 190, 1241, 374], 0.99), spread(plain, 0.3)) > 2 * spread(plain, 0.99)
