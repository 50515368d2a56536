"""Each way to install works outside the checkout. Run by `make test-install`. Git installs what is committed."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT

from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.video import write_video


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz")), "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize(("extra", "megabytes"), [("", 400), ("[video]", 600)])
def test_a_light_install_is_small_and_tracks(archives, scenes, tmp_path, extra, megabytes):
    def run(program, *arguments):
        return subprocess.run(
            [tmp_path / "env/bin" / program, *arguments], cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    run("pip", "install", f"{archives['wheel']}{extra}")
    size = sum(path.stat().st_size for path in (tmp_path / "env").rglob("*") if path.is_file()) / 1e6
    print(f"{extra or 'base'}: {size:.0f} MB")
    assert size < megabytes and "torch" not in run("pip", "list")
    options = ["--fov", "60", "--video"] if extra else ["--detections", scenes / "test/c/gt/gt.txt"]
    assert "in 8 frames" in run("mmdiffusiontrack", "track", scenes / "test/c", *options, "--out", "out")
    assert "HOTA" in run("mmdiffusiontrack", "eval", scenes / "test/c", "out")


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_it_tracks_a_video_and_trains_a_config(archives, scenes, tmp_path, kind):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    python("-m", "pip", "install", "--no-deps", "--target", "site", archives[kind])
    package = tmp_path / "site/mmdiffusiontrack"
    assert python("-c", "from mmdiffusiontrack.io.shipped import *; print(CONFIGS)").strip() == str(
        package / ".mim/configs"
    )
    with write_video(tmp_path / "clip.mp4", 15) as video:
        for image, _ in Scene(0, length=3).frames():
            video.write(image)
    assert "in 3 frames" in python(
        "-m", "mmdiffusiontrack", "track", "clip.mp4", "--model", "diffusiontrack", "--out", "out"
    )
    config = package / ".mim/configs/diffusiontrack/diffusiontrack_tiny_cpu_scenes.py"
    python(
        package / ".mim/tools/train.py",
        config,
        "--work-dir",
        "run",
        "--cfg-options",
        f"data_root={scenes}",
        "train_cfg.max_iters=2",
    )
    assert (tmp_path / "run/iter_2.pth").is_file()
