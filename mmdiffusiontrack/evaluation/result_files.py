"""Scoring result files against label files."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.evaluation.class_numbers import ClassMap, Pairs, match_classes
from mmdiffusiontrack.evaluation.rules import (
    DISTRACTORS,
    KITTI_DISTRACTORS,
    PEDESTRIAN,
    VISDRONE_CHALLENGE,
    Scored,
    guess_benchmark,
    keyframes,
    kitti_rules,
    mot_rules,
    visdrone_rules,
)
from mmdiffusiontrack.evaluation.scoring import Report, score
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.box_folders import find_tables, pair_tables, sequence_folder, twins_of
from mmdiffusiontrack.io.layouts import read_rows
from mmdiffusiontrack.io.mot import NO_CLASS, VISDRONE_NAMES, Boxes, as_tracks
from mmdiffusiontrack.io.named_columns import frame_numbers
from mmdiffusiontrack.io.sequences import list_images, open_sequence

Counted = dict[str, dict[str, Scored]]  # by sequence, then class
# KITTI's "person" is one who sits, so it stays without a name, and others' persons are its pedestrians.
KITTI_NAMES = {number: name for name, number in kitti.CLASSES.items() if name not in ("person", "dontcare")}


def evaluate(labels: Path, results: Path, benchmark: str | None = None, class_map: ClassMap | None = None) -> Report:
    """Score `results` against `labels`. Each is a file or a folder; every labelled sequence needs its results.

    Args:
        benchmark: "MOT15", "MOT17", "MOT20", "DanceTrack", "KITTI" or "VisDrone". By default the labels tell.
        class_map: For each of the results' classes to score, the labels' class. Each is a name or a number.
    """
    return score(Labels(labels, benchmark).count(results, class_map))


class Labels:
    """The labelled sequences of a file or a folder, each read once for any number of results."""

    def __init__(self, path: Path, benchmark: str | None = None) -> None:
        self.files, self._read = find_tables(path, "gt"), dict[str, LabelFile]()
        self.benchmark = benchmark or ("KITTI" if kitti.is_kitti(next(iter(self.files.values()))) else None)

    def __getitem__(self, name: str) -> "LabelFile":
        if name not in self._read:
            self._read[name] = LabelFile(self.files[name], self.benchmark)
        return self._read[name]

    def count(self, results: Path, class_map: ClassMap | None = None) -> Counted:
        """What counts of the labels and of `results`."""
        files = pair_tables(list(self.files), results, "results")
        pairs = {name: self[name].beside(path) for name, path in files.items()}
        if self.benchmark != "MOT15":
            pairs = match_classes(pairs, class_map)
        if self.benchmark != "KITTI":
            return apply_mot_rules(pairs, self.benchmark)
        if bare := [files[name] for name, (_, found) in pairs.items() if (found.classes == NO_CLASS).any()]:
            raise InputError(f"{bare[0]} needs a class in its eighth column: 1 for cars and 4 for pedestrians.")
        return {
            name: {kind: kitti_rules(self[name].kitti, found, kind) for kind in KITTI_DISTRACTORS}
            for name, (_, found) in pairs.items()
        }


class LabelFile:
    """One sequence's labels."""

    def __init__(self, path: Path, benchmark: str | None) -> None:
        folder = sequence_folder(path)
        sequence = folder and open_sequence(folder, with_images=False)
        self.path, self.first_frame, self.image_ids = path, None, None
        self.length, self.image_size = (sequence.length, sequence.image_size) if sequence else (None, None)
        self.images = frame_numbers(list_images(folder / "img1") if folder else [])
        if benchmark == "KITTI":
            self.kitti = kitti.read_kitti(path)
            self.truth = replace(
                self.kitti.boxes[np.isin(self.kitti.boxes.classes, list(KITTI_NAMES))], names=KITTI_NAMES
            )
        else:
            rows = read_rows(path, self.images)
            self.first_frame, self.image_ids = rows.first_frame, rows.image_ids
            self.truth = as_tracks(rows, self.length)
        if benchmark == "VisDrone":
            self.truth = replace(self.truth, names=VISDRONE_NAMES)
        self.has_regions = self.truth.names == VISDRONE_NAMES
        self.keyframes = keyframes(self.kitti.boxes if benchmark == "KITTI" else self.truth)

    def beside(self, path: Path) -> tuple[Boxes, Boxes]:
        """The labels and the results in `path`, in the same units, and only where there are labels."""
        results = self._results(path)
        if self.truth.names and not results.names:
            results = replace(results, names=_names_from_twin(results, path))
        truth, results = in_same_units(self.truth, results, self.image_size, f"{self.path} and {path}")
        if self.keyframes is not None and not (is_labelled := np.isin(results.frames, self.keyframes)).all():
            message = f"{self.path} labels only some frames, so the results are scored on those {len(self.keyframes)}."
            warnings.warn(message, InputWarning, stacklevel=2)
            results = results[is_labelled]
        return visdrone_rules(truth, results) if self.has_regions else (truth, results)

    def _results(self, path: Path) -> Boxes:
        if kitti.is_kitti(path):
            found = kitti.read_kitti(path, self.length).boxes
            return replace(found, names=KITTI_NAMES)
        rows = read_rows(path, (path.suffix.lower() == ".json" and self.image_ids) or self.images)
        if rows.first_frame is None and self.first_frame == 0:  # a tracker seldom reports in the very first frame
            rows = replace(rows, first_frame=0)
        return as_tracks(rows, self.length)


def in_same_units(truth: Boxes, found: Boxes, image_size: tuple[int, int] | None, files: str) -> tuple[Boxes, Boxes]:
    truth, found = truth.in_pixels(image_size), found.in_pixels(image_size)
    if len(truth) and len(found) and truth.is_normalised != found.is_normalised:
        raise InputError(
            f"Of {files}, one is in pixels and the other runs from 0 to 1. State imWidth and imHeight in the labels' "
            "seqinfo.ini, or track with the video as the source, which gives pixels."
        )
    return truth, found


def _names_from_twin(results: Boxes, path: Path) -> dict[int, str] | None:
    """Our text files number their classes, and the CSV or JSON of the same run names them."""
    for other in twins_of(path):
        with suppress(InputError):
            twin = as_tracks(read_rows(other))
            keys = [boxes.frames * 2**32 + boxes.ids for boxes in (results, twin)]
            _, own, theirs = np.intersect1d(*keys, return_indices=True)
            if (
                twin.names
                and len(own) > len(results) / 2
                and np.allclose(results.bboxes[own], twin.bboxes[theirs], atol=0.1)
            ):
                pairs = set(zip(results.classes[own].tolist(), twin.classes[theirs].tolist(), strict=True))
                return {number: twin.names[named] for number, named in pairs if named in twin.names}
    return None


def apply_mot_rules(sequences: Pairs, benchmark: str | None = None) -> Counted:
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
            f"The labels' classes are {sorted(labelled)}, but the results' are {sorted(found)}. Number them alike, "
            "or pair them with --class-map RESULT=LABEL."
        )
    if benchmark == "VisDrone":
        labelled = labelled.intersection(VISDRONE_CHALLENGE) or labelled
    known = {PEDESTRIAN: "pedestrian"} if any(rule in DISTRACTORS for rule in rules.values()) else {}
    known |= next(iter(sequences.values()))[0].names or {}
    names = {c: known.get(c, f"class {c}") for c in sorted(labelled)}
    return {name: {names[c]: mot_rules(*pair, c, rules[name]) for c in names} for name, pair in sequences.items()}
