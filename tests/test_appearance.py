"""Looks as a cue, and as a way to know an object again. The figures are drawn."""

import pickle

import numpy as np
import onnx
import pytest
import torch
from conftest import ROOT
from onnx import TensorProto, helper

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.apis.exporting import export
from mmdiffusiontrack.cues.embedders import load_embedder
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.crops import crop
from mmdiffusiontrack.runtime.configs import load_config
from mmdiffusiontrack.trackers import recogniser

CLOTHES = [
    ((30, 30, 200), (90, 50, 20)),
    ((40, 180, 40), (20, 20, 20)),
    ((230, 230, 230), (150, 90, 40)),
    ((20, 200, 230), (120, 40, 130)),
]


def film(tracker, places, seed=0):
    """Each figure's ids, in order. `places` gives each frame's {figure: x}."""
    random, ids = np.random.default_rng(seed), {}
    for frame in places:
        image = random.integers(100, 130, (200, 640, 3), np.uint8)
        for who, x in frame.items():
            image[45:100, x + 6 : x + 34], image[100:150, x + 8 : x + 32] = CLOTHES[who]
        rows = np.reshape([[x, 40, x + 40, 150, 0.9] for x in frame.values()], (-1, 5)).astype(float)
        rows[:, :4] += random.normal(0, 0.7, (len(rows), 4))
        tracks = tracker.update(rows, frame=image)
        for row, track_id in zip(tracks.detection_indices.tolist(), tracks.ids.tolist(), strict=True):
            ids.setdefault(list(frame)[row], []).append(track_id)
    return ids


BEFORE = [{0: 100 + step, 1: 300, 2: 400} for step in range(20)]
AWAY = [{1: 300, 2: 400}]


@pytest.mark.parametrize("options", [{}, dict(appearance="colours"), dict(model="bytetrack", appearance="embedder")])
def test_who_returns_elsewhere_gets_their_id_back(options):
    ids = film(
        create_tracker(fps=10, **options), BEFORE + AWAY * 80 + [AWAY[0] | {0: 560 - 2 * step} for step in range(10)]
    )
    assert ids[0][-5:] == [ids[0][0]] * 5 and len(set(ids[1] + ids[2])) == 2


def test_the_open_weights_use_no_model_that_is_for_research_only():
    assert [create_tracker(name).cues[0].model for name in ("trackflow", "trackflow-open")] == ["embedder", "colours"]


def test_without_appearance_they_do_not():
    ids = film(create_tracker(fps=10, appearance="none"), BEFORE + AWAY * 80 + [AWAY[0] | {0: 560}] * 10)
    assert ids[0][-1] != ids[0][0]


@pytest.mark.parametrize("company", [{}, AWAY[0]], ids=["alone", "in company"])
@pytest.mark.parametrize("absence", [6, 80])
def test_a_stranger_in_the_same_place_gets_a_new_id(company, absence):
    ids = film(create_tracker(fps=10), [company | {0: 150}] * 20 + [company] * absence + [company | {3: 150}] * 10)
    assert ids[3][-1] not in ids[0]


def test_offline_a_return_has_its_id_from_its_first_frame():
    tracker = create_tracker(fps=10, offline=True)
    film(tracker, BEFORE + AWAY * 80 + [AWAY[0] | {0: 560}] * 10)
    assert {track_id for tracks in tracker.finish() for track_id in tracks.ids.tolist()} == {1, 2, 3}


def crossing(embed, swap):
    """Whether two objects keep their ids, after a gap from which either could come out either way."""
    tracker, random = create_tracker(), np.random.default_rng(0)
    for _ in range(30):
        tracker.update([[100, 50, 130, 130, 0.9], [132, 50, 162, 130, 0.9]], embeddings=embed([0, 1], random))
    tracks = tracker.update(
        [[116, 8, 146, 88, 0.9], [116, 92, 146, 172, 0.9]], embeddings=embed([swap, 1 - swap], random), time=1.6
    )
    return tracks.ids.tolist()


@pytest.mark.parametrize("shared", [0, 5], ids=["spread out", "all alike"])
def test_any_embeddings_decide_between_equal_boxes(shared):
    def embed(owners, random):
        return np.eye(16)[owners] + shared + random.normal(0, 0.05, (2, 16))

    assert [crossing(embed, swap) for swap in (0, 1)] == [[1, 2], [2, 1]]


def test_meaningless_embeddings_change_nothing():
    plain, given, random = create_tracker(), create_tracker(), np.random.default_rng(0)
    for _, objects in Scene(2, length=60).frames():
        rows = np.column_stack([objects[:, 1:5], np.full(len(objects), 0.9)])[random.random(len(objects)) > 0.1]
        assert (
            given.update(rows, embeddings=random.normal(size=(len(rows), 128))).ids.tolist()
            == plain.update(rows).ids.tolist()
        )


def test_ids_hold_when_looks_come_late():
    tracker, rows = create_tracker(), np.array([[100 * index, 0, 100 * index + 40, 100, 0.9] for index in range(3)])
    assert [tracker.update(rows).ids.tolist() for _ in range(5)][-1] == [1, 2, 3]
    assert tracker.update(rows[[2, 0]], embeddings=np.eye(2)).ids.tolist() == [3, 1]
    assert tracker.update(rows).ids.tolist() == [1, 2, 3]


def test_the_memory_of_looks_is_bounded(monkeypatch):
    monkeypatch.setattr(recogniser, "MAX_ABSENT", 5)
    monkeypatch.setattr(recogniser, "SAMPLES", 20)
    tracker, sizes = create_tracker(fps=5), []
    for index in range(600):
        looks = np.random.default_rng(index // 10).normal(size=(1, 32))
        tracker.update([[1000 * (index // 10), 0, 1000 * (index // 10) + 40, 100, 0.9]], embeddings=looks)
        sizes.append(len(pickle.dumps(tracker.recogniser)))
    assert max(sizes[300:]) < 1.1 * max(sizes[:300])


def test_a_crop_is_its_box():
    image = np.zeros((300, 200, 3), np.uint8)
    image[40:240, 60:120] = 255
    assert crop(image, np.array([60.0, 40, 120, 240]), (16, 32)).min() == 255
    assert crop(image, np.array([-50.0, 0, -10, 20]), (4, 8)).tolist() == np.full((8, 4, 3), 114).tolist()


def ranks_first(embed):
    """The share of a generated scene's clear figures that are nearest to their own looks a second earlier."""
    frames, hits = (
        [
            (image, objects[objects[:, 5] > 0.8])
            for seed in range(6)
            for image, objects in Scene(seed, length=16).frames()
        ],
        [],
    )
    for pair in zip(frames[::16], frames[15::16], strict=True):
        early, late = (embed(image, objects[:, 1:5]) for image, objects in pair)
        nearest = (late @ (early / np.linalg.norm(early, axis=1, keepdims=True)).T).argmax(1)
        hits += (pair[0][1][nearest, 0] == pair[1][1][:, 0])[np.isin(pair[1][1][:, 0], pair[0][1][:, 0])].tolist()
    return np.mean(hits)


def test_the_shipped_embedder_reaches_its_known_score_on_generated_scenes():
    assert ranks_first(load_embedder("embedder")) > 0.9


def save_model(path, shape, operation="GlobalAveragePool"):
    source, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, axes) for name, axes in (("x", shape), ("y", None))
    )
    graph = helper.make_graph([helper.make_node(operation, ["x"], ["y"])], "reid", [source], [result])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8), path)
    return path


@pytest.mark.parametrize("shape", [(1, 3, 32, 16), (2, 3, 8, 8), ("N", 3, "H", "W")])
def test_a_users_model_gets_normalised_rgb_crops(tmp_path, shape):
    found = load_embedder(save_model(tmp_path / "a.onnx", shape))(
        np.full((50, 50, 3), (255, 0, 0), np.uint8), np.tile([5.0, 5, 30, 40], (3, 1))
    )
    np.testing.assert_allclose(found, [[-0.485 / 0.229, -0.456 / 0.224, 0.594 / 0.225]] * 3, rtol=1e-3)


def test_wrong_appearance_models_are_named(tmp_path):
    for appearance, cause in [
        ("osnet", "must be none, embedder"),
        (save_model(tmp_path / "a.onnx", (1, 8, 8, 3)), "must take crops"),
        (save_model(tmp_path / "b.onnx", (1, 3, 8, 8), "Relu"), "must give an embedding"),
    ]:
        with pytest.raises(InputError, match=cause):
            create_tracker(appearance=appearance)
    with pytest.raises(InputError, match="needs each frame"):
        create_tracker(appearance="embedder").update([[0, 0, 9, 9, 1]])


def test_an_embedder_trains_on_a_users_tracks_and_exports(scenes, tmp_path):
    path = ROOT / "configs/embedder/embedder_cpu_own-data.py"
    options = {
        "data_root": str(scenes / "train"),
        "train_cfg.max_iters": 3,
        "train_dataloader.batch_size": 2,
        "log_level": "ERROR",
    }
    model = runs.train(load_config(path, options, str(tmp_path))).model.eval()
    embed, crops = load_embedder(export(path, tmp_path, tmp_path / "iter_3.pth")), torch.randn(2, 3, 64, 32)
    np.testing.assert_allclose(embed.network(crops.numpy())[0], model(crops).detach(), atol=1e-3)
    assert ranks_first(embed) > 0.9
