"""After `mim install '.[train]'` into an OpenMMLab environment with compiled mmcv. Run by `make test-mmcv`."""

import subprocess
import sys
from pathlib import Path

import mmcv._ext
import mmdet
import pytest
import torch
from conftest import ROOT
from mmengine import Config
from test_datasets import as_coco_video
from test_ops import random_boxes

from mmdiffusiontrack.datasets import MOTVideoDataset
from mmdiffusiontrack.mmcv_ops import _Operators

TINY = "diffusiontrack/diffusiontrack_tiny_cpu_scenes.py"


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_nothing_that_was_installed_changed(tmp_path):
    before = set((Path(sys.prefix) / "before.txt").read_text().splitlines())
    after = python("-m", "pip", "freeze", cwd=tmp_path).splitlines()
    assert before <= set(after)
    assert not [line for line in set(after) - before if line.startswith(("opencv", "mmcv", "torch", "numpy"))]


def test_the_real_operators_are_used_and_the_stand_in_equals_them():
    assert not isinstance(mmcv._ext, _Operators)
    boxes, scores = random_boxes(200, span=60), torch.rand(200)
    for offset in (0, 1):
        assert torch.equal(
            *(ops.nms(boxes, scores, iou_threshold=0.5, offset=offset) for ops in (mmcv._ext, _Operators))
        )


def test_the_command_tracks_frames(scenes, tmp_path):
    assert "in 8 frames" in python("-m", "mmdiffusiontrack", "track", scenes / "test/c", "--out", "out", cwd=tmp_path)


def test_mim_lists_trains_and_tests(scenes, tmp_path):
    assert "mmdiffusiontrack" in python("-m", "mim", "list", cwd=tmp_path)
    assert "trackflow-open" in python("-m", "mim", "search", "mmdiffusiontrack", "--display-width", 200, cwd=tmp_path)
    (tmp_path / "mine.py").write_text(f"_base_ = 'mmdiffusiontrack::{TINY}'\ntrain_cfg = dict(max_iters=2)")
    options = ["--gpus", 0, "--work-dir", "run", "--cfg-options", f"data_root={scenes}"]
    python("-m", "mim", "train", "mmdiffusiontrack", "mine.py", *options, cwd=tmp_path)
    assert "mot/HOTA" in python(
        "-m", "mim", "test", "mmdiffusiontrack", "mine.py", "--checkpoint", "run/iter_2.pth", *options, cwd=tmp_path
    )


@pytest.mark.parametrize("tracker", ["TrackFlowByteTracker", "TrackFlowTracker"])
def test_mmdets_own_tool_runs_our_trackers(scenes, tmp_path, tracker):
    config = Config.fromfile(ROOT / "configs/trackflow/bytetrack_trackflow_mot17half.py")
    if tracker == "TrackFlowTracker":
        config.model.tracker = dict(type="mmdiffusiontrack.TrackFlowTracker")
    config.model.detector.backbone.update(deepen_factor=0.33, widen_factor=0.125)
    config.model.detector.neck.update(in_channels=[32, 64, 128], out_channels=32, num_csp_blocks=1)
    config.model.detector.bbox_head.update(in_channels=32, feat_channels=32)
    config.model.detector.init_cfg = None
    as_coco_video(
        MOTVideoDataset(data_root=str(scenes / "test"), sequences=["c"]), tmp_path / "test.json", scenes / "test"
    )
    dataset = dict(data_root=str(scenes / "test"), ann_file=str(tmp_path / "test.json"), data_prefix=dict(img_path=""))
    config.test_dataloader.dataset.update(dataset)
    config.test_dataloader.dataset.pipeline[0].transforms[1].scale = (96, 64)  # random weights fire everywhere
    config.test_evaluator = dict(type="DumpResults", out_file_path="tracks.pkl")
    config.dump(tmp_path / "config.py")
    python(Path(mmdet.__file__).parent / ".mim/tools/test_tracking.py", "config.py", cwd=tmp_path)
    assert b"instances_id" in (tmp_path / "tracks.pkl").read_bytes()
