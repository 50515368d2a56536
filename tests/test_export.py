import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from conftest import ROOT, fresh, tiny_config, walkers
from test_cli import LAX, cli, refused

from mmdiffusiontrack import InputError, create_distance_estimator, create_tracker
from mmdiffusiontrack.apis.tracking import SequenceRun
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.images import letterbox
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.io.sources import find_sources
from mmdiffusiontrack.models.data_preprocessor import normalised
from mmdiffusiontrack.models.mot.diffusiontrack import denoise_once
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime import configs
from mmdiffusiontrack.runtime.cache import cached_folder
from mmdiffusiontrack.runtime.devices import ENGINES
from mmdiffusiontrack.runtime.networks import OnnxNetwork
from mmdiffusiontrack.runtime.shipped_graphs import shipped_graphs

IMAGES = [image for image, _ in Scene(3, length=4).frames()]


@pytest.fixture(scope="module")
def tiny(scenes, tmp_path_factory):
    """A model of three classes with random weights, and its exported folder."""
    folder, classes = tmp_path_factory.mktemp("tiny"), dict(classes=["cat", "dog", "fox"])
    options = {"model.track_head.num_classes": 3, "test_dataloader.dataset.metainfo": classes}
    config = tiny_config(scenes, folder, **options)
    with configs.DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(config.model).eval()
    for stage in model.track_head.stages:
        torch.nn.init.normal_(stage.regressor[-1].weight, std=0.03)
    config.dump(folder / "tiny.py")
    torch.save(dict(state_dict=model.state_dict()), folder / "tiny.pth")
    cli("export", folder / "tiny.py", "--checkpoint", folder / "tiny.pth", "--out", folder / "onnx")
    return model, folder / "onnx"


@pytest.mark.parametrize(("shape", "count"), [((96, 160), 1), ((64, 32), 2), ((320, 288), 70)])
@torch.no_grad()
def test_the_graphs_equal_torch_at_any_size_and_number_of_boxes(tiny, shape, count):
    model, folder = tiny
    canvases, tables = torch.randint(256, (2, *shape, 3), dtype=torch.uint8), []
    for canvas in canvases:
        pyramid = model.neck(model.backbone(normalised(model.data_preprocessor, canvas)))
        tables.append(FeatureTable.of(pyramid, model.track_head.strides))
        cells, levels, seeds = OnnxNetwork(folder / "encoder.onnx")(canvas.numpy())
        np.testing.assert_allclose(cells, tables[-1].cells, atol=1e-3)
        np.testing.assert_allclose(seeds[:, 4], model.seed_head(pyramid).top()[0, :, 4], atol=1e-5)
    corners = torch.rand(count, 2, 2) * 300 - 50
    inputs = torch.cat([corners, corners + 300 * torch.rand(count, 2, 2) + 2], 2), torch.randn(count, 2, 4)
    inputs += (torch.tensor([7 * count]),)
    found = OnnxNetwork(folder / "denoiser.onnx")(tables[0].cells.numpy(), cells, levels, *(v.numpy() for v in inputs))
    boxes, scores = denoise_once(model, tables[0].cells, tables[1].cells, tables[1].levels, *inputs)
    np.testing.assert_allclose(found[0], boxes, atol=0.05)
    np.testing.assert_allclose(found[1], scores, atol=1e-3)


def test_an_exported_model_keeps_its_classes_and_needs_no_torch(tiny):
    code = f"""
import sys, numpy, mmdiffusiontrack
tracker = mmdiffusiontrack.create_tracker({str(tiny[1])!r}, **{LAX})
tracks = tracker.update(frame=numpy.zeros((50, 90), numpy.uint8))
print(len(tracks) > 0, *tracker.class_names, "torch" in sys.modules)"""
    assert fresh("-c", code) == "True cat dog fox False\n"


def test_a_wrong_or_damaged_export_is_named(tiny, tmp_path):
    folder = shutil.copytree(tiny[1], tmp_path / "copy")
    with pytest.raises(InputError, match="holds a DiffusionTrack"):
        create_distance_estimator(folder)
    (folder / "encoder.onnx").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"encoder\.onnx is damaged"):
        create_tracker(folder)
    for text, cause in ((json.dumps(dict(format=99, kind="", graphs=[], facts={})), "newer"), ("[]", "is not from")):
        (folder / "model.json").write_text(text)
        with pytest.raises(InputError, match=cause):
            create_tracker(folder)
    refused("must be a config", "export", "bytetrack", "--out", tmp_path)


@pytest.mark.parametrize("options", [{}, dict(field_of_view=70, tracker="bytetrack-trackflow", init_track_thr=0.1)])
def test_the_shipped_model_gives_the_same_tracks_on_either_engine(options):
    options = options | (dict(detection_score=0) if options else LAX)
    trackers = [create_tracker("diffusiontrack-fast", fps=15, engine=engine, **options) for engine in ENGINES]
    assert [type(tracker.detector.encoder).__name__ for tracker in trackers] == ["OnnxNetwork", "TorchNetwork"]
    for image in IMAGES:
        exported, in_torch = (tracker.update(frame=image) for tracker in trackers)
        assert len(exported) and exported.ids.tolist() == in_torch.ids.tolist()
        np.testing.assert_allclose(exported.bboxes, in_torch.bboxes, atol=0.01)
        if "field_of_view" in options:
            np.testing.assert_allclose(exported.distances, in_torch.distances, rtol=1e-3)


@pytest.mark.parametrize("name", ["diffusiontrack", "diffusiontrack-fast"])
def test_the_shipped_graphs_describe_their_configs(name, tmp_path):
    cli("export", name, "--out", tmp_path)
    config, facts = configs.load_config(NETWORKS[name][0]), json.loads((tmp_path / "model.json").read_text())["facts"]
    assert tuple(facts["size"]) == configs.canvas_size(configs.test_pipeline(config))
    assert facts["tracker"] | dict(type=config.model.tracker.type) == json.loads(json.dumps(config.model.tracker))
    assert facts["classes"] == config.class_names


def test_the_cache_keeps_only_the_current_export(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "mmdiffusiontrack/model-fast-0123").mkdir(parents=True)
    written = []
    folders = [cached_folder("model", [source], written.append) for source in (b"old", b"new", b"new")]
    assert len(written) == 2 and list(tmp_path.glob("*/*")) == [folders[2]]
    monkeypatch.setenv("XDG_CACHE_HOME", str(ROOT / "LICENSE"))  # no folder can be made there
    assert cached_folder("model", [b"new"], written.append).is_dir()


def test_looking_ahead_in_a_file_changes_nothing(tiny, scenes):
    (source,) = find_sources(str(scenes / "test/d"), None)
    ahead, plain = (create_tracker(tiny[1], fps=source.fps, **LAX) for _ in range(2))
    frames = list(SequenceRun(ahead, source))
    assert len(frames) == source.length and len(frames[-1].tracks)
    for frame in frames:
        np.testing.assert_allclose(frame.tracks.bboxes, plain.update(frame=frame.image).bboxes, atol=0.05)


@torch.no_grad()
def test_the_int8_backbone_stays_near_its_floats():
    model = configs.build_model(
        configs.load_config(NETWORKS["diffusiontrack"][0]), NETWORKS["diffusiontrack"][1], "cpu"
    )
    images = normalised(model.data_preprocessor, torch.from_numpy(letterbox(IMAGES[0], (320, 192))[0]))
    for rounded, exact in zip(model.backbone(images), model.backbone.network(images), strict=True):
        assert 0.9 < torch.cosine_similarity(rounded.flatten(), exact.flatten(), 0) < 1


@pytest.mark.parametrize("model", ["distsynth", "distsynth-pixels"])
def test_exported_distsynth_equals_torch(model):
    estimators = [create_distance_estimator(model, field_of_view=70, fps=5, engine=engine) for engine in ENGINES]
    for image, count in zip(IMAGES, (1, 0, 30, 4), strict=True):
        corners = np.random.default_rng(count).uniform(0, 150, (count, 2))
        exported, in_torch = (e.update(image, np.hstack([corners, corners + 40]), "car") for e in estimators)
        np.testing.assert_allclose(exported.distances, in_torch.distances, rtol=1e-4)
        np.testing.assert_allclose(exported.deviations, in_torch.deviations, rtol=1e-4)
    folder = shipped_graphs(NETWORKS[model][1], "cpu")
    tracker = create_tracker("diffusiontrack-fast", distances=folder, field_of_view=70, **LAX)
    tracks = tracker.update(frame=IMAGES[0])
    assert tracks.is_metric and len(tracks) and (tracks.distances > 0).all()


def test_a_trackflow_checkpoint_exports_to_the_shipped_tracker(tmp_path):
    cli("export", ROOT / "configs/trackflow/trackflow_general.py", "--checkpoint", "trackflow", "--out", tmp_path)
    exported, shipped = create_tracker(tmp_path / "trackflow.onnx"), create_tracker()
    for index, rows in enumerate(walkers(20, count=9)):
        assert exported.update(rows[index % 3 :]).ids.tolist() == shipped.update(rows[index % 3 :]).ids.tolist()


def test_a_pickled_tracker_of_frames_carries_on(tiny):
    tracker = create_tracker(tiny[1], seed_score=0, detection_score=0, birth_probability=0.01)
    for image in IMAGES[:2]:
        tracker.update(frame=image)
    ours, copys = (each.update(frame=IMAGES[2]) for each in (pickle.loads(pickle.dumps(tracker)), tracker))
    assert len(ours) > 0
    np.testing.assert_array_equal(ours.bboxes, copys.bboxes)
