"""What looks add to the log odds of a link. It is measured against this video's own pairs, so any embeddings serve."""

import numpy as np

from mmdiffusiontrack.trackers.track_table import TrackTable

# A likeness of 0 is that of two objects, and 1 that of an object in its next frame.
WEIGHTS = (1.5, 6.0)  # log odds for a likeness of 1: at once, and after a long gap
EVEN = (0.8, 0.7)  # the likeness that says nothing, likewise
GAP_SECONDS = 0.3
SEPARATION = (0.7, 2.0)  # deviations between those two kinds of pair, from no trust to full trust
HIDDEN = 0.6  # a box that is covered this much shows nothing of its object
MEMORY_SECONDS, STATISTICS_SECONDS = 0.7, 30.0
LEAST_PAIRS = 5
EXCESS = (-0.8, 0.4)  # the most that a likeness counts for, below and above the even one


def clarity(cover: np.ndarray) -> np.ndarray:
    return np.maximum(1 - cover / HIDDEN, 0)


class Likeness:
    """Keeps a mean embedding for each track of a table, and the moments of the cosines of right and wrong pairs."""

    def __init__(self) -> None:
        self.moments = np.zeros((2, 3))  # of wrong pairs and of right ones: their weight, sum, and sum of squares

    def evidence(
        self, table: TrackTable, looks: np.ndarray, gaps: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """(P,) for the links from tracks that were last seen `gaps` (N,) seconds ago to the detections' `looks`.

        Those are (M, D) embeddings whose lengths are their clarities.
        """
        counts, sums, squares = self.moments.T
        if counts.min() < LEAST_PAIRS:
            return np.zeros(len(rows))
        (wrong, right), spread = sums / counts, np.sqrt(max(squares[0] / counts[0] - (sums[0] / counts[0]) ** 2, 1e-8))
        trust = np.interp((right - wrong) / spread, SEPARATION, (0, 1))
        cosines, weights = _compared(np.nan_to_num(table.looks[rows]), looks[columns])
        lateness = 1 - np.exp(-gaps[rows] / GAP_SECONDS)
        excess = (cosines - wrong) / max(right - wrong, 1e-4) - np.interp(lateness, (0, 1), EVEN)
        return trust * weights * np.interp(lateness, (0, 1), WEIGHTS) * excess.clip(*EXCESS)

    def learn(self, table: TrackTable, looks: np.ndarray, rows: np.ndarray, elapsed: float) -> None:
        """The tracks `rows` have taken detections with these `looks`."""
        kept, self.moments = np.nan_to_num(table.looks[rows]), self.moments * np.exp(-elapsed / STATISTICS_SECONDS)
        clarities = np.linalg.norm(looks, axis=1, keepdims=True)
        shown = np.flatnonzero(clarities[:, 0] > 0.5)
        for kind, others in enumerate((np.roll(shown, 1)[: len(shown) * (len(shown) > 1)], shown)):
            cosines, weights = _compared(kept[shown[: len(others)]], looks[others])
            self.moments[kind] += weights.sum(), weights @ cosines, weights @ cosines**2
        table.looks[rows] = kept * np.exp(-(clarities**2) * elapsed / MEMORY_SECONDS) + clarities * looks


def _compared(kept: np.ndarray, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cosines (P,) of tracks' sums of looks with detections' looks, and how far each can be relied on."""
    lengths, clarities = (np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) for vectors in (kept, looks))
    return np.einsum("ij,ij->i", kept, looks) / np.maximum(lengths * clarities, 1e-12), clarities * np.minimum(
        lengths, 1
    )
