"""Fitting TrackFlow and its tracker's settings to a user's own labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmdiffusiontrack.apis import runs

# isort: split
import numpy as np

from mmdiffusiontrack.apis.creating import create_tracker
from mmdiffusiontrack.apis.tracking import track_detections
from mmdiffusiontrack.datasets.association.labelled import LabelledSequence, MOTLabels
from mmdiffusiontrack.datasets.association.simulated_detector import simulate_detections
from mmdiffusiontrack.errors import InputError, require
from mmdiffusiontrack.evaluation.class_numbers import ClassMap, match_classes
from mmdiffusiontrack.evaluation.result_files import apply_mot_rules, in_same_units
from mmdiffusiontrack.evaluation.rules import keyframes, visdrone_rules
from mmdiffusiontrack.evaluation.scoring import Scores, score
from mmdiffusiontrack.io.box_folders import pair_tables
from mmdiffusiontrack.io.files import check_writable, whole_file
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.mot import VISDRONE_NAMES, format_with_distances, read_detections, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences
from mmdiffusiontrack.io.shipped import CONFIGS, FLOWS
from mmdiffusiontrack.models.trackflow.flow_export import export_flow
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.runtime import configs
from mmdiffusiontrack.trackers.trackflow.flow_linker import FlowLinker

HELD_OUT_EVERY = 3  # sequences
TUNING_FRAMES = 6000
RANGES = {
    "link_probability": (0.03, 0.5),
    "return_probability": (0.1, 0.8),
    "confirm_probability": (0.15, 0.8),
    "birth_probability": (0.3, 0.95),
    "max_lost_seconds": (0.5, 6.0),
}


@dataclass(frozen=True)
class Fitted:
    path: Path
    settings: dict[str, Any]
    held_out: list[str]
    before: Scores  # HOTA, IDSW and the rest, of the weights that it started from
    after: Scores


def fit(
    labels: Path,
    out: Path,
    detections: Path | None = None,
    held_out: list[str] | None = None,
    fps: float | None = None,
    epochs: int = 3,
    trials: int = 20,
    start_from: str = "trackflow",
    cfg_options: dict[str, Any] | None = None,
    class_map: ClassMap | None = None,
) -> Fitted:
    """Fine-tune TrackFlow and tune the settings, then score both on sequences that neither has seen.

    Args:
        labels: A sequence folder, or a folder of them. A lone sequence is split in halves.
        out: Gets `trackflow.onnx`.
        detections: Any that `track` takes, for each sequence. If None, they are simulated.
        held_out: Names or glob patterns of the sequences to score on. By default, every third.
        start_from: Shipped weights by name, or a checkpoint.
        class_map: For each of the detections' classes to use, the labels' class.
    """
    require("optuna", extra="train")

    if epochs < 1 or trials < 0:
        raise InputError("Fitting needs at least 1 epoch, and 0 or more trials.")
    source: dict[str, Any] = {"labels": str(labels), "fps": fps}
    if detections:
        source["detections"] = str(stage_detections(labels, detections, out / "training/detections", class_map))
    names = [sequence.name for sequence in MOTLabels(**source).sequences]
    training: dict[str, Any]
    testing: dict[str, Any]
    if len(names) == 1:
        training, testing = source | {"half": "first"}, source | {"half": "second"}
    else:
        held_out = held_out or names[1::HELD_OUT_EVERY]
        training, testing = source | {"exclude": held_out}, source | {"sequences": held_out}
    for_tuning, for_testing = (_with_detections(MOTLabels(**part).sequences) for part in (training, testing))
    check_writable(out)

    options = {
        "load_from": start_from,
        "train_dataloader.dataset.sources": [{"type": "mmdiffusiontrack.MOTLabels", **training}],
        "train_cfg.max_epochs": epochs,
    }
    config = configs.load_config(
        CONFIGS / "_base_/trackflow_fit.py", (cfg_options or {}) | options, str(out / "training")
    )
    model = runs.train(config).model
    first = start_from if start_from in FLOWS else export_flow(configs.build_model(config, start_from, "cpu"))
    model.settings = _tune((out / "training/trackflow.onnx").read_bytes(), for_tuning, trials)
    with whole_file(path := out / "trackflow.onnx") as partial:
        partial.write_bytes(export_flow(model))
    before, after = (
        _scores(create_tracker(checkpoint=weights), for_testing, "HOTA", "CLEAR") for weights in (first, path)
    )
    suffix = "'s second half" if len(names) == 1 else ""
    return Fitted(path, model.settings, [sequence.name + suffix for sequence in for_testing], before, after)


def stage_detections(labels: Path, detections: Path, folder: Path, class_map: ClassMap | None = None) -> Path:
    """Save the detections in `folder` as training reads them: as MOT text in the labels' units and classes."""
    sequences = {sequence.name: sequence for sequence in find_sequences(labels) if sequence.labels}
    if not sequences:
        raise InputError(f"{labels} holds no labelled sequences.")
    files, pairs = pair_tables(list(sequences), detections, "det", needs_all=True), {}
    for name, sequence in sequences.items():
        assert sequence.labels
        truth = read_tracks(sequence.labels, sequence.length)
        if truth.is_normalised:
            raise InputError(f"{sequence.labels} runs from 0 to 1, but fitting needs labels in pixels.")
        if keyframes(truth) is not None:
            raise InputError(
                f"{sequence.labels} labels only some frames, so the other frames' detections would be learned as "
                "false. Keep the labelled frames, number them 1, 2, 3, and give their rate as --fps."
            )
        found, size = read_detections(files[name], sequence.length, sequence.images), sequence.image_size
        if found.is_normalised and not size and sequence.images:
            size = read_image(sequence.images[0]).shape[1::-1]
        pair = in_same_units(truth, found, size, f"{sequence.labels} and {files[name]}")
        pairs[name] = visdrone_rules(*pair) if truth.names == VISDRONE_NAMES else pair
    for name, (_, found) in match_classes(pairs, class_map).items():
        with whole_file(folder / f"{name}.txt") as partial:
            partial.write_text(format_with_distances(found))
    return folder


def _with_detections(sequences: list[LabelledSequence]) -> list[LabelledSequence]:
    random = np.random.default_rng(0)
    return [
        replace(s, detections=simulate_detections(s.truth, s.fps, random)) if s.detections is None else s
        for s in sequences
    ]


def _scores(tracker: Tracker, sequences: list[LabelledSequence], *metrics: str) -> Scores:
    pairs = {}
    for sequence in sequences:
        assert sequence.detections is not None
        found = replace(
            sequence.detections, distances=np.full(len(sequence.detections), np.nan)
        )  # they came from the labels
        tracker.image_size = sequence.image_size
        pairs[sequence.name] = (sequence.truth, track_detections(tracker, found, sequence.fps))
    return score(apply_mot_rules(pairs), metrics).combined


def _first_frames(sequence: LabelledSequence, count: int) -> LabelledSequence:
    truth, found, end = sequence.truth, sequence.detections, sequence.truth.frames[0] + count
    assert found is not None
    return replace(sequence, truth=truth[truth.frames < end], detections=found[found.frames < end])


def _tune(graph: bytes, sequences: list[LabelledSequence], trials: int) -> dict[str, Any]:
    import optuna

    share = max(TUNING_FRAMES // len(sequences), 300)
    excerpts = [_first_frames(s, share) for s in sequences[:: max(len(sequences) * share // TUNING_FRAMES, 1)]]

    def objective(trial: Any) -> float:
        settings = {name: trial.suggest_float(name, *bounds, log=True) for name, bounds in RANGES.items()}
        return _scores(create_tracker(checkpoint=graph, **settings), excerpts, "HOTA")["HOTA"]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=6))
    study.enqueue_trial({name: getattr(FlowLinker(graph).settings, name) for name in RANGES})
    study.optimize(objective, n_trials=trials)
    return study.best_params if trials else {}
