import os
import subprocess
import sys

import av
import pytest
import torch
from conftest import ROOT, tiny_config
from test_datasets import as_coco_video

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.datasets import MOTVideoDataset
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.checkpoints import read_checkpoint
from mmdiffusiontrack.io.shipped import NETWORKS
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime import configs

EMA = [dict(type="EMAHook", momentum=0.1, priority=49)]


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    runner = runs.train(tiny_config(scenes, folder, custom_hooks=EMA, **{"train_cfg.max_iters": 3}))
    return runner, folder / "iter_3.pth"


def test_resuming_brings_everything_back(scenes, trained):
    before, path = trained
    after = runs.train(tiny_config(scenes, path.parent, custom_hooks=EMA, **{"train_cfg.max_iters": 3}), resume="auto")
    assert after.iter == 3
    torch.testing.assert_close(after.model.state_dict(), before.model.state_dict())
    torch.testing.assert_close(after.optim_wrapper.state_dict()["state"], before.optim_wrapper.state_dict()["state"])
    assert after.optim_wrapper.get_lr() == before.optim_wrapper.get_lr()
    assert [s.last_step for s in after.param_schedulers] == [s.last_step for s in before.param_schedulers]
    averages = [
        next(hook for hook in runner.hooks if hasattr(hook, "ema_model")).ema_model.state_dict()
        for runner in (before, after)
    ]
    torch.testing.assert_close(*averages)
    name = "neck.lateral_convs.0.conv.weight"
    assert not torch.equal(averages[0][f"module.{name}"], before.model.state_dict()[name])


def test_mixed_precision_training(scenes, tmp_path):
    runner = runs.train(tiny_config(scenes, tmp_path, **{"train_cfg.max_iters": 1}), amp=True)
    assert 0 < runner.message_hub.get_scalar("train/loss").current() < 100


def test_replay_trains_more_steps_than_it_loads(scenes, tmp_path):
    loop = dict(type="mmdiffusiontrack.ReplayTrainLoop", max_iters=5, batch_size=3, steps_per_load=3)
    runner = runs.train(
        tiny_config(
            scenes, tmp_path, train_cfg=loop, **{"model.frozen": ["backbone"], "train_dataloader.batch_size": 1}
        )
    )
    assert (runner.iter, len(runner.train_loop.clips)) == (5, 5 + 1)
    with pytest.raises(InputError, match="frozen"):
        runs.train(tiny_config(scenes, tmp_path / "other", train_cfg=loop))


OWN_DATA = ROOT / "configs/diffusiontrack/diffusiontrack_r50_cpu_own-data.py"


def test_own_classes_start_from_the_shipped_weights():
    config, shipped = (
        configs.load_config(OWN_DATA, {"classes": ["cat", "dog"]}),
        read_checkpoint(NETWORKS["diffusiontrack"][1]),
    )
    model, name = MODELS.build(config.model), "track_head.stages.1.classifier.3.weight"
    model.init_weights()
    ours, theirs = model.state_dict(), {name: value.float() for name, value in shipped["state_dict"].items()}
    torch.testing.assert_close(ours[name], theirs[name].mean(0).expand(2, -1), atol=1e-3, rtol=0)
    assert all(torch.equal(ours[name].float(), theirs[name]) for name in ours if ".classifier." not in name)
    assert configs.class_names(config, model) == ["cat", "dog"]


def test_the_test_tool_scores_draws_and_keeps_other_files(scenes, trained, tmp_path):
    (tmp_path / "precious.txt").write_text("kept")
    options = [
        "--cfg-options",
        f"data_root={scenes}",
        f"test_evaluator.out_dir={tmp_path}",
        "--show-dir",
        tmp_path,
        "--work-dir",
        tmp_path,
    ]
    config = ROOT / "configs/diffusiontrack/diffusiontrack_tiny_cpu_scenes.py"
    output = subprocess.run(
        [sys.executable, ROOT / "tools/test.py", config, trained[1], *options],
        capture_output=True,
        text=True,
        check=True,
    )
    assert (
        "mot/HOTA" in output.stdout
        and (tmp_path / "precious.txt").read_text() == "kept"
        and (tmp_path / "d.txt").exists()
    )
    assert [av.open(tmp_path / f"{name}.mp4").streams.video[0].frames for name in "cd"] == [8, 9]


def test_a_checkpoint_must_exist_and_fit(scenes, trained, tmp_path):
    with pytest.raises(InputError, match=r"does not fit.* tensors missing \(in track_head.* tensors of another shape"):
        runs.test(
            tiny_config(scenes, tmp_path, **{"model.track_head.num_stages": 3, "model.track_head.ffn_channels": 8}),
            str(trained[1]),
        )
    with pytest.raises(InputError, match="needs a checkpoint"):
        runs.test(tiny_config(scenes, tmp_path), None)
    with pytest.raises(InputError, match="needs a checkpoint"):
        create_tracker(ROOT / "configs/diffusiontrack/diffusiontrack_tiny_cpu_scenes.py")
    (tmp_path / "cut.pth").write_bytes(trained[1].read_bytes()[:5000])
    with pytest.raises(InputError, match="not a readable checkpoint"):
        read_checkpoint(tmp_path / "cut.pth")


@pytest.mark.parametrize("zipped", [True, False])
def test_loading_runs_no_code_from_the_file(scenes, trained, tmp_path, zipped):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    checkpoint = torch.load(trained[1], weights_only=False)
    checkpoint["extra"], checkpoint["meta"]["config"] = Trap(), f"import os\nos.mkdir({str(tmp_path / 'sprung')!r})"
    torch.save(checkpoint, tmp_path / "trap.pth", _use_new_zipfile_serialization=zipped)
    runner = runs.train(tiny_config(scenes, tmp_path, **{"train_cfg.max_iters": 3}), resume=str(tmp_path / "trap.pth"))
    assert runner.iter == 3 and not (tmp_path / "sprung").exists()


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    """A folder whose `data` holds a two-frame scene in the layout of each benchmark."""
    folder = tmp_path_factory.mktemp("benchmarks")
    for split in ("MOT17/train", "MOT17/test", "MOT20/train", "MOT20/test", "DanceTrack/train", "DanceTrack/val"):
        Scene(0, length=2).write(folder / "data" / split / "a")
    videos = MOTVideoDataset(data_root=str(folder / "data/MOT17/train"))
    for name in ("half-train", "half-val", "train", "test"):
        as_coco_video(videos, folder / f"data/MOT17/annotations/{name}_cocoformat.json", folder / "data/MOT17/train")
    for name in (
        "crowdhuman/annotations/crowdhuman_train",
        "crowdhuman/annotations/crowdhuman_val",
        "citypersons/annotations/train",
        "ethz/annotations/train",
    ):
        as_coco_video(videos, folder / f"data/{name}.json", "")
        path = folder / f"data/{name}.json"
        path.write_text(path.read_text().replace('"file_name": "', '"file_name": "/'))
    return folder


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/diffusiontrack/*yolox*.py")), ids=lambda path: path.stem)
def test_each_paper_config_trains_and_tests_when_narrowed(benchmarks, path, tmp_path, monkeypatch):
    monkeypatch.chdir(benchmarks)
    config = configs.load_config(path, work_dir=str(tmp_path))
    for loader in (config.train_dataloader, config.val_dataloader, config.test_dataloader):
        for step in loader.dataset.pipeline if loader else []:
            if "size" in step:
                assert step.size == ((1440, 800) if "mot17" in path.stem else (1600, 896))
                step.size = (160, 96)
        (loader or {}).update(num_workers=0, persistent_workers=False)
    config.merge_from_dict(
        {
            "model.backbone": dict(deepen_factor=0.33, widen_factor=0.125),
            "model.neck": dict(in_channels=[32, 64, 128], out_channels=32, num_csp_blocks=1),
            "model.track_head": dict(channels=32, num_stages=2, num_proposals=12, fusion=dict(dynamic_channels=8)),
            "model.tracker.num_proposals": 12,
            "model.pretrained": None,
            "load_from": None,
            "train_cfg.max_epochs": 2,
            "custom_hooks.0.epoch": 1,
            "log_level": "ERROR",
        }
    )
    runner = runs.train(config)
    assert 0 < runner.message_hub.get_scalar("train/loss").current() < 1000
    assert len(runner.train_dataloader.dataset[0]["inputs"]) == (1 if path.stem.endswith("det") else 2)
    assert "mot/HOTA" in runner.test()
