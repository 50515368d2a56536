"""How HOTA, CLEAR and Identity each match results to labels. The tests hold these to TrackEval."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from mmdiffusiontrack.evaluation.overlaps import PAIRS_AT_ONCE, Overlaps, best_pairs, find_overlaps, solve
from mmdiffusiontrack.evaluation.rules import EPS, MIN_IOU, Scored

CONTINUITY = 1000  # CLEAR's gain for keeping the last frame's match


class LabelMatcher:
    """Matches one class in one sequence. A link is a pair of a labelled object and a track, as one number."""

    def __init__(self, scored: Scored, min_iou: float = 0) -> None:
        self.truth, self.results = scored.truth, scored.results
        self.overlaps = find_overlaps(self.truth, self.results, min_iou)
        (self.objects, self.object_lengths), (self.tracks, self.track_lengths) = (
            np.unique(boxes.ids, return_inverse=True, return_counts=True)[1:] for boxes in (self.truth, self.results)
        )

    def links(self, pairs: Overlaps) -> np.ndarray:
        return self.objects[pairs.rows] * len(self.track_lengths) + self.tracks[pairs.columns]

    def agreement(self, links: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """The Jaccard index of each link's object and track, if they have `shared` frames in common."""
        objects, tracks = np.divmod(links, len(self.track_lengths))
        return shared / (self.object_lengths[objects] + self.track_lengths[tracks] - shared)

    def for_hota(self) -> Overlaps:
        """Each frame's best matches by IoU, weighted by how well object and track agree over the whole sequence."""
        parts = list(self.overlaps.by_frames(self.truth.frames))
        links, agreement = self._agreement_of(parts)
        chosen = [np.empty(0, bool)]
        for part in parts:
            gains = part.ious * agreement[np.searchsorted(links, self.links(part))]
            chosen.append(best_pairs(part.rows, part.columns, gains, self.truth.frames[part.rows]))
        return self.overlaps.where(np.concatenate(chosen))

    def _agreement_of(self, parts: list[Overlaps]) -> tuple[np.ndarray, np.ndarray]:
        """The ascending links that ever overlap, and their agreement if each overlap counts by its share."""
        links = self.links(self.overlaps)
        links.sort()
        links = links[np.append(True, links[1:] != links[:-1])[: len(links)]]
        shared = np.zeros(len(links))
        for part in parts:
            sides = part.rows - part.rows[0], part.columns - part.columns.min()
            around = sum(np.bincount(side, part.ious)[side] for side in sides) - part.ious
            np.add.at(shared, np.searchsorted(links, self.links(part)), part.ious / around)
        for block in (slice(start, start + PAIRS_AT_ONCE) for start in range(0, len(links), PAIRS_AT_ONCE)):
            shared[block] = self.agreement(links[block], shared[block])
        return links, shared

    @cached_property
    def _close(self) -> Overlaps:
        return self.overlaps.where(self.overlaps.ious >= MIN_IOU - EPS)

    def for_clear(self) -> Overlaps:
        """Each frame's best matches by IoU, after those that go on from the frame before."""
        pairs, frames = self._close, self.truth.frames[self._close.rows]
        links, two_sided = self.links(pairs), np.intersect1d(self.truth.frames, self.results.frames)
        steps = np.searchsorted(two_sided, frames)  # a frame without labels or without results breaks no match
        order = links.argsort(kind="stable")
        goes_on = (np.diff(links[order]) == 0) & (np.diff(steps[order]) == 1)
        before = np.full(len(links), -1)  # the same link's pair in the frame before
        before[order[1:][goes_on]] = order[:-1][goes_on]

        is_alone = np.bincount(pairs.rows)[pairs.rows] + np.bincount(pairs.columns)[pairs.columns] == 2
        chosen, contested = np.append(is_alone, False), np.flatnonzero(~is_alone)
        starts = np.unique(frames[contested], return_index=True)[1]
        for start, end in pairwise([*starts, len(contested)]):
            part = contested[start:end]
            gains = pairs.ious[part] + CONTINUITY * chosen[before[part]]
            chosen[part[solve(pairs.rows[part], pairs.columns[part], gains)]] = True
        return pairs.where(chosen[:-1])

    def switches(self, matches: Overlaps) -> tuple[np.ndarray, np.ndarray]:
        """Indices into `matches` of an object's last match with one track, and of its first with another."""
        order = self.objects[matches.rows].argsort(kind="stable")
        objects, tracks = self.objects[matches.rows[order]], self.tracks[matches.columns[order]]
        is_switch = (np.diff(objects) == 0) & (np.diff(tracks) != 0)
        return order[:-1][is_switch], order[1:][is_switch]

    def identified_boxes(self) -> int:
        """How many labels are found by their object's own track, if each object has one at most."""
        links, counts = np.unique(self.links(self._close.where(self._close.ious >= MIN_IOU)), return_counts=True)
        objects, tracks = np.divmod(links, len(self.track_lengths))
        for own, other in ((objects, tracks), (tracks, objects)):
            # Of the fragments that touch one partner alone, only the longest can be chosen.
            lone = np.flatnonzero(np.bincount(other)[other] == 1)
            lone = lone[np.lexsort((-counts[lone], own[lone]))]
            counts[lone[1:][np.diff(own[lone]) == 0]] = 0
        objects, tracks, counts = (values[counts > 0] for values in (objects, tracks, counts))
        return int(counts[best_pairs(objects, tracks, counts.astype(float), np.zeros(len(counts)))].sum())
