"""One frame's detections, in any of the forms that programs have them. No other library is imported to tell them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mmdiffusiontrack.classes import as_names
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import as_array, as_labels, as_rows, per_detection
from mmdiffusiontrack.structures import ClassNames, Detections

FORMS = "an array, or the results of supervision, ultralytics, transformers, torchvision or mmdet"


def as_detections(given: Any, labels: Any, names: ClassNames) -> Detections:
    """`labels`, if any, replace those of `given`. `names` are those known so far, which it may add to."""
    own_labels = None
    if given is not None and not isinstance(given, np.ndarray):
        given, own_labels, own_names = _unpacked(given)
        if own_names and labels is None and not own_names.keys() <= names.keys():
            names = as_names(own_names) | dict(names)
    rows = as_rows(given)
    if rows.shape[1] == 6:
        rows, own_labels = rows[:, :5], np.where(np.isfinite(rows[:, :5]).all(1), rows[:, 5], 0)  # a bad box is skipped
    if labels is None and (labels := own_labels) is None:
        return Detections(rows, np.zeros(len(rows), int), names, {}, False)
    if isinstance(next(iter(labels), None) if np.ndim(labels) == 1 else None, str):
        labels, names = _numbered(labels, names)
    return Detections(rows, as_labels(labels, len(rows)), names, {})


def image_in(given: Any) -> np.ndarray | None:
    """The BGR frame that an ultralytics result carries."""
    return getattr(given[0] if isinstance(given, list) and given else given, "orig_img", None)


def _unpacked(given: Any) -> tuple[Any, Any, Mapping[int, str] | None]:
    """Its rows, labels and names."""
    rows: Any
    if isinstance(given, list | tuple) and given and _is_result(given[0]):
        if isinstance(given[0], Mapping) and "box" in given[0]:  # transformers' pipeline
            rows = [[*(one["box"][side] for side in ("xmin", "ymin", "xmax", "ymax")), one["score"]] for one in given]
            return rows, [one["label"] for one in given], None
        if len(given) > 1:
            raise InputError(f"These are the results of {len(given)} frames. Give them one at a time.")
        given = given[0]
    if not _is_result(given):
        return given, None, None
    if isinstance(given, Mapping):
        if "predictions" in given:  # mmdet's DetInferencer
            return _unpacked(given["predictions"])
        if "scores" not in given or not given.keys() & {"boxes", "bboxes"}:
            raise InputError(f"Detections must be {FORMS}, not a dict of {', '.join(map(str, given))}.")
        labels = next((given[key] for key in ("text_labels", "labels") if given.get(key) is not None), None)
        return _joined(given.get("boxes", given.get("bboxes")), given["scores"]), labels, None
    if hasattr(given, "orig_img"):  # ultralytics' Results
        boxes = given.obb if given.boxes is None else given.boxes
        if boxes is None:
            raise InputError("This ultralytics result has no boxes. It may be a classifier's.")
        return *_unpacked(boxes)[:2], given.names
    if hasattr(given, "cls"):  # and its Boxes
        return _joined(given.xyxy, given.conf), given.cls, None
    if hasattr(given, "xyxy"):  # supervision
        rows = _joined(given.xyxy, np.ones(len(given)) if given.confidence is None else given.confidence)
        labels, names = given.class_id, given.data.get("class_name")
        if labels is None or names is None:
            return rows, names if labels is None else labels, None
        return rows, labels, dict(zip(labels.tolist(), names, strict=True))
    instances = getattr(given, "pred_instances", given)  # mmdet
    return _joined(instances.bboxes, instances.scores), instances.get("labels"), None


def _is_result(given: Any) -> bool:
    return isinstance(given, Mapping) or any(
        hasattr(given, name) for name in ("xyxy", "orig_img", "pred_instances", "bboxes")
    )


def _joined(boxes: Any, scores: Any) -> np.ndarray:
    boxes = as_array(getattr(boxes, "tensor", boxes), "The boxes")  # mmdet's HorizontalBoxes hold one
    if boxes.size and boxes.shape[1:] != (4,):
        raise InputError(f"The boxes must be (N, 4), x1 y1 x2 y2, not {boxes.shape}.")
    return np.column_stack([boxes.reshape(-1, 4), per_detection(scores, len(boxes), "The scores")])


def _numbered(words: Any, names: ClassNames) -> tuple[list[int], ClassNames]:
    """A label for each of `words`, and the names with any new ones."""
    words, labels = list(map(str, words)), {name: label for label, name in names.items()}
    if new := [word for word in dict.fromkeys(words) if word not in labels]:
        labels |= {word: label for label, word in enumerate(new, max(names, default=-1) + 1)}
        names = {labels[word]: word for word in new} | dict(names)
    return [labels[word] for word in words], names
