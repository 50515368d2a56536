import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub.constants import HF_HOME
from mmengine import init_default_scope

import mmdiffusiontrack.models  # noqa: F401
from mmdiffusiontrack.datasets.scenes import Scene

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Exports and receipts go to a fresh folder. Downloads stay where they are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seeded_in_mmdet_scope():
    torch.manual_seed(0)
    init_default_scope("mmdet")


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A data root with two short generated sequences in each of `train` and `test`."""
    root = tmp_path_factory.mktemp("scenes")
    for seed, name in enumerate(["train/a", "train/b", "test/c", "test/d"]):
        Scene(seed, length=6 + seed).write(root / name)
    return root


def walkers(frames=40, count=5, seed=0, fps=30):
    """Per frame, the (count, 5) detections of people who walk in parallel lanes; row i is always person i."""
    random = np.random.default_rng(seed)
    starts = np.column_stack([random.uniform(100, 600, count), 150.0 * np.arange(count)])
    speeds = np.column_stack([random.uniform(-90, 90, count), np.zeros(count)])
    corners = [starts + speeds * index / fps + random.normal(0, 0.4, (count, 2)) for index in range(frames)]
    return [np.column_stack([c, c + np.array([40, 100]), random.uniform(0.88, 0.95, count)]) for c in corners]


def write_mot(path, frames, with_ids=False, tail="-1,-1,-1"):
    """Save `walkers` as detections or, `with_ids`, as labels."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [
        f"{number},{row + 1 if with_ids else -1},{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},"
        f"{1 if with_ids else round(score, 2)},{tail}"
        for number, rows in enumerate(frames, 1)
        for row, (x1, y1, x2, y2, score) in enumerate(rows)
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def fresh(*arguments, cwd=None, without=()):
    """What Python prints in a new process, in which the packages `without` seem not to be installed."""
    if without:
        arguments = [
            "-c",
            f"import sys; sys.modules.update(dict.fromkeys({list(without)}))\n{arguments[1]}",
            *arguments[2:],
        ]
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


def tiny_config(scenes, work_dir, **options):
    """The demo's config, cut down to a few steps."""
    from mmdiffusiontrack.runtime.configs import load_config

    options = {"data_root": str(scenes), "log_level": "ERROR", "train_cfg.max_iters": 2} | options
    return load_config(ROOT / "configs/diffusiontrack/diffusiontrack_tiny_cpu_scenes.py", options, str(work_dir))
