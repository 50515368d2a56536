"""Several processes give what one does."""

import os
import re
import socket
import subprocess
import sys

import pytest
import torch
from conftest import ROOT, tiny_config, walkers, write_mot
from test_cli import LAX, cli, refused, save_video

from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.io.checkpoints import read_checkpoint

# Starts the tasks on this machine, as Slurm would on its nodes.
SRUN = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do case $1 in --ntasks=*) count=${1#*=};; --gres=*) exit 9;; esac; shift; done
export SLURM_NTASKS=$count SLURM_NODELIST=here
for rank in $(seq 0 $((count - 1))); do SLURM_PROCID=$rank SLURM_LOCALID=$rank "$@" & tasks+=($!); done
for task in "${tasks[@]}"; do wait "$task" || exit 1; done
"""


@pytest.fixture
def launch(tmp_path):
    """Runs a script of `tools/`."""
    for name, text in {"srun": SRUN, "scontrol": "#!/bin/sh\necho 127.0.0.1"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(script, *arguments, check=True):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        environment = dict(PYTHON=sys.executable, PYTHONPATH=str(ROOT / "tests"), PORT=port, MASTER_PORT=port)
        environment |= dict(PATH=f"{tmp_path}:{os.environ['PATH']}", GPUS="2", GPUS_PER_NODE="0", OMP_NUM_THREADS="1")
        line = [ROOT / "tools" / script, *map(str, arguments)]
        done = subprocess.run(line, env=os.environ | environment, capture_output=True, text=True, timeout=300)
        assert (done.returncode == 0) == check, done.stderr[-3000:]
        return done.stdout

    return run


def saved(config, path):
    config.custom_imports = dict(imports=["mmdiffusiontrack.registry", "ranks"])
    config.dump(path)
    return path


def test_two_ranks_take_the_step_of_one_with_the_joint_batch(scenes, tmp_path, launch):
    import ranks  # noqa: F401

    options = {
        "model.track_head.proposer.type": "mmdiffusiontrack.RepeatableProposer",
        "model.track_head.noise.type": "mmdiffusiontrack.RepeatableNoise",
        "model.backbone.norm_eval": True,  # batch statistics are each rank's own
        "train_cfg.max_iters": 1,
        "train_dataloader.sampler.type": "mmdiffusiontrack.FirstAndLast",
        "train_dataloader.dataset.max_gap": 0,
        "train_dataloader.dataset.pipeline": [dict(type=f"mmdiffusiontrack.{s}Clip") for s in ("Load", "Pack")],
        "randomness.seed": 0,
    }
    runs.train(tiny_config(scenes, tmp_path / "one", **options))
    config = tiny_config(scenes, tmp_path, **options, **{"train_dataloader.batch_size": 1})
    launch("slurm_train.sh", "cpu", "job", saved(config, tmp_path / "config.py"), tmp_path / "two")
    one, two = (read_checkpoint(tmp_path / name / "iter_1.pth")["optimizer"]["state"] for name in ("one", "two"))
    # After one step, Adam's first moment is a tenth of the gradient.
    one, two = (torch.cat([moments["exp_avg"].flatten() for moments in state.values()]) for state in (one, two))
    assert (one - two).norm() < 1e-3 * one.norm()


def test_a_killed_run_resumes_and_idle_ranks_change_no_score(scenes, tmp_path, launch):
    options = {"train_cfg.max_iters": 5, "default_hooks.checkpoint.interval": 2, "model.tracker": LAX}
    config = tiny_config(scenes, tmp_path / "run", **options, **{"test_dataloader.dataset.sequences": ["c"]})
    config.update(custom_hooks=[dict(type="mmdiffusiontrack.KillOnce")], log_level="INFO")
    path = saved(config, tmp_path / "config.py")
    launch("dist_train.sh", path, 2, check=False)
    assert "resumed epoch: 0, iter: 2" in launch("dist_train.sh", path, 2, "--resume")

    weights = tmp_path / "run/iter_5.pth"
    config.update(custom_hooks=[], log_level="ERROR")
    alone = runs.test(config, str(weights))
    together = dict(re.findall(r"(mot/\w+): (\S+)", launch("dist_test.sh", path, weights, 2)))
    assert alone["mot/FP"] > 0 and {name: float(v) for name, v in together.items()} == pytest.approx(alone, abs=1e-3)


def test_workers_and_ranks_write_what_one_process_does(tmp_path, monkeypatch):
    for seed, name in enumerate("abc"):
        write_mot(tmp_path / f"in/{name}.txt", walkers(seed=seed))
    command = ("track", "--detections", tmp_path / "in", "--out")
    cli(*command, tmp_path / "one")
    cli(*command, tmp_path / "workers", "--workers", 2)
    refused("RANK is not set", *command, tmp_path / "ranks", "--launcher", "pytorch")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank, count in enumerate((2, 3)):
        monkeypatch.setenv("RANK", str(rank))
        cli(*command, tmp_path / "ranks", "--launcher", "pytorch")
        assert len(list((tmp_path / "ranks").iterdir())) == count
    one, *others = ({p.name: p.read_text() for p in (tmp_path / out).iterdir()} for out in ("one", "workers", "ranks"))
    assert others == [one, one]


def test_a_rerun_tracks_only_what_is_missing_or_stale(tmp_path, capsys):
    (tmp_path / "in").mkdir()
    for name in "abc":
        save_video(tmp_path / f"in/{name}.mp4", [0, 40])

    def tracked(*options):
        cli("track", tmp_path / "in", "--model", "diffusiontrack-fast", "--out", tmp_path / "out", *options)
        lines = capsys.readouterr().out.splitlines()
        return "".join(sorted(line.split(".txt")[0][-1] for line in lines if "up to date" not in line))

    assert (tracked("--workers", 2), tracked()) == ("abc", "")
    (tmp_path / "out/a.txt").unlink()
    save_video(tmp_path / "in/c.mp4", [0, 40, 80])
    assert tracked() == "ac"
    (tmp_path / "out/b.txt").write_text("edited")
    refused("not a result as we wrote it", "track", tmp_path / "in", "--out", tmp_path / "out")
    assert (tracked("--overwrite"), tracked("--fps", 10)) == ("abc", "abc")
