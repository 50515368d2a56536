"""The names of classes."""

from collections.abc import Sequence

from mmdiffusiontrack.errors import InputError

SYNONYMS = {"pedestrian": "person", "person": "pedestrian"}


def label_of(name: str, classes: Sequence[str]) -> int | None:
    """The index of `name` among `classes`, in any case, or else that of its synonym."""
    labels, name = {known.lower(): label for label, known in enumerate(classes)}, str(name).lower()
    return labels.get(name, labels.get(SYNONYMS.get(name, name)))


def labels_of(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    labels = {name: label_of(name, classes) for name in set(names)}
    if unknown := [name for name in names if labels[name] is None]:
        raise InputError(f"This model knows {', '.join(classes)}, but not {str(unknown[0])!r}.")
    return [labels[name] or 0 for name in names]
