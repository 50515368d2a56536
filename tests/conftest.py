from pathlib import Path

import pytest
import torch
from mmengine import init_default_scope

import mmdiffusiontrack.models  # noqa: F401
from mmdiffusiontrack.datasets.scenes import Scene

ROOT = Path(__file__).resolve().parents[1]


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
