"""Boxes in JSON: COCO's results and annotations, a list of flat records, and the lines that `track --json` writes."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.named_columns import BoxRows, FrameNumbers, frames_of, roles_of, rows_of
from mmdiffusiontrack.io.tables import LayoutError, Place, plain_name

Record = dict[str, Any]
COCO_BOX, OUR_BOX = ("left", "top", "width", "height"), ("left", "top", "right", "bottom")


def read_json_boxes(path: Path, text: str, images: FrameNumbers | None = None) -> BoxRows:
    try:
        content, end = json.JSONDecoder().raw_decode(text, len(text) - len(text.lstrip()))
        if isinstance(content, dict) and {"frame", "tracks"} <= content.keys():
            return _our_lines(path, text)
        if text[end:].strip():
            raise LayoutError(f"{path} holds JSON lines that `track --json` did not write.")
        if isinstance(content, list):
            return _records(path, content, images) if content else _our_lines(path, "")
        return _annotations(path, content, images)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise LayoutError(f"{path} holds JSON of another layout ({error!r}).") from error


def _our_lines(path: Path, text: str) -> BoxRows:
    rows, lines = [], []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            frame = json.loads(line) if line.strip() else {"tracks": ()}
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: not valid JSON ({error.msg}).") from error
        for track in frame["tracks"]:
            box = _four(track["bbox"], f"{path}, line {number}")
            rows.append((frame["frame"], track["id"], *box, track["score"], track["class"]))
            lines.append(number)
    cells = np.array(rows, object).reshape(-1, 8).T
    columns = dict(zip(("frame", "id", *OUR_BOX, "score", "class"), cells, strict=True))
    return replace(rows_of(path, columns, lambda row: f"{path}, line {lines[row]}"), first_frame=1)


def _records(path: Path, records: list[Record], images: FrameNumbers | None) -> BoxRows:
    return rows_of(path, _columns(records, _entry(path)), _entry(path), images)


def _annotations(path: Path, content: Record, images: FrameNumbers | None) -> BoxRows:
    """Here `id` numbers the annotations, and the images are listed apart."""
    role = "frame" if all("frame_id" in image for image in content["images"]) else "image"
    key = "frame_id" if role == "frame" else "file_name"
    frames = {str(image["id"]): image.get(key, image["id"]) for image in content["images"]}
    records = [box.get("attributes", {}) | box for box in content["annotations"]]
    if not records:
        return _our_lines(path, "")
    columns = _columns(records, _entry(path))
    columns.pop("frame", None)
    columns[role] = np.array([frames[str(image)] for image in columns.pop("image")], object)
    columns["sequence"] = np.array([image.get("video_id") for image in content["images"]], object)
    is_ignored = [str(box.get("iscrowd") or box.get("ignore")).lower() in ("1", "1.0", "true") for box in records]
    columns["score"] = np.where(is_ignored, 0, np.array([box.get("score", 1) for box in records], object))
    names = {int(category["id"]): str(category["name"]) for category in content.get("categories", ())}
    table = rows_of(path, columns, _entry(path), images, names, frames.values())
    numbers = frames_of(path, np.array(list(frames.values()), object), role, images, _entry(path))[0]
    return replace(table, image_ids=dict(zip(frames, (numbers + (table.first_frame == 0)).tolist(), strict=True)))


def _columns(records: list[Record], place: Place) -> dict[str, np.ndarray]:
    keys = list(dict.fromkeys(key for record in records for key in record))
    is_coco = {"image_id", "bbox"} <= set(keys)  # elsewhere, a list of four may be corners or sizes
    roles = roles_of([plain_name(key) if key != "id" or not is_coco else "" for key in keys])
    columns = {
        role: np.fromiter((record.get(keys[column]) for record in records), object, len(records))
        for role, column in roles.items()
    }
    if is_coco:
        boxes = np.array([_four(record.get("bbox"), place(row)) for row, record in enumerate(records)], object)
        columns = {role: cells for role, cells in columns.items() if role not in ("right", "centre_x")}
        columns |= dict(zip(COCO_BOX, boxes.T, strict=True))
    return columns


def _four(box: Any, place: str) -> list[Any]:
    if not isinstance(box, list) or len(box) != 4:
        raise InputError(f"{place}: the bbox {str(box)[:40]} is not four numbers.")
    return box


def _entry(path: Path) -> Place:
    return lambda row: f"{path}, entry {row + 1}"
