"""HOTA, CLEAR and Identity, computed by TrackEval."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mmdiffusiontrack.errors import require
from mmdiffusiontrack.evaluation.rules import Scored
from mmdiffusiontrack.trackers.boxes import pairwise_iou

# The reported fields of each of TrackEval's metrics.
FIELDS = {
    "HOTA": ("HOTA", "DetA", "AssA"),
    "Identity": ("IDF1",),
    "CLEAR": ("MOTA", "MOTP", "IDSW", "CLR_FP", "CLR_FN"),
}
COUNTS = {"IDSW": "IDSW", "CLR_FP": "FP", "CLR_FN": "FN"}

Scores = dict[str, float]
Spread = Callable[[Any, list[Any]], Iterable[Any]]  # as `map`, but in any order


@dataclass(frozen=True)
class Report:
    """Shares are in percent. Classes are combined as TrackEval does, in proportion to their boxes."""

    combined: Scores
    classes: dict[str, Scores]
    sequences: dict[str, dict[str, Scores]]  # by sequence, then class


def score(
    sequences: dict[str, dict[str, Scored]], metric_names: tuple[str, ...] = tuple(FIELDS), spread: Spread = map
) -> Report:
    """Score what counts of each sequence (outer keys) and class (inner keys, the same for all)."""
    metrics = _metrics(metric_names)
    jobs = [(name, kind, scored) for name, classes in sequences.items() for kind, scored in classes.items()]
    found = dict(spread(partial(_score_one, metric_names), jobs))
    raw = {kind: {name: found[name, kind] for name in sequences} for kind in next(iter(sequences.values()))}

    def combine(method: str, parts: dict[str, Any]) -> dict[str, Any]:
        return {
            name: getattr(m, method)({key: part[name] for key, part in parts.items()}) for name, m in metrics.items()
        }

    by_class = {class_name: combine("combine_sequences", parts) for class_name, parts in raw.items()}
    return Report(
        _summary(combine("combine_classes_det_averaged", by_class)),
        {class_name: _summary(total) for class_name, total in by_class.items()},
        {
            sequence: {name: _summary(raw[name][sequence]) for name in classes}
            for sequence, classes in sequences.items()
        },
    )


def _metrics(names: tuple[str, ...]) -> dict[str, Any]:
    require("trackeval", extra="eval")
    import trackeval.metrics

    return {name: getattr(trackeval.metrics, name)({"PRINT_CONFIG": False}) for name in names}


def _score_one(metric_names: tuple[str, ...], job: tuple[str, str, Scored]) -> tuple[tuple[str, str], dict[str, Any]]:
    data = _as_trackeval_data(job[2])
    return job[:2], {name: metric.eval_sequence(data) for name, metric in _metrics(metric_names).items()}


def _as_trackeval_data(scored: Scored) -> dict[str, Any]:
    truth, results = scored.truth, scored.results
    frames = np.union1d(truth.frames, results.frames)  # empty frames change no reported score
    data: dict[str, Any] = {"num_timesteps": len(frames)}
    for key, boxes in (("gt", truth), ("tracker", results)):
        distinct, ids = np.unique(boxes.ids, return_inverse=True)
        data |= {f"{key}_ids": [ids[rows] for rows in boxes.slices(frames)]}
        data |= {f"num_{key}_ids": len(distinct), f"num_{key}_dets": len(boxes)}
    pairs = zip(truth.slices(frames), results.slices(frames), strict=True)
    return data | {"similarity_scores": [pairwise_iou(truth.bboxes[a], results.bboxes[b]) for a, b in pairs]}


def _summary(raw: dict[str, Any]) -> Scores:
    return {
        COUNTS.get(field, field): int(values[field]) if field in COUNTS else 100 * float(np.mean(values[field]))
        for name, values in raw.items()
        for field in FIELDS[name]
    }
