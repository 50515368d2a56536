"""Where a tracker fails, box by box, in CLEAR's matching: so these add up to the scores' IDSW, FN and FP."""

from dataclasses import dataclass

import numpy as np

from mmdiffusiontrack.evaluation.matching import LabelMatcher
from mmdiffusiontrack.evaluation.rules import EPS, MIN_IOU, Scored
from mmdiffusiontrack.io.mot import Boxes


@dataclass(frozen=True)
class Failures:
    """Of one class in one sequence, with N labels, M results and S switches."""

    truth: Boxes
    results: Boxes
    matches: np.ndarray  # (N,) each label's row in `results`, or -1 if it was missed
    is_false: np.ndarray  # (M,)
    switches: np.ndarray  # (S, 2) the labels last matched to one track, and first to the next; the gravest first

    @classmethod
    def of(cls, scored: Scored) -> "Failures":
        matcher = LabelMatcher(scored, MIN_IOU - EPS)
        pairs = matcher.for_clear()
        matches, is_false = np.full(len(scored.truth), -1), np.ones(len(scored.results), bool)
        matches[pairs.rows], is_false[pairs.columns] = pairs.columns, False
        before, after = matcher.switches(pairs)
        _, links, lengths = np.unique(matcher.links(pairs), return_inverse=True, return_counts=True)
        gravity = np.minimum(lengths[links[before]], lengths[links[after]])  # a flicker costs less than a lasting swap
        switches = pairs.rows[np.column_stack([before, after])][np.argsort(-gravity, kind="stable")]
        return cls(scored.truth, scored.results, matches, is_false, switches)

    def track_of(self, label: int) -> int:
        """The id that a matched label has in the results."""
        return int(self.results.ids[self.matches[label]])
