import json

import cv2
import numpy as np
import pytest
import torch
from conftest import ROOT
from mmengine.dataset import pseudo_collate
from test_cli import cli

from mmdiffusiontrack import InputError, create_distance_estimator
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.cues.distance import DistanceEstimator
from mmdiffusiontrack.datasets import KittiDistanceDataset, Letterbox, LoadClip, MOTDistanceDataset, PackClip
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.evaluation.distance_scores import score_distances
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.shipped import WEIGHTS
from mmdiffusiontrack.models.distance.distsynth import centre_maps
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime import configs

PAPER = ROOT / "configs/distsynth/distsynth_r34_1xb4_motsynth.py"
OF_CLIPS = ROOT / "configs/distsynth/distsynth_r18_cpu_kitti.py"
NARROW = {
    "model.backbone": dict(depth=18, stem_channels=8, base_channels=8, init_cfg=None),
    "model.neck": dict(in_channels=[8, 16, 32, 64], memory_channels=64, channels=8, level_channels=4),
    "model.head": dict(channels=4, hidden=16),
}
IMAGE, K = np.full((375, 1242, 3), 120, np.uint8), np.array([[720, 0, 610], [0, 720, 175], [0, 0, 1.0]])


def test_scores_by_hand():
    truth, visibility = np.array([10, 10, 40, np.nan, 5]), np.array([1, 0.6, 0.6, 1, np.nan])
    scores = score_distances(np.array([10.3, 13, 38.5, 7, -5]), np.ones(5), truth, visibility)
    expected = {"delta<1.25": 50, "RMSE": np.sqrt((0.09 + 9 + 2.25 + 100) / 4), "AbsRel": (0.03 + 0.3 + 0.0375 + 2) / 4}
    expected |= {
        "ALP@0.5m": 25,
        "ALP@1m": 25,
        "ALP@2m": 50,
        "ALE": 3.7,
        "ALE@0-10m": 10,
        "ALE@10-20m": 1.65,
        "ALE@30-100m": 1.5,
    }
    assert scores == pytest.approx(expected | {"ALOE@0-0.3": 0.3, "ALOE@0.3-0.5": 2.25, "coverage@90": 50})


def test_centre_map():
    boxes = torch.tensor([[0.0, 0, 4, 6], [1, 0, 5, 6], [-30, 0, 10, 10]])
    dots = centre_maps([torch.empty(0, 4), boxes], 20, 30)[1, 0]
    assert dots.shape == (20, 30) and dots[3, 2] == dots[3, 3] == dots.max() == 1
    assert dots[5, 2].item() == pytest.approx(np.exp(-1)) and dots[:, 10:].sum() == 0


@pytest.mark.parametrize(
    ("config", "options"), [(PAPER, NARROW), (OF_CLIPS, {"model.cache_features": False, "model.head.limit": 0.5})]
)
def test_streaming_equals_whole_clips(scenes, config, options):
    clip = dict(num_frames=3, stride_seconds=2 / 15)
    model = MODELS.build(
        configs.load_config(config, options | {"model.num_frames": 3, "model.stride_seconds": 2 / 15}).model
    ).eval()
    for module in (model.head, model.neck):
        for parameter in module.parameters():
            torch.nn.init.normal_(parameter, std=1.5 / parameter[0].numel() ** 0.5 if parameter.dim() > 1 else 0.1)
    camera = Scene(0).intrinsics
    pipeline = [LoadClip(), Letterbox((160, 96), divisor=32), PackClip()]
    dataset = MOTDistanceDataset(camera, data_root=str(scenes / "test"), sequences=["d"], pipeline=pipeline, **clip)
    estimator, forgetful = (DistanceEstimator(model.as_network((160, 96)), Camera(camera), fps=15) for _ in range(2))
    for index, frame in enumerate(dataset.videos[0]):
        inputs = read_image(ROOT / frame["img_path"]), [box["bbox"] for box in frame["instances"]], model.classes[0]
        with torch.no_grad():
            (whole,) = model.test_step(pseudo_collate([dataset[index]]))
        streamed = estimator.update(*inputs)
        np.testing.assert_allclose(streamed.relative_distances, whole.pred_instances.distances, rtol=2e-5)
        np.testing.assert_allclose(streamed.relative_deviations, whole.pred_instances.deviations, rtol=2e-5)
    assert not np.allclose(forgetful.update(*inputs).relative_distances, streamed.relative_distances, rtol=2e-5)


@pytest.fixture(scope="module")
def estimator():
    return create_distance_estimator("distsynth", intrinsics=K, fps=10)


def test_the_shipped_model_agrees_with_a_pinhole(estimator):
    found = estimator.update(IMAGE, [[585, 168, 635, 294], [400, 178, 450, 216]], classes=["person", "Car"])
    np.testing.assert_allclose(found.distances, [10, 32], rtol=0.12)
    assert (found.deviations / found.distances > 0.03).all() and (found.deviations / found.distances < 0.25).all()


def test_the_first_releases_checkpoints_and_exports_give_what_they_gave(tmp_path):
    cli("export", "distsynth", "--checkpoint", WEIGHTS / "distsynth.safetensors", "--out", tmp_path)
    for model, checkpoint in [("distsynth", "distsynth"), (OF_CLIPS, "distsynth"), (tmp_path, None)]:
        estimator = create_distance_estimator(model, K, checkpoint=checkpoint)
        found = estimator.update(IMAGE, [[585, 168, 635, 294], [400, 178, 450, 216]], ["person", "car"])
        np.testing.assert_allclose([found.distances, found.deviations], [[10.44, 34.0815], [0.6264, 2.0454]], rtol=1e-3)


def test_metres_follow_the_camera_and_need_one(estimator):
    box = np.array([[585, 168, 635, 294]])
    estimator.reset()
    doubled = create_distance_estimator(intrinsics=[1440, 1440, 1220, 350]).update(
        cv2.resize(IMAGE, None, fx=2, fy=2), 2 * box, "person"
    )
    np.testing.assert_allclose(doubled.distances, estimator.update(IMAGE, box, "person").distances, rtol=1e-3)
    unknown = create_distance_estimator().update(IMAGE, [[585, 168, 635, 294], [100, 170, 125, 233]], "person")
    assert unknown.distances is None and unknown.deviations is None
    assert unknown.relative_distances[1] > 1.8 * unknown.relative_distances[0]


def test_awkward_boxes_give_a_number_or_an_error(estimator):
    assert estimator.update(IMAGE, []).distances.shape == (0,)
    odd = [
        [-500, -400, -450, -300],
        [1200, 300, 1400, 500],
        [0, 0, 1242, 375],
        [5, 5, 5.5, 5.5],
        [9000, 9000, 9900, 9001],
    ]
    found = estimator.update(IMAGE[:333, :777, 0], odd, "car")
    assert (np.isfinite(found.distances) & (found.distances > 0) & (found.deviations > 0)).all()
    for boxes, classes, cause in [
        ([[0, 0, np.nan, 9]], "car", "NaN"),
        ([[5, 5, 5, 9]], "car", "no area"),
        ([[0, 0, 9, 9]], "giraffe", "not 'giraffe'"),
        ([[0, 0, 9, 9]], None, "Name each box's class"),
        ([[0, 0, 9, 9]], ["car", "car"], "1 boxes, but 2 classes"),
    ]:
        with pytest.raises(InputError, match=cause):
            estimator.update(IMAGE, boxes, classes)
    for camera in (dict(intrinsics=K.T), dict(field_of_view=1.2), dict(intrinsics=K, field_of_view=60)):
        with pytest.raises(InputError):
            create_distance_estimator(**camera)


@pytest.mark.parametrize("joint", [1, None])
def test_the_papers_config_trains_on_motsynths_layouts(tmp_path, joint):
    for name in ("000", "600"):
        (tmp_path / f"frames/{name}/rgb").mkdir(parents=True)
        for frame in range(3):
            cv2.imwrite(str(tmp_path / f"frames/{name}/rgb/{frame:04d}.jpg"), IMAGE[:108, :192])
        depths = [10, 0]  # the second has no distance
        people = [
            dict(
                image_id=0,
                ped_id=i,
                bbox=[50 * i, 20, 30, 60],
                keypoints=[0, 0, 2] * 22,
                keypoints_3d=[0, 0, z, 2] * 22,
            )
            for i, z in enumerate(depths)
        ]
        files = {
            f"annotations/{name}.json": json.dumps(dict(images=[dict(id=0, frame_n=0)], annotations=people)),
            f"mot_annotations/{name}/gt/gt.txt": "".join(
                f"0,{i},{50 * i + 1},21,30,60,1,1,1,0,0,{z}\n" for i, z in enumerate(depths)
            ),
        }
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
    config = configs.load_config(
        PAPER,
        NARROW | {"data_root": str(tmp_path), "train_cfg.max_epochs": 2, "log_level": "ERROR"},
        str(tmp_path / "run"),
    )
    for loader in (config.train_dataloader, config.val_dataloader):
        loader.update(batch_size=1, num_workers=0)
        loader.dataset.update(joint=joint, key_frame_stride=2)
        loader.dataset.pipeline[-2].size = (192, 108)
    runner = runs.train(config)
    assert np.isfinite(runner.message_hub.get_scalar("train/loss").data[0]).all()
    assert 15 < runner.message_hub.get_scalar("val/distance/RMSE").current() < 20  # on its way from 30 m to 10 m
    assert runner.model.centre_convs[0].weight.shape == (8, 1, 7, 7)


def test_kitti_clips_and_labels_without_distance(tmp_path):
    for folder, text in {
        "label_02": "3 0 Car 0 0 0 10 20 50 60 2 1 1 0 1 {} 0",
        "calib": "P2: 700 0 600 45 0 700 170 0 0 0 1 0",
    }.items():
        (tmp_path / folder).mkdir()
        for name, depth in (("0000", 12), ("0001", -1000)):
            (tmp_path / folder / f"{name}.txt").write_text(text.format(depth))
    options = dict(data_root=str(tmp_path), with_images=False, num_frames=3, stride_seconds=0.2, pipeline=[LoadClip()])
    clip = KittiDistanceDataset(sequences=["0000"], **options)[3]
    assert (clip["frame_id"], clip["gt_distances"][-1].tolist(), clip["intrinsics"][0][0, 2]) == ([0, 1, 3], [12], 600)
    with pytest.raises(InputError, match="no labels with a distance"):
        KittiDistanceDataset(sequences=["0001"], **options)
