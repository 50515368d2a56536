"""Boxes in CVAT's XML, for video or for images, as it exports them and as `track --cvat` writes them."""

import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.io.named_columns import BoxRows, rows_of
from mmdiffusiontrack.io.tables import LayoutError

ROLES = ("frame", "id", "class", "sequence", "left", "top", "right", "bottom")
UNNAMED = "object"  # our label for boxes without a class


def read_cvat_boxes(path: Path) -> BoxRows:
    rows, others = [], Counter[str]()
    try:
        for _, group in (elements := ElementTree.iterparse(path)):
            if group.tag in ("track", "image"):
                shapes = [shape for shape in group if shape.get("outside") != "1" and shape.tag != "tag"]
                kinds = ["turned box" if shape.get("rotation", "").strip("0.") else shape.tag for shape in shapes]
                rows += [_row(group, shape) for shape, kind in zip(shapes, kinds, strict=True) if kind == "box"]
                others.update(kind for kind in kinds if kind != "box")
                group.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML ({error}).") from error
    if elements.root.tag != "annotations":  # type: ignore[attr-defined]
        raise LayoutError(f"{path} holds XML that is not CVAT's.")
    for kind, count in others.items():
        warnings.warn(f"{path}: passed over {count} of the shape {kind!r}.", InputWarning, stacklevel=2)
    columns = dict(zip(ROLES, np.array(rows, object).reshape(-1, len(ROLES)).T, strict=True))
    if set(columns["class"]) == {UNNAMED}:
        del columns["class"]
    table = rows_of(path, columns, lambda row: f"{path}, box {row + 1}")
    table.values[:, 0] += 1
    return replace(table, first_frame=1)


def _row(group: ElementTree.Element, box: ElementTree.Element) -> tuple[str | None, ...]:
    is_track = group.tag == "track"
    frame, track = (box.get("frame"), group.get("id")) if is_track else (group.get("id"), _track_id(box))
    label = (group if is_track else box).get("label")
    return frame, track, label, group.get("task_id"), *map(box.get, ("xtl", "ytl", "xbr", "ybr"))


def _track_id(box: ElementTree.Element) -> str | None:
    return box.findtext("attribute[@name='track_id']")
