"""Each kind of `detector`, with any tracker, class filter and distances. mmdet's are in test_zoo.py."""

import numpy as np
import onnx
import pytest
import torch
from conftest import ROOT, fresh, walkers, write_mot
from onnx import TensorProto, helper, numpy_helper
from test_cli import cli, json_lines, refused, save_video

from mmdiffusiontrack import InputError, create_tracker, track_video
from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.evaluation.result_files import evaluate
from mmdiffusiontrack.structures import Frame

IMAGE = np.full((240, 640, 3), (250, 50, 0), np.uint8)  # blue, and five times as wide as the networks' input
ANCHORS = 16**2 + 8**2 + 4**2
ULTRALYTICS = dict(names="{0: 'person', 1: 'car'}", task="detect")
BOX = [200, 50, 300, 200]  # in IMAGE: 40, 10, 60, 40 when scaled, and 40 lower when centred


def detections_of(tracker, image):
    detector = tracker.detector
    return detector(Frame(Clock(), image, prepared=detector.prepare(image)), None)


def save_graph(path, output, facts, name="output0", shape=(1, 3, 128, 128)):
    """Gives `output` whatever the image, and then the input's own mean per channel."""
    nodes = [
        helper.make_node("Identity", ["fixed"], [name]),
        helper.make_node("GlobalAveragePool", ["images"], ["means"]),
    ]
    source, *results = (
        helper.make_tensor_value_info(key, TensorProto.FLOAT, axes)
        for key, axes in (("images", shape), (name, output.shape), ("means", None))
    )
    graph = helper.make_graph(nodes, "yolo", [source], results, [numpy_helper.from_array(np.float32(output), "fixed")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    helper.set_model_props(model, facts)
    onnx.save(model, path)
    return path


def planted(count, *rows, at=0):
    output = np.zeros((1, count, len(rows[0])))
    output[0, at : at + len(rows)] = rows
    return output


CAR, COPY = [50, 65, 20, 30], [51, 65, 20, 30]
LAYOUTS = {
    "v8": (planted(ANCHORS, [*CAR, 0.1, 0.9], [*COPY, 0, 0.8]).transpose(0, 2, 1), ULTRALYTICS, "output0"),
    "v8 with masks": (
        planted(ANCHORS, [*CAR, 0.1, 0.9, 5, 5]).transpose(0, 2, 1),
        ULTRALYTICS | dict(task="segment"),
        "output0",
    ),
    "end to end": (planted(300, [40, 50, 60, 80, 0.9, 1]), ULTRALYTICS | dict(end2end="True"), "output0"),
    "v5": (planted(3 * ANCHORS, [*CAR, 1, 0.1, 0.9], [*COPY, 0.9, 0, 0.9]), dict(names="['person', 'car']"), "output0"),
    "YOLOX": (
        planted(ANCHORS, [1.125, 0.5625, *np.log([20 / 16, 30 / 16]), 0.95, 0, 0.9 / 0.95], at=266),
        {},
        "output",
    ),
    "YOLOX, decoded": (planted(ANCHORS, [50, 25, 20, 30, 0.95, 0, 0.9 / 0.95]), {}, "output"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_yolo_file_gives_the_planted_box_and_gets_its_own_input(layout, tmp_path):
    tracker = create_tracker(detector=save_graph(tmp_path / "a.onnx", *LAYOUTS[layout]))
    found = detections_of(tracker, IMAGE)
    np.testing.assert_allclose(found.rows, [[*BOX, 0.9]], atol=1e-3)
    assert found.labels.tolist() == [1] and tracker.class_names == (None if "YOLOX" in layout else ("person", "car"))
    means = np.array([250, 50, 0]) * 0.375 + 114 * 0.625
    given = tracker.detector.network(tracker.detector._blob(IMAGE)[0])[1].ravel()
    np.testing.assert_allclose(given, means if "YOLOX" in layout else means[::-1] / 255, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.zeros((1, 1000)), {}), r"gives output0 \[1, 1000\]"),
        ((planted(300, [0.5, 0.5, 0.1, 0.1, 0.9, 0]), ULTRALYTICS), "another layout"),  # RT-DETR's shares
        ((planted(ANCHORS, [*CAR, 1, 0, 0.9]), {}, "outputs"), "another layout"),  # YOLOv6's
        ((LAYOUTS["v8"][0], ULTRALYTICS | dict(task="obb")), "its task is obb"),
        ((*LAYOUTS["v8"], (1, 128, 128, 3)), "one RGB image"),
    ],
)
def test_another_onnx_layout_is_refused_by_name(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=rf"odd\.onnx is not a YOLO.*{cause}"):
        create_tracker(detector=save_graph(tmp_path / "odd.onnx", *arguments))


@pytest.fixture(scope="module")
def yolo(tmp_path_factory):
    output = planted(ANCHORS, [*CAR, 0.1, 0.9], [90, 65, 10, 30, 0.9, 0]).transpose(0, 2, 1)
    return save_graph(tmp_path_factory.mktemp("yolo") / "yolo.onnx", output, ULTRALYTICS)


def a_function(image):
    return [
        dict(score=0.9, label=label, box=dict(xmin=x, ymin=9, xmax=x + 20, ymax=50))
        for x, label in ((5, "car"), (60, "person"))
    ]


@pytest.mark.parametrize("name", ["trackflow", "sort", "bytetrack-trackflow"])
@pytest.mark.parametrize("kind", ["file", "function"])
def test_a_detector_goes_with_any_tracker_class_filter_and_distances(yolo, tmp_path, kind, name):
    tracker = create_tracker(name, detector=yolo if kind == "file" else a_function, classes=["car"], field_of_view=60)
    frames = list(track_video(save_video(tmp_path / "v.mp4", [0, 40, 80]), tracker))
    assert [(image.shape, tracks.ids.tolist(), tracks.time) for image, tracks in frames] == [
        ((64, 96, 3), [1], time) for time in (0, 0.04, 0.08)
    ]
    assert frames[2][1].class_names.tolist() == ["car"] and 1 < frames[2][1].distances[0] < 50


def test_detections_with_a_source_take_a_class_filter_and_distances(tmp_path, capsys):
    video, frames = (
        save_video(tmp_path / "v.mp4", [0, 40]),
        [rows / [10, 20, 10, 20, 1] for rows in walkers(2, count=1)],
    )
    people, cars = (write_mot(tmp_path / f"{k}.txt", frames, tail=f"{k},-1,-1").read_text() for k in (1, 3))
    (tmp_path / "both.txt").write_text(people + cars)
    run = ("track", video, "--fov", 60, "--json", "--out", tmp_path / "out", "--detections")
    cli(*run, tmp_path / "1.txt", "--tracker", "bytetrack")
    assert "taken for a person" in capsys.readouterr().err
    assert json_lines(tmp_path / "out/v.jsonl")[1]["tracks"][0]["distance"] > 0
    refused("--class-names", *run, tmp_path / "both.txt")
    for names in (["coco"], ["3=car"], ["person,bicycle", "car"]):
        cli(*run, tmp_path / "both.txt", "--classes", "car", "--class-names", *names)
        (track,) = json_lines(tmp_path / "out/v.jsonl")[1]["tracks"]
        assert track["class"] == "car" and track["distance"] > 0
    cli("track", "--detections", tmp_path / "both.txt", "--classes", 3, "--out", tmp_path / "out")
    assert np.loadtxt(tmp_path / "out/both.txt", delimiter=",")[:, 7].tolist() == [3, 3]


def test_a_model_of_transformers_gives_its_own_boxes(tmp_path):
    import transformers

    config = dict(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32, num_detection_tokens=9
    )
    model = transformers.YolosForObjectDetection(
        transformers.YolosConfig(**config, id2label={0: "cat", 1: "dog"})
    ).eval()
    processor = transformers.YolosImageProcessor(size=dict(shortest_edge=64, longest_edge=128))
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    image = next(Scene(0).frames())[0]
    with torch.no_grad():
        outputs = model(**processor(images=image[..., ::-1].copy(), return_tensors="pt"))
    (theirs,) = processor.post_process_object_detection(outputs, 0.05, [image.shape[:2]])
    for detector in (tmp_path, transformers.pipeline("object-detection", model, image_processor=processor)):
        found = detections_of(tracker := create_tracker(detector=detector), image)
        assert len(found.rows) == 9 and tracker.class_names == ("cat", "dog")
        np.testing.assert_allclose(found.rows, torch.cat([theirs["boxes"], theirs["scores"][:, None]], 1), atol=1e-4)
    model.vit.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no trained detector"):
        create_tracker(detector=tmp_path)


def test_wrong_detectors_and_options_are_named(yolo, tmp_path):
    for options, cause in [
        (dict(detector="yolo11n.onnx"), "does not exist"),
        (dict(detector="runs/best.pt"), "does not exist"),
        (dict(detector=tmp_path), "no known kind"),
        (dict(detector=7), "not int"),
        (dict(detector=yolo, size=640), "only 128x128"),
        (dict(detector=yolo, checkpoint="a.pth"), "takes no checkpoint"),
        (dict(detector=yolo, engine="torch"), "runs on onnxruntime"),
        (dict(detector=yolo, device="mps"), "cannot use the device mps"),
        (dict(detector=yolo, nms=0.5), "only .*nms_thr"),
        (dict(model="diffusiontrack", detector=yolo), "no other detector"),
        (dict(model="diffusiontrack", device="gpu"), "cannot use the device gpu"),
    ]:
        with pytest.raises(InputError, match=cause):
            create_tracker(**options)


COMMAND = "from mmdiffusiontrack.cli.main import main\ntry: main()\nexcept SystemExit as error: print(error)"
HEAVY = ("torch", "torchvision", "mmengine", "mmdet", "onnxscript", "scipy", "trackeval")


def test_the_light_installs_track_and_say_what_else_needs(yolo, tmp_path):
    def command(without, *arguments):
        return fresh("-c", COMMAND, "track", *arguments, "--out", tmp_path / "out", without=without)

    video, base = save_video(tmp_path / "v.mp4", [0, 40]), (*HEAVY, "cv2", "PIL", "onnx")
    assert "5 tracks in 2" in command(base, video, "--detections", write_mot(tmp_path / "d.txt", walkers(2)))
    assert "pip install '.[video]'" in command(base, video)
    assert "2 tracks in 2" in command(HEAVY, video, "--detector", yolo, "--video")
    assert "in 2 frames" in command(HEAVY, video, "--fov", 60, "--size", 96)
    assert "pip install '.[lite]'" in command(HEAVY, video, "--detector", "detr")


PAPER = [ROOT / "configs/diffusiontrack/diffusiontrack_r50_cpu_paper_track.py", "--checkpoint", "diffusiontrack-paper"]


@pytest.mark.parametrize(
    ("model", "known"), [(["diffusiontrack"], 53.9), (["diffusiontrack-fast"], 46.4), (PAPER, 22.1)]
)
def test_the_shipped_models_reach_their_known_score_on_a_generated_scene(model, known, tmp_path):
    Scene(5, length=20, size=(640, 384)).write(tmp_path / "scene")
    cli("track", tmp_path / "scene", "--model", *model, "--out", tmp_path / "out")
    assert evaluate(tmp_path / "scene", tmp_path / "out").combined["HOTA"] == pytest.approx(known, abs=5)
