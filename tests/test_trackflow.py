import json

import numpy as np
import onnx
import pytest
import torch
from conftest import ROOT, walkers, write_mot

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.association.flow_memory import CLUSTER, HEADER_WIDTH
from mmdiffusiontrack.datasets.association.clips import guess_missing_distances
from mmdiffusiontrack.datasets.association.detector import simulate_detections
from mmdiffusiontrack.datasets.association.sequences import NOBODY
from mmdiffusiontrack.io.checkpoints import load_checkpoint
from mmdiffusiontrack.io.flow_files import find_flow
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.models import ConditionalFlow, TrackFlow
from mmdiffusiontrack.models.trackflow.flows import LAYERS
from mmdiffusiontrack.models.trackflow.linkers import Evidence, SoftmaxLinker


def scrambled(module, scale=0.3):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=scale)
    for _ in range(20):  # spectral norms settle in training mode
        for part in module.modules():
            getattr(part, "weight", None)
    return module.eval()


@pytest.mark.parametrize("name", LAYERS)
def test_log_determinants_match_autograd(name):
    layer, context = scrambled(LAYERS[name](4, 3, 16, 1)), torch.randn(1, 3)
    for values in torch.randn(5, 4):
        jacobian = torch.autograd.functional.jacobian(lambda x: layer(x[None], context)[0][0], values)
        assert layer(values[None], context)[1].sum().item() == pytest.approx(jacobian.slogdet()[1].item(), abs=1e-4)


def test_the_papers_flow_integrates_to_one():
    flow = scrambled(ConditionalFlow(2, 3, num_blocks=3, layers=list(LAYERS), hidden=16), 0.15)
    axis = torch.linspace(-15, 15, 301)
    grid = torch.cartesian_prod(axis, axis)
    density = flow(grid, torch.randn(1, 3).expand(len(grid), 3)).sum(1).exp()
    assert (density.sum() * 0.1**2).item() == pytest.approx(1, abs=0.01)


@pytest.fixture(scope="module")
def shipped():
    model = TrackFlow().eval()
    load_checkpoint(model, "trackflow")
    return model.requires_grad_(False)


def last_inputs(**cues):
    tracker = create_tracker("trackflow")
    for rows in walkers(15, count=1):
        tracker.update(np.vstack([rows, rows + np.array([25, 5, 25, 5, 0])]), **cues)
    return tracker, {name: torch.from_numpy(values) for name, values in tracker.memory.last_inputs.items()}


def test_the_cost_is_a_density_over_displacements(shipped):
    _, inputs = last_inputs()
    proposal, track, count = torch.distributions.StudentT(2, 0, 0.015), inputs["tracks"][0], 100_000
    steps = proposal.sample((count, 4)).clamp(-5, 5)
    detections = torch.cat(
        [track[:2] + steps[:, :2] * track[3], track[2:4] * steps[:, 2:].exp(), torch.full((count, 1), 0.9)], 1
    )
    links = dict(rows=torch.zeros(count).long(), columns=torch.arange(count), cues=torch.full((count, 2), torch.nan))
    costs = shipped.score(**inputs | links | dict(detections=detections)).costs
    assert (-costs - proposal.log_prob(steps).sum(1)).exp().mean().item() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("cues", [{}, dict(distances=[8, np.nan], embeddings=np.eye(2))])
def test_the_shipped_graph_is_the_shipped_module(shipped, cues):
    tracker, inputs = last_inputs(**cues)
    for ours, graphs in zip(
        shipped.score(**inputs), tracker.memory._session.run(None, tracker.memory.last_inputs), strict=False
    ):
        np.testing.assert_allclose(ours, graphs, atol=2e-3, rtol=1e-3)


def test_the_softmax_linker_takes_the_smaller_of_row_and_column():
    likelihoods = torch.randn(2, 3) * 3
    rows, columns = torch.cartesian_prod(torch.arange(2), torch.arange(3)).T
    ends = torch.stack([rows, columns + 2], 1).flatten()
    evidence = Evidence(
        ends, 2, likelihoods.view(-1, 1), None, None, None, [], torch.ones(3, 1), None, torch.ones(5, 1)
    )
    with_no_match = torch.nn.functional.pad(likelihoods / 2, (0, 1, 0, 1))
    expected = torch.minimum(with_no_match[:2].softmax(1)[:, :3], with_no_match[:, :3].softmax(0)[:2])
    torch.testing.assert_close(SoftmaxLinker(0, 0)(evidence)[0].sigmoid(), expected.flatten())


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


def train(config, work_dir, source, **options):
    small = dict(
        sources=[dict(type="mmdiffusiontrack.MOTLabels", **source)], frames_per_recording=150, frames_per_batch=8
    )
    options = {
        "train_dataloader.dataset": small | dict(batches=40),
        "val_dataloader.dataset": small | dict(batches=5),
        "train_cfg.max_epochs": 1,
        "log_level": "ERROR",
    } | options
    runner = runs.train(runs.load_config(ROOT / "configs/trackflow" / config, options, str(work_dir)))
    return runner, runner.message_hub.get_scalar("val/held_out/NLL").data[0]


def test_training_with_a_cue_of_ones_own(tmp_path):
    frames = walkers(60)
    write_mot(tmp_path / "labels/a/gt/gt.txt", frames, with_ids=True)
    lines = write_mot(tmp_path / "a.txt", frames).read_text().splitlines()
    (tmp_path / "a.txt").write_text("".join(f"{line},{index % 5 / 10}\n" for index, line in enumerate(lines)))
    source = dict(labels=str(tmp_path / "labels"), detections=str(tmp_path), fps=30, cue_columns=dict(heat=11))
    runner, likelihoods = train(
        "trackflow_mot20.py", tmp_path / "run", source, **{"model.cues": ["heat"], "train_cfg.max_epochs": 2}
    )
    assert likelihoods[1] < likelihoods[0] < 0
    assert np.isfinite(runner.train_dataloader.dataset.examples[-1]["cues"]).all()

    tracker = create_tracker(tmp_path / "run", link_probability=0.01, birth_probability=0.001)
    assert [tracker.update(rows, cues=dict(heat=np.arange(5) / 10)).ids.tolist() for rows in frames[:3]] == [
        [1, 2, 3, 4, 5]
    ] * 3
    assert str(ROOT).encode() not in (tmp_path / "run/trackflow.onnx").read_bytes()


def test_the_papers_form_with_scene_clusters_trains_and_tracks(scenes, tmp_path):
    options = {
        "model.flow.num_blocks": 2,
        "model.scene_clusters": dict(encoder="facebook/dinov2-small", count=2),
        "val_cfg.type": "ValLoop",
    }
    runner, likelihoods = train("trackflow_paper_scenes.py", tmp_path, dict(labels=str(scenes / "train")), **options)
    assert np.isfinite(likelihoods).all()
    assert {example["scene"][0, CLUSTER] for example in runner.train_dataloader.dataset.examples} == {0, 1, 2}

    tracker = create_tracker(tmp_path / "trackflow.onnx")
    for index in range(10):
        tracks = tracker.update(
            [[index**2 / 10, 0, 40 + index**2 / 10, 100, 0.9]],
            frame=np.zeros((64, 64, 3), np.uint8) if index == 0 else None,
        )
    assert tracks.ids.tolist() == [1] and tracker.memory.scene[0, CLUSTER] in (1, 2)
    window = tracker.memory.table.states[0, HEADER_WIDTH:].reshape(8, -1)
    np.testing.assert_allclose(window[:, 0], np.arange(17, 1, -2) / 10, atol=1e-4)  # the last 8 steps, newest first


def test_a_file_from_a_later_version_is_refused(tmp_path):
    graph = onnx.load(find_flow("trackflow"))
    graph.metadata_props[0].value = json.dumps(json.loads(graph.metadata_props[0].value) | {"format": 99})
    onnx.save(graph, tmp_path / "later.onnx")
    with pytest.raises(InputError, match="newer"):
        create_tracker(tmp_path / "later.onnx")
