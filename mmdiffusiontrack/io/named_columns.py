"""Boxes in columns that have names, brought into MOT's order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmdiffusiontrack.classes import numbers_for
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.sequences import IMAGE_SUFFIXES
from mmdiffusiontrack.io.tables import MISSING, LayoutError, NumberTable, Place, is_number, with_decimal_points
from mmdiffusiontrack.structures import ClassNames

FrameNumbers = Mapping[str, float]  # from 1, by an image's name or id

NO_CLASS = -1
MOT_ORDER = ("frame", "id", "left", "top", "width", "height", "score", "class", "visibility")
# What a column may be called, as `plain_name` gives it. Of two names in one header, the earlier here wins.
_NAMES = {
    "frame": "frame frameid framenumber frameindex frameidx framenum frameno framenr",
    "image": "imageid image imagename imagefile imagepath filename file img",
    "id": "trackid trackerid trackingid objectid targetid instanceid objid track identity id",
    "left": "left xmin x1 xtl minx tlx topleftx x0 x",
    "top": "top ymin y1 ytl miny tly toplefty y0 y",
    "right": "right xmax x2 xbr maxx brx bottomrightx",
    "bottom": "bottom ymax y2 ybr maxy bry bottomrighty",
    "centre_x": "cx xc xcenter xcentre centerx centrex",
    "centre_y": "cy yc ycenter ycentre centery centrey",
    "width": "width w",
    "height": "height h",
    "score": "score confidence conf scores probability prob notignored",
    "class": "classid categoryid labelid clsid class cls category label type",
    "name": "classname categoryname labelname",
    "visibility": "visibility vis",
    "time": "time timestamp seconds",
    "sequence": "sequence seq video videoid videoname camera cameraid",
}
_BOXES = (
    ("left", "top", "right", "bottom"),  # first, as a width and a height beside these are often the image's
    ("centre_x", "centre_y", "width", "height"),
    ("left", "top", "width", "height"),
)


@dataclass(frozen=True)
class BoxRows(NumberTable):
    """A sequence's boxes in the columns of a MOT file, not yet checked."""

    first_frame: int | None = 1  # what the frames count from; None where the layout leaves it open
    names: ClassNames | None = None
    has_classes: bool = False  # whether the eighth column is known to hold them
    image_ids: FrameNumbers | None = None  # of COCO's annotations; its results name their images by these


def frame_numbers(images: Sequence[Path]) -> FrameNumbers:
    return {image.name: number for number, image in enumerate(images, 1)}


def roles_of(names: Sequence[str]) -> dict[str, int]:
    """The column of each role that `names` has."""
    roles = {}
    for role, known in _NAMES.items():
        prefixes = ("bb", "bbox", "box", "") if any(role in kind for kind in _BOXES) else ("",)
        spellings = [prefix + name for prefix in prefixes for name in known.split()]
        if name := next((name for name in spellings if name in names), None):
            roles[role] = names.index(name)
    for role, ending in (("score", "(score|conf|confidence)$"), ("class", "(class|category|label|cls)(id)?$")):
        if found := [c for c, name in enumerate(names) if re.search(ending, name) and c not in roles.values()]:
            roles.setdefault(role, found[0])  # such as det_score
    if {"x0", "y0", "x1", "y1"} <= set(names) and "right" not in roles:
        roles |= dict(zip(_BOXES[0], map(names.index, ("x0", "y0", "x1", "y1")), strict=True))
    # Beside a column of class numbers, one of these holds their names.
    words = [names.index(name) for name in ("class", "label", "category", "name") if name in names]
    if "class" in roles and (others := [column for column in words if column != roles["class"]]):
        roles.setdefault("name", others[0])
    return roles


def box_roles(roles: Iterable[str]) -> tuple[str, ...] | None:
    """The four among `roles` that describe a box."""
    return next(filter(set(roles).issuperset, _BOXES), None)


def rows_of(
    path: Path,
    columns: dict[str, np.ndarray],
    place: Place,
    images: FrameNumbers | None = None,
    names: ClassNames | None = None,
    listed: Iterable[object] = (),
) -> BoxRows:
    """Bring `columns`, each (N,) of numbers or text by its role, into MOT's order.

    Args:
        images: The sequence's, if known, for rows that name their image.
        names: Of the classes, if the file lists them apart.
        listed: Frames or images that the file lists, with or without boxes.
    """
    if (kind := box_roles(columns)) is None or not columns.keys() & {"frame", "image"}:
        raise LayoutError(f"{path} names no column for the {'frame' if kind else 'box'}.")
    if len(videos := sorted(set(map(str, columns.get("sequence", ()))))) > 1:
        raise InputError(f"{path} holds several sequences, such as {videos[0]} and {videos[1]}. Save a file for each.")
    count = len(columns[kind[0]])
    boxes = np.column_stack([_as_numbers(columns[role], place) for role in kind])
    if "right" in kind:
        boxes[:, 2:] -= boxes[:, :2]
    elif "centre_x" in kind:
        boxes[:, :2] -= boxes[:, 2:] / 2

    def optional(role: str, default: float) -> np.ndarray:
        values = _as_numbers(columns[role], place) if role in columns else np.full(count, np.nan)
        return np.full(count, default) if np.isnan(values).all() else values

    role = "frame" if "frame" in columns else "image"
    frames, first_frame = frames_of(path, np.array([*columns[role], *listed], object), role, images, place)
    ids = _coded(columns["id"])[1] if "id" in columns and _has_words(columns["id"]) else optional("id", -1)
    classes, own_names = _classes(columns, count, place)
    values = np.column_stack([frames[:count], ids, boxes, optional("score", 1), classes, optional("visibility", 1)])
    kept = np.flatnonzero(~np.isnan(boxes).all(1))  # a row without a box stands for an empty frame
    return BoxRows(path, values[kept], lambda row: place(int(kept[row])), first_frame, own_names or names or None)


def _as_numbers(cells: np.ndarray, place: Place) -> np.ndarray:
    """NaN where a cell is empty."""
    try:
        return cells.astype(float)
    except (TypeError, ValueError):
        texts = ["nan" if text.lower() in MISSING else text for text in map(_text, cells)]
    texts = [text.replace("%", "e-2") for text in with_decimal_points(texts, place)]
    if (bad := next((row for row, text in enumerate(texts) if not is_number(text)), None)) is not None:
        raise InputError(f"{place(bad)}: {_text(cells[bad])[:40]!r} is not a number.")
    return np.array(texts, float)


def _text(cell: object) -> str:
    return str(cell).strip().strip('"')


def _coded(cells: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct texts of `cells` (N,), and each cell's index among them."""
    codes: dict[str, int] = {}
    indices = np.array([codes.setdefault(_text(cell), len(codes)) for cell in cells], int)
    return list(codes), indices


def _has_words(cells: np.ndarray) -> bool:
    texts = map(_text, set(map(str, cells)))
    return any(text.lower() not in MISSING and not is_number(text.replace(",", ".")) for text in texts)


def _classes(columns: dict[str, np.ndarray], count: int, place: Place) -> tuple[np.ndarray, ClassNames]:
    given = [columns[role] for role in ("class", "name") if role in columns]
    words = next((cells for cells in given if _has_words(cells)), None)
    numbers = next((_as_numbers(cells, place) for cells in given if not _has_words(cells)), np.full(count, np.nan))
    if words is None:
        return np.nan_to_num(numbers, nan=NO_CLASS), {}
    texts, indices = _coded(words)
    if np.isnan(numbers).any():
        known = numbers_for([text for text in texts if text.lower() not in MISSING])
        numbers = np.array([known.get(text, NO_CLASS) for text in texts], float)[indices]
    distinct, rows = np.unique(numbers, return_index=True)
    pairs = zip(np.nan_to_num(distinct).tolist(), indices[rows], strict=True)
    return numbers, {int(number): texts[index].removeprefix("'") for number, index in pairs if number != NO_CLASS}


def frames_of(
    path: Path, cells: np.ndarray, role: str, images: FrameNumbers | None, place: Place
) -> tuple[np.ndarray, int | None]:
    """Each cell's frame number, and what those count from."""
    if role == "frame" and not (len(cells) and _has_words(cells[:1])):
        frames = _as_numbers(cells, place)
    else:
        texts, indices = _coded(cells)
        stems = [_stem(text) for text in texts]
        known = {_stem(name): number for name, number in (images or {}).items()}
        if known.keys() >= set(stems):
            return np.array([known[stem] for stem in stems], float)[indices], 1
        frames = _numbers_in(path, stems)[indices]
    return frames, first_of(frames)


def first_of(frames: np.ndarray) -> int | None:
    return 0 if (frames == 0).any() else None


def _stem(name: str) -> str:
    file = Path(name.replace("\\", "/"))
    stem = file.stem if file.suffix.lower() in IMAGE_SUFFIXES else file.name
    return str(int(float(stem))) if re.fullmatch(r"\d{1,15}(\.0*)?", stem) else stem


def _numbers_in(path: Path, stems: list[str]) -> np.ndarray:
    parts = [re.fullmatch(r"(.*?)(\d+)(\D*)", stem) for stem in stems]
    for stem, part in zip(stems, parts, strict=True):
        if not part or not parts[0] or part.group(1, 3) != parts[0].group(1, 3):
            raise InputError(
                f"{path}: the images {stems[0]!r} and {stem!r} are not the numbered frames of one video. "
                "Keep each video's boxes apart, or give the images as the source."
            )
    return np.array([part[2] for part in parts if part], float)
