"""Which classes are tracked, and which of them may be one object."""

import warnings
from collections import Counter, OrderedDict
from collections.abc import Sequence

import numpy as np

from mmdiffusiontrack.classes import labels_named
from mmdiffusiontrack.errors import InputError, InputWarning
from mmdiffusiontrack.io.limits import MAX_BOXES_PER_FRAME
from mmdiffusiontrack.structures import ClassNames, Detections, Tracks
from mmdiffusiontrack.trackers.boxes import overlapping

Classes = Sequence[str | int]  # names or labels

CONFUSED = (
    ("car", "truck", "bus", "van", "suv", "pickup", "lorry", "minibus"),
    ("bicycle", "motorcycle", "bike", "motor", "scooter"),
    ("pedestrian", "people"),
    ("backpack", "handbag", "suitcase"),
)
FIRST_GROUP = 2**40  # the label that the first group is linked under, far from any detector's
SAME_OBJECT_IOU = 0.7


class ClassRules:
    """A group's boxes are linked as one class, and each of its tracks is reported as its best-scoring member so far.

    Args:
        wanted: The classes to track. By default, all.
        groups: By default, CONFUSED.
        needs_names: Whether a later part does.
    """

    def __init__(
        self, wanted: Classes | None = None, groups: Sequence[Classes] | None = None, needs_names: bool = False
    ) -> None:
        self.wanted = [wanted] if isinstance(wanted, str | int) else list(() if wanted is None else wanted)
        if groups is not None and any(isinstance(group, str | int) for group in groups):
            raise InputError(f"class_groups must be lists of classes, such as [['car', 'truck']], not {groups!r}.")
        self.groups = CONFUSED if groups is None else groups
        self.needs_names = needs_names or any(isinstance(name, str) for name in self.wanted)
        self._learn({})
        self.reset()

    def reset(self) -> None:
        self._votes: OrderedDict[int, Counter[int]] = OrderedDict()  # by id, the last seen at the end
        self._has_warned = False

    def select(self, found: Detections, usable: np.ndarray) -> np.ndarray:
        """Those of the indices `usable` to track: of wanted classes, and one for an object that has several."""
        if not (found.names or self.wanted or self.needs_names or self._grouped):
            return usable
        if self.needs_names and not found.names and len(usable):
            found.names = self._assumed_names(found)
        if found.names is not self._names and found.names != self._names:
            self._learn(found.names)
        if self.wanted:
            usable = usable[[label in self._wanted for label in found.labels[usable].tolist()]]
        if len(self._grouped) > 1 and len(self._grouped.keys() & found.labels.tolist()) > 1:
            rows, labels = found.rows[usable], found.labels[usable]
            first, second = overlapping(rows, rows, SAME_OBJECT_IOU)
            groups, ranks = self.linked_labels(labels), (-rows[:, 4]).argsort(kind="stable").argsort()
            is_rival = (groups[first] == groups[second]) & (labels[first] != labels[second])
            usable = np.delete(usable, first[is_rival & (ranks[first] > ranks[second])])
        return usable

    def linked_labels(self, labels: np.ndarray) -> np.ndarray:
        """With each group's members under one label. It is `labels` itself if there are none."""
        if not self._grouped or self._grouped.keys().isdisjoint(own := labels.tolist()):
            return labels
        return np.array([self._grouped.get(label, label) for label in own])

    def vote(self, tracks: Tracks, labels: np.ndarray) -> None:
        """Give `tracks` classes in place of their groups. `labels` are those of the frame's detections."""
        votes = self._votes
        for row in np.flatnonzero(tracks.labels >= FIRST_GROUP).tolist():
            track_id = int(tracks.ids[row])
            tally = votes[track_id] = votes.pop(track_id, Counter())
            tally[int(labels[tracks.detection_indices[row]])] += tracks.scores[row]
            tracks.labels[row] = max(tally, key=tally.__getitem__)
        while len(votes) > MAX_BOXES_PER_FRAME:
            votes.popitem(last=False)

    def _learn(self, names: ClassNames) -> None:
        self._names: ClassNames = names
        self._wanted = set(labels_named(self.wanted, names))
        members = (labels_named(group, names) for group in self.groups)
        self._grouped = {label: FIRST_GROUP + index for index, labels in enumerate(members) for label in labels}

    def _assumed_names(self, found: Detections) -> ClassNames:
        if found.is_labelled:
            raise InputError(
                "The detections' classes are bare numbers, but distances and named classes need their names. "
                "Give class_names, or --class-names: for example `coco`, or `person car`."
            )
        name = str(self.wanted[0]) if len(self.wanted) == 1 else "person"
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"The detections name no class, so each is taken for a {name}.", InputWarning, stacklevel=5)
        return {0: name}
