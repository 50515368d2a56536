"""The manual's examples run, and what it names exists."""

import re
import runpy
import shlex
import sys

import cv2
import numpy as np
import pytest
import yaml
from conftest import ROOT
from mmengine import Config

from mmdiffusiontrack.cli.main import _parser, main
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.video import write_video

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def run_tool(monkeypatch, script, *arguments):
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    runpy.run_path(str(ROOT / script), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page):
    for code in blocks(page, "python"):
        if code.startswith("_base_"):
            assert Config.fromstring(code, ".py").model.tracker.type.startswith("mmdiffusiontrack.")
        else:
            exec(code, {})
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True) or [""]
        if program == "mmdiffusiontrack":
            _parser().parse_args(arguments)
        assert program != "python" or (ROOT / arguments[0]).is_file()
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert "://" in target or (page.parent / target).exists(), target


def test_the_guide_from_a_video_to_a_trained_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    images, objects = zip(*Scene(0, length=4, size=(320, 96)).frames(), strict=True)
    with write_video(tmp_path / "pets.mp4", 15) as video:
        for image in images:
            video.write(image)
    rows = [
        (n, i, x1, y1, x2 - x1, y2 - y1, 1, i % 2 + 1, 1)
        for n, frame in enumerate(objects, 1)
        for i, x1, y1, x2, y2, *_ in frame
    ]
    np.savetxt("gt.txt", rows, "%g", ",")
    page = ROOT / "docs/own-data.md"
    (tmp_path / "pets.py").write_text(blocks(page, "python")[0].replace("3000", "2"))

    for line in "".join(blocks(page, "bash")).replace("3000", "2").splitlines():
        program, *arguments = shlex.split(line)
        main(arguments) if program == "mmdiffusiontrack" else run_tool(monkeypatch, *arguments)
    log = "".join(path.read_text() for path in tmp_path.glob("work_dirs/pets/*/*.log")) + capsys.readouterr().out
    assert "pets cat: HOTA" in log and "pets dog: HOTA" in log
    assert (tmp_path / "results/pets.mp4").is_file()

    run_tool(monkeypatch, "tools/draw_denoising.py", *sorted(tmp_path.glob("data/own/pets/img1/*"))[:2])
    assert cv2.imread("denoising.png").shape == (2 * 124, 3 * 404, 3)


def test_every_config_loads_and_the_model_index_names_real_files():
    for path in ROOT.glob("configs/[!_]*/*.py"):
        assert "type" in Config.fromfile(path).model
    for metafile in yaml.safe_load((ROOT / "model-index.yml").read_text())["Import"]:
        for model in yaml.safe_load((ROOT / metafile).read_text())["Models"]:
            assert (ROOT / model["Config"]).is_file() and (ROOT / model["Weights"]).is_file()
