"""The manual's commands and examples run, each in a fresh process, and what it names exists."""

import re
import shlex
import shutil

import cv2
import numpy as np
import pytest
import torch
import yaml
from conftest import ROOT, fresh
from mmengine import Config
from test_detectors import LAYOUTS, save_graph
from test_zoo import like_trained, small_config

from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.video import write_video

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("configs/*/README.md"))]
GUIDE = ROOT / "docs/own-data.md"
SHORT = {"fit": ["--epochs", "1", "--trials", "1"]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def run(line, folder):
    program, *arguments = shlex.split(line, comments=True)
    if program == "mmdiffusiontrack":
        return fresh("-m", program, *arguments, *SHORT.get(arguments[0], ()), cwd=folder)
    return fresh(ROOT / arguments[0], *arguments[1:], cwd=folder)


def save_scene(video, labels, classes=1, **options):
    images, objects = zip(*Scene(0, **options).frames(), strict=True)
    with write_video(video, 15) as writer:
        for image in images:
            writer.write(image)
    rows = [
        (number, i, x1, y1, x2 - x1, y2 - y1, 1, i % classes + 1, 1)
        for number, frame in enumerate(objects, 1)
        for i, x1, y1, x2, y2, *_ in frame
    ]
    np.savetxt(labels, rows, "%g", ",")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the manual's commands name, but for those that its guide to training makes."""
    folder = tmp_path_factory.mktemp("desk")
    save_scene(folder / "street.mp4", folder / "gt.txt", length=4)
    copies = {"det.txt": "gt.txt", "videos/a.mp4": "street.mp4", "videos/b.mp4": "street.mp4"}
    copies |= {path: "gt.txt" for name in "ab" for path in (f"labels/{name}/gt/gt.txt", f"detections/{name}.txt")}
    for copy, original in copies.items():
        (folder / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / original, folder / copy)
    save_graph(folder / "yolo11n.onnx", *LAYOUTS["v8"])
    config = small_config("yolox/yolox_nano_8xb8-300e_coco.py", folder / "yolox_s.py")
    torch.save(like_trained(config), folder / "yolox_s.pth")
    return folder


@pytest.fixture(scope="module")
def guide(desk):
    """What the guide's commands print, from a video to a trained model. Here, that trains for two steps."""
    save_scene(desk / "pets.mp4", desk / "pets.txt", classes=2, length=4, size=(320, 96))
    (desk / "pets.py").write_text(blocks(GUIDE, "python")[0].replace("1000", "2"))
    lines = "".join(blocks(GUIDE, "bash")).replace("1000", "2").replace("gt.txt", "pets.txt").splitlines()
    return "".join(run(line, desk) for line in lines)


def test_the_guide_from_a_video_to_a_trained_model(desk, guide):
    assert "pets cat: HOTA" in guide and "pets dog: HOTA" in guide and (desk / "results/pets.mp4").is_file()
    assert guide[: guide.index("Iter(")].count("\n") < 25
    assert all(any((desk / "work_dirs/pets").rglob(name)) for name in ("best_mot_HOTA_iter_2.pth", "events.out.*"))
    run("python tools/draw_denoising.py data/own/pets/img1/000001.jpg data/own/pets/img1/000002.jpg", desk)
    assert cv2.imread(desk / "denoising.png").shape == (2 * 124, 3 * 404, 3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_examples_and_links(page, desk, request):
    for code in blocks(page, "python"):
        if code.startswith("_base_"):
            assert Config.fromstring(code, ".py").model.tracker.type.startswith("mmdiffusiontrack.")
        elif not code.startswith("# my_"):
            fresh("-c", code, cwd=desk)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("mmdiffusiontrack"):
            if "pets" in line:
                request.getfixturevalue("guide")
            assert run(line.replace("1000", "2"), desk)
        for path in re.findall(r"(?<= )(?:tools|configs)/\S+|^tools/\S+", line):  # these need whole data sets
            assert (ROOT / path).is_file()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_recipe_counts_crossings_and_time_in_a_zone(tmp_path):
    with write_video(tmp_path / "street.mp4", 10) as video:
        for _ in range(40):
            video.write(np.zeros((192, 320, 3), np.uint8))
    # One walks right, and has the middle of their feet in the zone for the last 15 frames. One walks left, below.
    rows = [(n + 1, -1, x, y, 20, 50, 0.9) for n in range(40) for x, y in ((92 + 4 * n, 20), (175 - 3 * n, 120))]
    np.savetxt(tmp_path / "det.txt", rows, "%g", ",")
    (recipe,) = (code for code in blocks(ROOT / "docs/api.md", "python") if "LineZone" in code)
    assert fresh("-c", recipe, cwd=tmp_path) == "1 in, 1 out; {1: 1.5}\n"


def test_a_loss_and_a_fusion_from_outside_train(scenes, tmp_path, monkeypatch):
    for code in blocks(ROOT / "docs/train.md", "python"):
        (tmp_path / code.split()[1]).write_text(code)
    monkeypatch.setenv("PYTHONPATH", ".")
    run(f"python tools/train.py my_config.py --cfg-options data_root={scenes} train_cfg.max_iters=1", tmp_path)
    weights = torch.load(tmp_path / "work_dirs/my_config/iter_1.pth", weights_only=False)["state_dict"]
    assert "track_head.stages.0.fusion.linear.weight" in weights


def test_every_config_loads_and_the_model_index_names_real_files():
    for path in ROOT.glob("configs/[!_]*/*.py"):
        assert "type" in Config.fromfile(path).model
    for metafile in yaml.safe_load((ROOT / "model-index.yml").read_text())["Import"]:
        for model in yaml.safe_load((ROOT / metafile).read_text())["Models"]:
            assert (ROOT / model["Config"]).is_file() and (ROOT / model["Weights"]).is_file()
