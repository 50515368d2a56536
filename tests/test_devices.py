"""Each shipped model, and a training step of each, under CUDA's and MPS's rules. This checks no kernel."""

import numpy as np
import pytest
import torch
from conftest import ROOT, tiny_config
from device_rules import DeviceRules
from mmengine.dataset import pseudo_collate
from test_zoo import IMAGES, NARROW_PAPER

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.datasets import Letterbox, LoadClip, MOTDistanceDataset, PackClip
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.checkpoints import load_checkpoint
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.registry import DATASETS, MODELS
from mmdiffusiontrack.runtime import devices
from mmdiffusiontrack.runtime.configs import load_config

CONFIGS = ROOT / "configs"


@pytest.fixture(params=["cuda", "mps"])
def rules(request, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (7, 5))
    return DeviceRules(request.param)


def test_the_rules_catch_what_a_gpu_would(rules):
    with rules:
        sent = torch.ones(3).to(rules.kind)
        assert (sent * torch.tensor(2.0))[torch.tensor([0])].cpu().numpy().tolist() == [2]
        for fault in [sent.numpy, lambda: sent + torch.ones(3), lambda: torch.ones(3)[sent.long()]]:
            with pytest.raises((TypeError, RuntimeError)):
                fault()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("diffusiontrack", dict(size=320, field_of_view=70)),
        (
            CONFIGS / "diffusiontrack/diffusiontrack_r50_cpu_pedestrians-two-pass.py",
            dict(checkpoint="diffusiontrack", detection_score_thr=0.1, start_score_thr=0.1),
        ),
        ("detr-trackflow", dict(score_exponent=0.1, cfg_options={"model.detector.pipeline.1.scale": (160, 96)})),
    ],
    ids=["diffusiontrack and distsynth", "two passes", "detr"],
)
def test_a_shipped_model_tracks(rules, model, options):
    with rules:
        tracker = create_tracker(model, device=rules.kind, **options)
        tracks = [tracker.update(frame=image) for image in IMAGES][1]
    assert len(tracks) and np.isfinite(tracks.bboxes).all() and len(rules.storages) > 100


def diffusion_batch(scenes):
    dataset = DATASETS.build(tiny_config(scenes, scenes).train_dataloader.dataset)
    return pseudo_collate([dataset[0], dataset[1]])


def distance_batch(scenes):
    pipeline = [LoadClip(), Letterbox((160, 96), divisor=32), PackClip()]
    return pseudo_collate(
        [MOTDistanceDataset(Scene(0).intrinsics, data_root=str(scenes / "test"), pipeline=pipeline)[3]]
    )


def flow_batch(scenes):
    config = load_config(CONFIGS / "trackflow/trackflow_open.py").train_dataloader.dataset
    dataset = DATASETS.build(config | dict(streams=2, steps=3))
    dataset.restart(0)
    return dict(inputs=dataset[0]) if isinstance(dataset[0], list) else dataset[0]


@pytest.mark.parametrize(
    ("config", "options", "weights", "batch"),
    [
        (*NETWORKS["diffusiontrack"][:1], {}, NETWORKS["diffusiontrack"][1], diffusion_batch),
        (CONFIGS / "_base_/paper.py", NARROW_PAPER, None, diffusion_batch),
        (CONFIGS / "distsynth/distsynth_r18_cpu_kitti.py", {}, "distsynth", distance_batch),
        (CONFIGS / "trackflow/trackflow_open.py", {}, None, flow_batch),
        (CONFIGS / "trackflow/trackflow_paper.py", {}, None, flow_batch),
    ],
    ids=["diffusiontrack", "the paper's", "distsynth", "trackflow", "trackflow-paper"],
)
def test_a_training_step(rules, scenes, config, options, weights, batch):
    model, data = MODELS.build(load_config(config, options).model), batch(scenes)
    if weights:
        load_checkpoint(model, weights)
    with rules:
        model.to(rules.kind).train()
        loss = model.parse_losses(model._run_forward(model.data_preprocessor(data, True), mode="loss"))[0]
        assert loss.device.type == rules.kind
    loss.backward()
    gradients = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])
    assert gradients.isfinite().all() and gradients.any()


@pytest.mark.parametrize(
    ("has_gpu", "in_onnxruntime", "device", "expected"),
    [
        (False, False, None, ("onnxruntime", "cpu")),
        (False, True, None, ("onnxruntime", "cpu")),
        (True, True, None, ("onnxruntime", "cuda")),
        (True, False, None, ("torch", "cuda")),
        (True, False, "cpu", ("onnxruntime", "cpu")),
        (True, True, 1, ("onnxruntime", "cuda:1")),
        (True, True, "mps", ("torch", "mps")),
    ],
)
def test_a_gpu_is_used_where_there_is_one(monkeypatch, has_gpu, in_onnxruntime, device, expected):
    monkeypatch.setattr(devices, "_has_cuda_driver", lambda: has_gpu)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(
        devices.onnxruntime, "get_available_providers", lambda: [devices.CUDA_PROVIDER] * in_onnxruntime
    )
    with DeviceRules("cuda"):
        assert devices.choose_engine(None, device) == expected


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_does_not_start_is_an_error(monkeypatch):
    if devices.CUDA_PROVIDER in devices.onnxruntime.get_available_providers():
        pytest.skip("it may start here")
    monkeypatch.setattr(devices, "_onnx_has", lambda device: True)
    with pytest.raises(InputError, match="cannot start on cuda"):
        create_tracker(detector="diffusiontrack", device="cuda")
