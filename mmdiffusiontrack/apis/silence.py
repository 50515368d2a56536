"""Why a run ended without tracks, and which option would help."""

import numpy as np

from mmdiffusiontrack.classes import labels_named
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes
from mmdiffusiontrack.pipeline import Tracker

FEW_CLASSES = 20  # a model with more is a general one, and they are too many to list
OTHER_DETECTORS = "For other objects, give a --detector that knows them, such as detr or a YOLO."


def why_no_tracks(tracker: Tracker, detections: Boxes | None, best_scores: dict[int, float]) -> str:
    """Of a run on `detections` or, without them, of one whose detector gave `best_scores` by label."""
    names = {**((detections and detections.names) or {}), **tracker.names}
    advice = ""
    if detections is None:
        if 0 < len(names) <= FEW_CLASSES:
            advice = f" The model knows only {', '.join(names.values())}. {OTHER_DETECTORS}"
        advice += " For small objects, try a larger --size."
        if not best_scores:
            return f"The detector found nothing.{advice}"
    elif not len(detections):
        return "The file holds no detections."
    else:
        scores, classes = np.nan_to_num(detections.scores), detections.classes
        best_scores = {label: scores[classes == label].max() for label in np.unique(classes).tolist()}
    if wanted := tracker.class_rules.wanted:
        if not (present := best_scores.keys() & {NO_CLASS, *labels_named(wanted, names)}):
            best = sorted(best_scores, key=best_scores.__getitem__, reverse=True)[:FEW_CLASSES]
            found = ", ".join(names.get(label, str(label + (detections is None))) for label in best)
            asked = ", ".join(str(name if isinstance(name, str) else name + (detections is None)) for name in wanted)
            return f"No detection is of the classes {asked}, only of {found}. Change --classes, or leave it out."
        best_scores = {label: best_scores[label] for label in present}
    return tracker.linker.explain_silence(float(max(best_scores.values()))) + advice
