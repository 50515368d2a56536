"""Our tracker, keeping what it believed of every detection and link, for tracking offline."""

from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.trackers.trackflow.flow_linker import FlowLinker
from mmdiffusiontrack.trackers.trackflow.layout import BOX, CORNERS, REAL
from mmdiffusiontrack.trackers.trackflow.memory import Links, Observed


class Evidence(NamedTuple):
    """Of one pass over D detections."""

    boxes: np.ndarray  # (D, 4) corrected, x1 y1 x2 y2
    reals: np.ndarray  # (D,) log odds
    tracks: np.ndarray  # (D,) a number for each, reported or not
    logits: np.ndarray  # (D,) of the link that brought it into its track


class Witness(FlowLinker):
    def reset(self) -> None:
        super().reset()
        self._frames: list[tuple[np.ndarray, ...]] = []
        self._count = 0

    def turn_round(self) -> None:
        """Start afresh, but for what it has learned of this scene and its detector."""
        learned = self.memory.scene, self.memory.likeness
        self.reset()
        self.memory.scene, self.memory.likeness = learned
        self.memory.is_backward = True

    def evidence(self, is_reversed: bool = False) -> Evidence:
        """In the order of the video, also if the pass ran backwards."""
        public, tracks, logits = map(np.concatenate, zip(*self._frames[:: -1 if is_reversed else 1], strict=True))
        return Evidence(public[:, BOX].dot(CORNERS), public[:, REAL], tracks.astype(int), logits)

    def _link(self, observed: Observed, links: Links) -> tuple[np.ndarray, np.ndarray]:
        owners, columns = super()._link(observed, links)
        table, logits = self.memory.table, np.zeros(len(owners))
        is_taken = owners[links.columns] == links.rows
        logits[links.columns[is_taken]] = links.logits[is_taken]
        serials = table.column("serials", 1)[:, 0]
        serials[owners] = np.fmin(serials[owners], np.arange(self._count, self._count + len(owners)))
        self._frames.append((table.states[owners, : REAL + 1], serials[owners], logits))
        self._count += len(owners)
        return owners, columns
