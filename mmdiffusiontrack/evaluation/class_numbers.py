"""Giving the classes of results, or of detections, the numbers that the labels use."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from mmdiffusiontrack.classes import kind_of
from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.evaluation.rules import match_boxes
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes
from mmdiffusiontrack.structures import ClassNames

Pairs = dict[str, tuple[Boxes, Boxes]]  # each sequence's labels, and what was found
ClassMap = Mapping[str, object]  # from a found class to the labels', each by name or number

NEARLY_ALL = 0.8  # of a class's boxes lie on one other class, if that is what its number means
MANY = 0.25  # of all boxes: with fewer misplaced, a detector may simply confuse two rare classes


def match_classes(pairs: Pairs, class_map: ClassMap | None = None) -> Pairs:
    """By `class_map`, or else by name; classes that these leave out are dropped. Bare numbers are checked."""
    numbers, names = _numbering(truth for truth, _ in pairs.values())
    own_numbers, own_names = _numbering(found for _, found in pairs.values())
    truths = [_renumbered(truth, _by_name(truth, numbers), names) for truth, _ in pairs.values()]
    founds = [_renumbered(found, _by_name(found, own_numbers), own_names) for _, found in pairs.values()]
    labelled = {c for truth in truths for c in np.unique(truth.classes[truth.scores != 0]).tolist()}
    present = {c for found in founds for c in np.unique(found.classes).tolist()}

    table = None
    if class_map:
        table = {_number(own, own_numbers, "results"): _number(to, numbers, "labels") for own, to in class_map.items()}
    elif names and own_names:
        table = {number: numbers[kind] for kind, number in own_numbers.items() if kind in numbers}
    elif NO_CLASS in labelled | present or not present:
        pass
    elif len(labelled) == len(present) == 1 and not names:  # one class each, however it is numbered
        table = dict(zip(present, labelled, strict=True))
    else:
        _check_numbers(zip(truths, founds, strict=True), labelled | names.keys(), names, own_names)
    if table is not None:
        if present and not present & table.keys():
            raise InputError(
                f"The labels' classes are {_listed(labelled, names)}, but the results' are "
                f"{_listed(present, own_names)}. Pair them with --class-map RESULT=LABEL."
            )
        founds = [_renumbered(found[np.isin(found.classes, list(table))], table, names) for found in founds]
    return dict(zip(pairs, zip(truths, founds, strict=True), strict=True))


def _numbering(sequences: Iterable[Boxes]) -> tuple[dict[str, int], dict[int, str]]:
    """One number for each kind that any of them names, and each number's name."""
    numbers: dict[str, int] = {}
    names: dict[int, str] = {}
    for number, name in (pair for boxes in sequences for pair in (boxes.names or {}).items()):
        if (kind := kind_of(name)) not in numbers:
            numbers[kind] = max(names) + 1 if number in names else number
            names[numbers[kind]] = name
    return numbers, names


def _by_name(boxes: Boxes, numbers: dict[str, int]) -> dict[int, int]:
    return {number: numbers[kind_of(name)] for number, name in (boxes.names or {}).items()}


def _renumbered(boxes: Boxes, table: dict[int, int], names: ClassNames) -> Boxes:
    distinct, indices = np.unique(boxes.classes, return_inverse=True)
    classes = np.array([table.get(number, number) for number in distinct.tolist()], int)[indices]
    return replace(boxes, classes=classes, names=names or None)


def _number(given: object, numbers: dict[str, int], side: str) -> int:
    if str(given).lstrip("-").isdecimal():
        return int(str(given))
    if (kind := kind_of(str(given))) not in numbers:
        known = f"only {', '.join(numbers)}" if numbers else "only numbers"
        raise InputError(f"The {side} have no class {str(given)!r}, {known}.")
    return numbers[kind]


def _listed(classes: Iterable[int], names: ClassNames) -> str:
    return ", ".join(names.get(number, str(number)) for number in sorted(classes))


def _check_numbers(
    pairs: Iterable[tuple[Boxes, Boxes]], known: set[int], names: ClassNames, own_names: ClassNames
) -> None:
    """Refuse if the boxes of a class lie on labels of another number, which no other class finds as well."""
    counts: Counter[tuple[int, int]] = Counter()
    for truth, found in pairs:
        truth = truth[truth.scores != 0]
        owners = match_boxes(truth, found)
        counts.update(
            zip(found.classes[owners >= 0].tolist(), truth.classes[owners[owners >= 0]].tolist(), strict=True)
        )
    by_own, by_label = Counter[int](), Counter[int]()
    for (own, label), count in counts.items():
        by_own[own], by_label[label] = by_own[own] + count, by_label[label] + count
    meant = {own: label for (own, label), count in sorted(counts.items()) if count >= NEARLY_ALL * by_own[own]}
    moved = {own: to for own, to in meant.items() if own != to and counts[own, to] > max(by_label[to] / 2, 2)}
    if not moved:
        return
    own, label = next(iter(moved.items()))
    pairing = " ".join(f"{_listed([own], own_names)}={_listed([to], names)}" for own, to in meant.items())
    message = (
        f"The results' class {_listed([own], own_names)} lies on the labels' class {_listed([label], names)}. "
        f"Number them alike, or pair them: --class-map {pairing}"
    )
    is_swap = moved.keys() == set(moved.values())  # the same numbers on both sides, so the results may just be wrong
    is_common = sum(counts[pair] for pair in moved.items()) > MANY * counts.total()
    if own_names or moved.keys() - known or (is_common and not is_swap):
        raise InputError(message)
    warnings.warn(message, InputWarning, stacklevel=3)
