import json

import numpy as np
import onnx
import pytest
import torch
from conftest import ROOT, walkers, write_mot

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.engine.muon import MuonAdam, orthogonalised
from mmdiffusiontrack.io.checkpoints import load_checkpoint
from mmdiffusiontrack.models import PaperTrackFlow, TrackFlow
from mmdiffusiontrack.models.trackflow import paper
from mmdiffusiontrack.models.trackflow.flow_export import step
from mmdiffusiontrack.models.trackflow.flows import LAYERS, ConditionalFlow, SquashedFlow
from mmdiffusiontrack.models.trackflow.membership import BatchedMembers, Membership
from mmdiffusiontrack.models.trackflow.network import FlowInputs
from mmdiffusiontrack.models.trackflow.rivals import ends_of
from mmdiffusiontrack.runtime import configs
from mmdiffusiontrack.trackers.kalman import POSITION_NOISE, VELOCITY_NOISE
from mmdiffusiontrack.trackers.trackflow import layout
from mmdiffusiontrack.trackers.trackflow.flow_files import find_flow
from mmdiffusiontrack.trackers.trackflow.graph import FlowGraph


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


def test_our_flow_integrates_to_one_and_ignores_later_values():
    flow, context, log_precisions = scrambled(SquashedFlow(3, 12)), torch.randn(1, 12), torch.tensor([[1.0, 2, 0]])
    axis = torch.linspace(-15, 15, 401)  # on a stretched grid, as the tails are heavy
    grid = torch.cartesian_prod(axis, axis)
    values = torch.cat([grid.sinh(), torch.randn(len(grid), 1)], 1)
    costs = flow(values, log_precisions.expand(len(grid), 3), context).costs()[:, :2].sum(1)
    assert ((-costs).exp() * grid.cosh().prod(1)).sum().item() * 0.075**2 == pytest.approx(1, abs=0.01)


def shipped(name="trackflow"):
    model = TrackFlow().eval()
    load_checkpoint(model, name)
    return model.requires_grad_(False)


def graph_inputs(monkeypatch, name="trackflow", seed=0, **cues):
    """What the graph got for the last frame of some walkers, each with a neighbour."""
    calls, run = [], FlowGraph.run
    monkeypatch.setattr(FlowGraph, "run", lambda graph, inputs: run(graph, calls.append(inputs) or inputs))
    tracker = create_tracker(name)
    for rows in walkers(15, count=1 + seed, seed=seed):
        tracker.update(np.vstack([rows, rows + np.array([9, 5, 9, 5, 0])]), **cues)
    return tracker.linker.memory.graph, calls[-1]


@pytest.mark.parametrize("name", ["trackflow", "trackflow-open"])
@pytest.mark.parametrize("cues", [{}, dict(distances=[8, np.nan], embeddings=np.eye(2))])
def test_the_shipped_graph_is_the_shipped_module(monkeypatch, name, cues):
    graph, inputs = graph_inputs(monkeypatch, name, **cues)
    for ours, graphs in zip(step(shipped(name), *map(torch.tensor, inputs)), graph.run(inputs), strict=True):
        np.testing.assert_allclose(ours, graphs, atol=5e-3, rtol=2e-3)


def test_scenes_in_a_batch_are_scored_as_each_is_alone(monkeypatch):
    model, count = shipped(), len(layout.INPUTS)
    first, second = ([torch.tensor(part) for part in graph_inputs(monkeypatch, seed=seed)[1]] for seed in (1, 2))
    joined = [torch.cat(pair) for pair in zip(first, second, strict=True)]
    for index, offset in ((2, len(first[0])), (3, len(first[1]))):
        joined[index][len(first[2]) :] += offset
    members = (BatchedMembers(torch.tensor([0] * len(first[i]) + [1] * len(second[i])), 2) for i in range(3))
    scene = dict(zip(model.first_scene(), joined[count:], strict=True))
    scored = model.score(FlowInputs(*joined[:count]), scene, Membership(*members))
    logits, _, *scenes = (torch.cat(pair) for pair in zip(step(model, *first), step(model, *second), strict=True))
    torch.testing.assert_close([scored.link_logits, *scored.scene.values()], [logits, *scenes], atol=1e-2, rtol=1e-3)

    picks = torch.tensor([0, 2]), torch.tensor([1]), torch.tensor([3])
    rows = torch.cat([picks[0], picks[1] + len(first[2]), picks[2] + len(first[2]) + len(first[0])])
    torch.testing.assert_close(
        model.outcomes(scored.workings, *picks), step(model, *first)[1][rows], atol=1e-2, rtol=1e-3
    )


def test_the_papers_links_are_the_smaller_of_a_row_and_a_column_softmax():
    costs, (rows, columns) = torch.randn(2, 3) * 3, torch.cartesian_prod(torch.arange(2), torch.arange(3)).T
    model = PaperTrackFlow(flow=dict(num_blocks=1), temperature=2, no_match_cost=1)
    likelihoods = -torch.nn.functional.pad(costs, (0, 1, 0, 1), value=1) / 2
    expected = torch.minimum(likelihoods[:2].softmax(1)[:, :3], likelihoods[:, :3].softmax(0)[:2])
    found = model._softmaxes(costs.view(-1, 1), ends_of(rows, columns, 2), 5)
    torch.testing.assert_close(found.sigmoid(), expected.flatten())


def test_the_papers_filter_is_the_textbook_one():
    variances, period = torch.tensor([[0.01, 0, 0.004]]), torch.tensor([[0.1]])
    box, zeros = torch.tensor([[10.0, 20, 30, 40]]), torch.zeros(1, 4)
    track = paper.FilteredTrack(zeros, box, zeros, zeros, variances, period * 0, torch.zeros(1, 2 * paper.STEP_WIDTH))
    mean, covariance, transition = np.array([10.0, 0]), np.diag([0.01, 0.004]), np.array([[1, 1], [0, 1]])
    for x in (12.0, 15, 16.5):
        track = paper._corrected(paper._predicted(track, period, period), torch.tensor([[x, 20, 30, 40, 1]]), period)
        mean = transition @ mean
        covariance = transition @ covariance @ transition.T + np.diag([POSITION_NOISE, VELOCITY_NOISE]) ** 2
        gain = covariance[:, 0] / (covariance[0, 0] + POSITION_NOISE**2)
        mean, covariance = mean + gain * (x - mean[0]), covariance - np.outer(gain, covariance[0])
    np.testing.assert_allclose([(track.seen + track.offset)[0, 0], track.velocity[0, 0] * 0.1], mean, rtol=1e-4)


def test_muon_evens_out_singular_values_and_resumes():
    values = torch.linalg.svdvals(orthogonalised(torch.randn(40, 16) * torch.logspace(-1, 0, 16)))
    assert values.min() > 0.6 and values.max() < 1.25

    def trained(stop_at):
        torch.manual_seed(0)
        model, inputs = torch.nn.Linear(16, 16), torch.randn(8, 16)
        optimizer = MuonAdam(model.parameters(), lr=0.02)
        for index in range(40):
            if index == stop_at:
                state, optimizer = optimizer.state_dict(), MuonAdam(model.parameters(), lr=0.02)
                optimizer.load_state_dict(state)
            optimizer.zero_grad()
            (loss := model(inputs).square().mean()).backward()
            optimizer.step()
        return loss.item()

    assert trained(None) == trained(20) < 0.03


def train(config, work_dir, source, **options):
    small = dict(sources=[dict(type="mmdiffusiontrack.MOTLabels", **source)], streams=4, steps=4)
    options = {
        "train_dataloader.dataset": small | dict(batches=30),
        "val_dataloader.dataset": small | dict(batches=3),
        "train_cfg.max_epochs": 2,
        "log_level": "ERROR",
    } | options
    runner = runs.train(configs.load_config(ROOT / "configs/trackflow" / config, options, str(work_dir)))
    return runner, runner.message_hub.get_scalar("val/held_out/NLL").data[0]


def test_training_with_a_cue_of_ones_own(tmp_path):
    frames = walkers(60)
    write_mot(tmp_path / "labels/a/gt/gt.txt", frames, with_ids=True)
    lines = write_mot(tmp_path / "a.txt", frames).read_text().splitlines()
    (tmp_path / "a.txt").write_text("".join(f"{line},{index % 5 / 10}\n" for index, line in enumerate(lines)))
    source = dict(labels=str(tmp_path / "labels"), detections=str(tmp_path), fps=30, cue_columns=dict(heat=11))
    runner, likelihoods = train("trackflow_mot20.py", tmp_path / "run", source, **{"model.cues": ["heat"]})
    assert likelihoods[1] < likelihoods[0] < 0
    last = runner.val_dataloader.dataset[0]["inputs"][-1]
    np.testing.assert_allclose(last.cues["heat"][:, 0], last.owners % 10**9 // 2 / 10)  # each object's own

    tracker = create_tracker(tmp_path / "run", link_probability=0.01, birth_probability=0.001)
    ids = [tracker.update(rows, cues=dict(heat=np.arange(5) / 10)).ids.tolist() for rows in frames[:3]]
    assert ids == [[1, 2, 3, 4, 5]] * 3
    assert str(ROOT).encode() not in (tmp_path / "run/trackflow.onnx").read_bytes()


def test_the_papers_form_with_scene_clusters_trains_and_tracks(scenes, tmp_path):
    options = {"model.flow.num_blocks": 2, "model.scene_clusters": dict(encoder="facebook/dinov2-small", count=2)}
    runner, likelihoods = train("trackflow_paper_scenes.py", tmp_path, dict(labels=str(scenes / "train")), **options)
    assert likelihoods[1] < likelihoods[0]
    steps = [step for _ in range(10) for step in runner.train_dataloader.dataset[0]["inputs"]]
    assert {cluster for step in steps for cluster in step.facts[:, layout.CLUSTER]} == {0, 1, 2}

    tracker = create_tracker(tmp_path / "trackflow.onnx")
    for index in range(10):
        frame = np.zeros((64, 64, 3), np.uint8) if index == 0 else None
        tracks = tracker.update([[index, 0, 40 + index, 100, 0.9]], frame=frame)
    assert tracks.ids.tolist() == [1] and tracker.linker.memory.cluster in (1, 2)


def test_a_file_from_a_later_version_is_refused(tmp_path):
    graph = onnx.load(find_flow("trackflow"))
    graph.metadata_props[0].value = json.dumps(json.loads(graph.metadata_props[0].value) | {"format": 99})
    onnx.save(graph, tmp_path / "later.onnx")
    with pytest.raises(InputError, match="newer"):
        create_tracker(tmp_path / "later.onnx")
