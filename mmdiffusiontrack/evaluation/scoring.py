"""HOTA, CLEAR and Identity, as TrackEval defines them, in time and memory that grow with the boxes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmdiffusiontrack.evaluation.matching import LabelMatcher
from mmdiffusiontrack.evaluation.rules import EPS, MIN_IOU, Scored

METRICS = ("HOTA", "Identity", "CLEAR")
THRESHOLDS = np.arange(0.05, 0.99, 0.05)  # HOTA's, of IoU

Scores = dict[str, float]
Sums = dict[str, Any]  # counts that add up over sequences and classes; HOTA's are arrays by threshold


@dataclass(frozen=True)
class Report:
    """Shares are in percent. Classes are combined as TrackEval does, in proportion to their boxes."""

    combined: Scores
    classes: dict[str, Scores]
    sequences: dict[str, dict[str, Scores]]  # by sequence, then class


def score(sequences: dict[str, dict[str, Scored]], metric_names: tuple[str, ...] = METRICS) -> Report:
    """Score what counts of each sequence (outer keys) and class (inner keys, the same for all)."""
    sums = {
        name: {kind: _sums(scored, metric_names) for kind, scored in classes.items()}
        for name, classes in sequences.items()
    }
    by_class = {kind: _total(classes[kind] for classes in sums.values()) for kind in next(iter(sums.values()))}
    return Report(
        _scores(_total(by_class.values())),
        {kind: _scores(total) for kind, total in by_class.items()},
        {name: {kind: _scores(own, True) for kind, own in classes.items()} for name, classes in sums.items()},
    )


def _sums(scored: Scored, metric_names: tuple[str, ...]) -> Sums:
    matcher = LabelMatcher(scored, 0 if "HOTA" in metric_names else MIN_IOU - EPS)
    sums: Sums = {"labels": len(scored.truth), "results": len(scored.results)}
    if "HOTA" in metric_names:
        matches = matcher.for_hota()
        links, owners = np.unique(matcher.links(matches), return_inverse=True)
        sums["detected"], sums["associated"] = np.zeros((2, len(THRESHOLDS)))
        for index, threshold in enumerate(THRESHOLDS):
            shared = np.bincount(owners, matches.ious >= threshold - EPS, len(links))
            sums["detected"][index] = shared.sum()
            sums["associated"][index] = (shared * matcher.agreement(links, shared)).sum()
    if "Identity" in metric_names:
        sums["identified"] = matcher.identified_boxes()
    if "CLEAR" in metric_names:
        matches = matcher.for_clear()
        sums |= {"matched": len(matches.ious), "iou": matches.ious.sum(), "switches": len(matcher.switches(matches)[0])}
    return sums


def _total(parts: Iterable[Sums]) -> Sums:
    first, *others = parts
    return {name: sum((part[name] for part in others), value) for name, value in first.items()}


def _scores(sums: Sums, is_one_sequence: bool = False) -> Scores:
    labels, results = sums["labels"], sums["results"]
    shares: Sums = {}
    counts: Scores = {}
    if "detected" in sums:
        detection = sums["detected"] / np.maximum(labels + results - sums["detected"], 1)
        association = sums["associated"] / np.maximum(sums["detected"], 1)
        shares |= {"HOTA": np.sqrt(detection * association), "DetA": detection, "AssA": association}
    if "identified" in sums:
        shares["IDF1"] = sums["identified"] / max((labels + results) / 2, 1)
    if "matched" in sums:
        counts = {"IDSW": sums["switches"], "FP": results - sums["matched"], "FN": labels - sums["matched"]}
        accuracy = (labels - sum(counts.values())) / max(labels, 1) if labels or not is_one_sequence else 0
        shares |= {"MOTA": accuracy, "MOTP": sums["iou"] / max(sums["matched"], 1)}
    return {name: 100 * float(np.mean(share)) for name, share in shares.items()} | counts
