"""The names of classes."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmdiffusiontrack.errors import InputError, UnknownClassError
from mmdiffusiontrack.structures import ClassNames

SYNONYMS = {"pedestrian": "person", "motorbike": "motorcycle", "motor": "motorcycle"}
# fmt: off
COCO = (
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light",
    "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant",
    "bear", "zebra", "giraffe", "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard",
    "sports ball", "kite", "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange", "broccoli",
    "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant", "bed", "dining table", "toilet",
    "tv", "laptop", "mouse", "remote", "keyboard", "cell phone", "microwave", "oven", "toaster", "sink",
    "refrigerator", "book", "clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush",
)
# fmt: on


def as_names(names: Any) -> dict[int, str]:
    """From a list in the order of the labels, a dict by label, "coco", or None."""
    if isinstance(names, str):
        names = COCO if names.lower() == "coco" else [names]
    pairs = names.items() if isinstance(names, Mapping) else enumerate(() if names is None else names)
    try:
        return {int(label): str(name) for label, name in pairs}
    except ValueError as error:
        raise InputError("class_names must be a list of names, or a dict from labels to names.") from error


def kind_of(name: str) -> str:
    """The same for all spellings of a class."""
    name = str(name).strip().lower().replace("_", " ")
    return SYNONYMS.get(name, name)


def numbers_for(names: Sequence[str]) -> dict[str, int]:
    """From 1: COCO's where it has all of `names`, or else by the alphabet."""
    kinds = sorted(set(map(kind_of, names)))
    numbers = {kind: number for number, kind in enumerate(COCO if set(kinds) <= set(COCO) else kinds, 1)}
    return {name: numbers[kind_of(name)] for name in names}


def labels_named(classes: Sequence[str | int], names: ClassNames) -> list[int]:
    """The labels that are among `classes`, by name or by number."""
    kinds = {kind_of(name) for name in classes if isinstance(name, str)}
    numbers = [int(label) for label in classes if not isinstance(label, str)]
    return numbers + [label for label, name in names.items() if kind_of(name) in kinds]


def labels_of(classes: Sequence[str], known: Sequence[str]) -> list[int]:
    """The index of each of `classes` among those that a model knows."""
    labels = {kind_of(name): label for label, name in enumerate(known)}
    if unknown := [name for name in classes if kind_of(name) not in labels]:
        raise UnknownClassError(f"This model knows {', '.join(known)}, but not {str(unknown[0])!r}.")
    return [labels[kind_of(name)] for name in classes]
