"""Scoring result files against label files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.evaluation.rules import (
    DISTRACTORS,
    KITTI_DISTRACTORS,
    PEDESTRIAN,
    Scored,
    guess_benchmark,
    kitti_rules,
    mot_rules,
)
from mmdiffusiontrack.evaluation.scoring import Report, score
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.box_folders import find_tables, sequence_folder
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes, read_tracks
from mmdiffusiontrack.io.sequences import open_sequence


def evaluate(labels: Path, results: Path, benchmark: str | None = None) -> Report:
    """Score `results` against `labels`. Each is a file or a folder; every labelled sequence needs its results.

    `benchmark` picks the rules: "MOT15", "MOT17", "MOT20", "DanceTrack" or "KITTI". By default the labels tell.
    """
    label_files, result_files = find_tables(labels, "gt"), find_tables(results, "results")
    if results.is_file() and len(label_files) == 1:
        result_files = dict.fromkeys(label_files, results)
    elif results.is_file():
        label_files = {name: path for name, path in label_files.items() if name in result_files} or label_files
    if missing := [name for name in label_files if name not in result_files]:
        raise InputError(
            f"{results} lacks {missing[0]}.txt" + (f" and {len(missing) - 1} more." if missing[1:] else ".")
        )
    pairs = {name: (path, result_files[name]) for name, path in label_files.items()}
    if benchmark == "KITTI" or (benchmark is None and kitti.is_kitti(next(iter(label_files.values())))):
        return score({name: _kitti_sequence(*paths) for name, paths in pairs.items()})

    sequences = {}
    for name, (label_file, result_file) in pairs.items():
        folder = sequence_folder(label_file)
        length = open_sequence(folder, with_images=False).length if folder else None
        sequences[name] = (read_tracks(label_file, length), read_tracks(result_file, length))
    return score(apply_mot_rules(sequences, benchmark))


def apply_mot_rules(
    sequences: dict[str, tuple[Boxes, Boxes]], benchmark: str | None = None
) -> dict[str, dict[str, Scored]]:
    """What counts of each sequence's labels and results, by class."""
    rules = {name: benchmark or guess_benchmark(name, truth) for name, (truth, _) in sequences.items()}
    labelled = {c for truth, _ in sequences.values() for c in np.unique(truth.classes[truth.scores != 0]).tolist()}
    found = {c for _, results in sequences.values() for c in np.unique(results.classes).tolist()}
    if not labelled:
        raise InputError("The labels hold no box to score. A 0 in their seventh column marks a box as ignored.")
    if benchmark in DISTRACTORS and PEDESTRIAN in labelled:
        labelled = {PEDESTRIAN}
    if benchmark == "MOT15" or NO_CLASS in labelled or (len(labelled) > 1 and NO_CLASS in found):
        # One side names no classes, so none can be told apart.
        agnostic = {
            name: [replace(boxes, classes=np.full(len(boxes), NO_CLASS)) for boxes in pair]
            for name, pair in sequences.items()
        }
        return {
            name: {"all": mot_rules(truth, results, NO_CLASS, "plain")} for name, (truth, results) in agnostic.items()
        }
    if len(labelled) == len(found) == 1:  # one class each, however it is numbered
        sequences = {name: (t, replace(r, classes=np.full(len(r), NO_CLASS))) for name, (t, r) in sequences.items()}
    elif (
        found
        and NO_CLASS not in found
        and (not found & labelled or (0 in found - labelled and max(labelled) not in found))
    ):
        raise InputError(
            f"The labels' classes are {sorted(labelled)}, but the results' are {sorted(found)}. Number them alike."
        )
    names = {
        c: "pedestrian" if any(rule in DISTRACTORS for rule in rules.values()) and c == PEDESTRIAN else f"class {c}"
        for c in sorted(labelled)
    }
    return {name: {names[c]: mot_rules(*pair, c, rules[name]) for c in names} for name, pair in sequences.items()}


def _kitti_sequence(label_file: Path, result_file: Path) -> dict[str, Scored]:
    labels = kitti.read_kitti(label_file)
    results = kitti.read_kitti(result_file).boxes if kitti.is_kitti(result_file) else read_tracks(result_file)
    if (results.classes == NO_CLASS).any():
        raise InputError(f"{result_file} needs a class in its eighth column: 1 for cars and 4 for pedestrians.")
    return {name: kitti_rules(labels, results, name) for name in KITTI_DISTRACTORS}
