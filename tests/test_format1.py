"""Files that release 0.1.0 wrote. Each checkpoint is a small random network, with that release's outputs beside it."""

import numpy as np
import onnxruntime
import pytest
from conftest import ROOT

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.apis.exporting import export
from mmdiffusiontrack.apis.tracking import track_detections
from mmdiffusiontrack.evaluation.result_files import apply_mot_rules
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io.mot import read_detections, read_tracks
from mmdiffusiontrack.runtime import configs

FILES = ROOT / "tests/data/format1"
CONFIG = ROOT / "configs/trackflow/trackflow_open.py"
FPS = 15


@pytest.mark.parametrize(("model", "least"), [("trackflow", 92.3), ("bytetrack-trackflow", 85)])
def test_a_fitted_file_keeps_its_score(model, least):
    tracker = create_tracker(model, checkpoint=FILES / "fitted.onnx")
    results = track_detections(tracker, read_detections(FILES / "det.txt"), FPS)
    assert score(apply_mot_rules({"a": (read_tracks(FILES / "gt.txt"), results)})).combined["HOTA"] > least


@pytest.mark.parametrize("name", ["default", "paper", "sum"])
def test_a_checkpoint_exports_to_the_network_that_it_was(name, tmp_path):
    path = export(CONFIG, tmp_path, FILES / f"{name}.safetensors")
    session, known = onnxruntime.InferenceSession(path), np.load(FILES / f"{name}.npz")
    outputs = session.run(None, {node.name: known[node.name] for node in session.get_inputs()})
    for node, values in zip(session.get_outputs(), outputs, strict=True):
        np.testing.assert_allclose(values, known[node.name], atol=1e-3, rtol=1e-3)
    tracker = create_tracker(path, birth_probability=0.001)
    assert tracker.update([[0, 0, 9, 9, 0.9]]).ids.tolist() == [1]


def test_training_from_such_a_checkpoint_says_how_to_use_it(tmp_path):
    options = {"load_from": str(FILES / "default.safetensors"), "log_level": "ERROR"}
    with pytest.raises(InputError, match="mmdiffusiontrack export"):
        runs.train(configs.load_config(CONFIG, options, str(tmp_path)))
