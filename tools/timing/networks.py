"""The networks in torch, and OpenMMLab's tools."""

import argparse
import time
from functools import partial
from itertools import product
from typing import Any

from mmdiffusiontrack import create_distance_estimator
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.runtime import configs

# isort: split
import numpy as np
import torch
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine import init_default_scope

from mmdiffusiontrack.cues.distance_models import SHIPPED
from mmdiffusiontrack.io.shipped import CONFIGS, NETWORKS
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.fast_copies import has_native_bfloat16
from mmdiffusiontrack.trackers.pair_linker import Found
from timing.measure import TOOLS, command, in_turns, report, seconds

# The authors' code spends these on a frame, at about the rate of a plain float32 linear layer.
AUTHORS_GFLOP = 1746


def _authors_seconds(device: torch.device) -> float:
    inputs, weights = torch.randn(512, 320, device=device), torch.randn(81920, 320, device=device)
    gflop = 2e-9 * len(inputs) * weights.numel()  # of the head's largest layer
    return AUTHORS_GFLOP / gflop * seconds(lambda: torch.nn.functional.linear(inputs, weights), 5)


@torch.no_grad()
def paper(args: argparse.Namespace) -> None:
    """the paper-size DiffusionTrack, beside a stand-in for its authors' code"""
    device = torch.device(args.device)
    init_default_scope("mmdet")
    model = MODELS.build(configs.load_config(CONFIGS / "_base_/paper.py").model).to(device)
    image, tracker = torch.randn(1, 1, 3, 800, 1440, device=device), model.tracker
    corners = np.random.default_rng(0).uniform(0, 600, (20, 2))
    people = Found(np.hstack([corners, corners + np.array([60, 160])]), np.ones(20), np.zeros(20, int))
    no_pairs = Found(np.empty((0, 2, 4)), np.empty(0), np.empty(0, int))

    def track_frame() -> None:
        # Random weights find nobody, so tracks are planted to make both passes run.
        tracker.linker.reset()
        tracker.linker.update(no_pairs, people, time=0, fps=30)
        frame = DetDataSample(metainfo={"frame_id": 1, "scale_factor": (1, 1), "batch_input_shape": (800, 1440)})
        model.predict(image, [TrackDataSample(video_data_samples=[frame])], num_proposals=500)

    def time_frame() -> float:
        start = time.perf_counter()
        track_frame()  # its results come back to the CPU, so a GPU has finished
        return time.perf_counter() - start

    for model.precision in ["float32", "bfloat16"][: 1 + has_native_bfloat16(device)]:
        model.eval()
        tracker.reset()
        for title, tracker.num_passes, tracker.keep_share in (("two passes", 2, 1), ("one pass, pruned", 1, 0.25)):
            track_frame()
            taken, authors = in_turns(time_frame, lambda: _authors_seconds(device), rounds=3)
            assert len(tracker.denoising[0].starts) == tracker.num_passes
            report(f"Paper size, {model.precision}, {title}", taken, "the authors' code", authors)


def precision(args: argparse.Namespace) -> None:
    """what each precision costs `diffusiontrack-fast` in HOTA, through `tools/test.py`'s code"""
    config_file, weights = NETWORKS["diffusiontrack-fast"]
    variants: dict[str, dict[str, Any]] = {
        name: {"model.precision": name, "model.backbone.int8": False} for name in ("float32", "bfloat16")
    }
    variants["int8, the default"] = {}
    for name, options in variants.items():
        config = configs.load_config(
            config_file, options | {"data_root": str(args.data), "log_level": "ERROR"}, str(args.scratch)
        )
        start, hota = time.perf_counter(), runs.test(config, weights)["mot/HOTA"]
        report(f"`diffusiontrack-fast` on torch in {name}: HOTA {hota:.2f}", time.perf_counter() - start)


def distance(args: argparse.Namespace) -> None:
    """DistSynth, by the number of boxes"""
    image = np.random.default_rng(0).integers(0, 256, (375, 1242, 3), np.uint8)
    for name, (engine, device) in product(SHIPPED, (("onnxruntime", "cpu"), ("torch", args.device))):
        estimator = create_distance_estimator(name, field_of_view=80, fps=10, device=device, engine=engine)
        for count in (6, 40):
            boxes = np.array([[30.0 * index, 150, 30 * index + 60, 200] for index in range(count)])
            taken = seconds(partial(estimator.update, image, boxes, "car"), 20)
            report(f"`{name}` on {engine}, a frame of {count} boxes", taken)


def tools(args: argparse.Namespace) -> None:
    """`tools/test.py`, and a step of `tools/train.py` beside the same without its wait for data"""
    config_file, weights = NETWORKS["diffusiontrack-fast"]
    options = ("--work-dir", args.scratch, "--cfg-options", f"data_root={args.data}")
    cost = command("python", TOOLS / "test.py", config_file, weights, *options)
    source = (
        "track",
        args.data / "MOT17/val_half_frames",
        "--model",
        "diffusiontrack-fast",
        "--out",
        args.scratch / "out",
    )
    report("`tools/test.py`, the fast model", cost, "`track`", command("mmdiffusiontrack", *source).seconds)

    steps, waits = 100, list[float]()
    config = configs.load_config(
        config_file,
        {"data_root": str(args.data), "log_level": "ERROR", "train_cfg.max_iters": steps},
        str(args.scratch),
    )
    config.optim_wrapper.type = (
        "mmdiffusiontrack.CpuAmpOptimWrapper" if has_native_bfloat16(torch.device("cpu")) else "OptimWrapper"
    )
    runner = runs.Runner.from_cfg(config)
    batches = runner.train_loop.dataloader_iterator

    def timed_batches() -> Any:
        while True:
            start, batch = time.perf_counter(), next(batches)
            waits.append(time.perf_counter() - start)
            yield batch

    runner.train_loop.dataloader_iterator = timed_batches()
    runner.train()
    step = float(runner.message_hub.get_scalar("train/time").mean(steps // 2))
    report("A training step", step, "without the wait for data", step - float(np.mean(waits[-steps // 2 :])))
