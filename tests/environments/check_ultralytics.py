"""Our loaders beside ultralytics itself, on random weights. It is AGPL, so `make test-ultralytics` keeps it apart."""

import numpy as np
import pytest
import torch
from test_detectors import detections_of
from ultralytics import RTDETR, YOLO

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.datasets.scenes import Scene

IMAGE = next(Scene(5, size=(500, 281)).frames())[0]
LEAST = 0.3


def like_trained(model, path):
    """Save it with BatchNorms that are fitted to an image, and with scores of which a few are high."""
    network = model.model.train()
    for module in network.modules():
        module.momentum = 1
    for name, weight in network.named_parameters():
        if name.endswith(".2.bias") and ("cv2" in name or "cv3" in name):
            weight.data.fill_(-2.5 if "cv3" in name else 5)
    with torch.no_grad():
        network(torch.from_numpy(IMAGE[:256, :480]).permute(2, 0, 1)[None] / 255)
    torch.save({"model": network.eval(), "train_args": {}}, path)
    return path


def assert_same(found, result):
    theirs = result.boxes.data.numpy()
    theirs = theirs[(theirs[:, 2:4] > theirs[:, :2]).all(1)]
    ours = np.column_stack([found.rows, found.labels])
    gaps = (np.abs(ours[:, None] - theirs) * [1, 1, 1, 1, 1000, 10]).max(2)
    # Of hundreds of random boxes, one or two overlap by just the threshold of suppression, and may fall either way.
    assert len(theirs) > 2 and min((gaps.min(axis) < 0.05).mean() for axis in (0, 1)) > 0.99


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("yolo11n", {}),
        ("yolo11n", dict(dynamic=True)),
        ("yolo11n", dict(imgsz=(192, 320))),
        ("yolo11n", dict(nms=True, conf=LEAST)),
        ("yolov5n", {}),
        ("yolov8n-seg", {}),
        ("yolov8n-pose", {}),
        ("yolov10n", {}),
        ("yolo26n", {}),
        ("yolo26n", dict(nms=False)),
    ],
)
def test_an_exported_file_gives_ultralytics_own_boxes(name, options, tmp_path):
    path = YOLO(like_trained(YOLO(f"{name}.yaml"), tmp_path / "a.pt")).export(
        format="onnx", **dict(imgsz=320) | options
    )
    theirs = YOLO(path).predict(IMAGE, conf=LEAST, imgsz=options.get("imgsz", 320), max_det=1000)[0]
    assert_same(detections_of(create_tracker(detector=path, detection_score=LEAST), IMAGE), theirs)


def test_a_pt_file_a_model_and_its_results(tmp_path):
    model = YOLO(path := like_trained(YOLO("yolo11n.yaml"), tmp_path / "a.pt"))
    results = model(IMAGE, conf=LEAST, imgsz=320)
    assert_same(detections_of(create_tracker(detector=path, size=320, detection_score=LEAST), IMAGE), results[0])
    assert_same(detections_of(create_tracker(detector=model), IMAGE), model(IMAGE)[0])
    tracks = create_tracker(birth_probability=1e-9).update(results)
    assert len(tracks) and tracks.class_names.tolist() == [model.names[label] for label in tracks.labels]
    np.testing.assert_allclose(tracks.scores, results[0].boxes.conf[tracks.detection_indices])


@pytest.mark.parametrize(("kind", "name"), [(YOLO, "yolo11n-obb"), (YOLO, "yolo11n-cls"), (RTDETR, "rtdetr-l")])
def test_other_exports_are_refused(kind, name, tmp_path):
    torch.save({"model": kind(f"{name}.yaml").model, "train_args": {}}, tmp_path / "a.pt")
    with pytest.raises(InputError, match="is not a YOLO"):
        create_tracker(detector=kind(tmp_path / "a.pt").export(format="onnx", imgsz=320))
