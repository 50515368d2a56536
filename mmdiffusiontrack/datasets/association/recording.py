"""Training examples, recorded while the tracker runs on a labelled clip."""

from typing import Any

import numpy as np

from mmdiffusiontrack.association.flow_memory import CLUSTER, Links, Observed
from mmdiffusiontrack.association.flow_tracker import FlowTracker
from mmdiffusiontrack.datasets.association.clips import Clip
from mmdiffusiontrack.datasets.association.sequences import NOBODY

Example = dict[str, np.ndarray]

MAX_VOTES = 4  # a track changes its identity after this many detections of others
CERTAIN = 10.0


class RecordingTracker(FlowTracker):
    """Keeps each frame's network inputs, with the right answers.

    Args:
        guided: Whether the right answers make the decisions. If not, the network meets its own mistakes.
    """

    def __init__(self, graph: bytes, guided: bool) -> None:
        super().__init__(graph)
        self.guided, self.scene_clusters = guided, None

    def record(self, clip: Clip, cluster: int) -> list[Example]:
        self.reset()
        self.memory.scene[0, CLUSTER] = cluster
        self._examples: list[Example] = []
        kept = clip.detections.scores >= self.settings["min_score"]
        found, cues = (
            clip.detections[kept],
            {name: v[kept] for name, v in clip.cues.items() if name in self.memory.cues},
        )
        detections = np.column_stack([found.bboxes, found.scores])
        for index, rows in enumerate(found.slices(clip.frames)):
            self._owners = found.ids[rows]
            options: dict[str, Any] = {"cues": {name: values[rows] for name, values in cues.items()}}
            if clip.camera_motion is not None:
                options["camera_motion"] = clip.camera_motion[index]
            self.update(detections[rows], found.classes[rows], time=clip.times[index], **options)
        return self._examples

    def _associate(self, observed: Observed, links: Links) -> np.ndarray:
        table, owners = self.memory.table, self._owners
        if not len(owners):
            return np.empty(0, int)
        identities = table.column("votes", 2)[:, 0]  # the object that each track follows, and its lead in votes
        is_right = identities[links.rows] == owners[links.columns]
        # Of several tracks on one object, only the earliest confirmed one is right.
        ranks = np.where(table.ids, table.ids, np.iinfo(int).max - 1)[links.rows]
        best = np.full(len(owners), np.iinfo(int).max)
        np.minimum.at(best, links.columns[is_right], ranks[is_right])
        is_right &= ranks == best[links.columns]
        is_new = (owners != NOBODY) & (best >= np.iinfo(int).max - 1)

        example = {name: values.copy() for name, values in self.memory.last_inputs.items()}
        self._examples.append(example | {"links": is_right if len(is_right) else np.zeros(1, bool), "births": is_new})
        if self.guided:
            links = links._replace(
                logits=np.where(is_right, CERTAIN, -CERTAIN), birth_logits=np.where(is_new, CERTAIN, -CERTAIN)
            )
        ids = super()._associate(observed, links)
        self._vote(observed)
        return ids

    def _vote(self, observed: Observed) -> None:
        table = self.memory.table
        rows = np.flatnonzero(table.seen == observed.time)
        # A track's state starts with a copy of the detection that it took.
        owners = self._owners[(table.states[rows, None, :4] == observed.rows[:, :4]).all(2).argmax(1)]
        rows, owners = rows[owners != NOBODY], owners[owners != NOBODY]
        identities, leads = table.votes[rows].T
        leads = np.minimum(np.nan_to_num(leads) + np.where(identities == owners, 1, -1), MAX_VOTES)
        table.votes[rows] = np.column_stack([np.where(leads > 0, identities, owners), np.maximum(leads, 1)])
