"""What a tracker keeps of each frame, to go over the whole video again."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.offline.joining import SUREST, are_real, join
from mmdiffusiontrack.offline.paths import Paths, are_exact, filled, on_every_frame, smoothed
from mmdiffusiontrack.offline.witness import Evidence, Witness
from mmdiffusiontrack.structures import Detections, Frame, Tracks
from mmdiffusiontrack.trackers.class_rules import FIRST_GROUP
from mmdiffusiontrack.trackers.linker import Linker
from mmdiffusiontrack.trackers.recogniser import Recogniser

CORRECTION = 0.8  # the share of each pass's correction that a box gets


class Entry(NamedTuple):
    """A frame with its N detections, as the linker got them."""

    frame: Frame  # without its pixels
    found: Detections
    labels: np.ndarray  # (N,) their own, where `found` has their groups'
    indices: np.ndarray  # (N,) in the caller's input, or -1
    evidence: Evidence | None  # of a linker that keeps none itself


class Journal:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.times: list[float] = []  # of all frames, skipped ones too
        self.entries: list[Entry] = []
        self._detected: list[int] = []  # the entries' places among all frames
        self.are_seen: list[np.ndarray] = []  # for each frame of the last `tracks`: which rows are detections

    def add(
        self, frame: Frame, found: Detections, labels: np.ndarray, indices: np.ndarray, linker: Linker, online: Tracks
    ) -> None:
        # Copies, as the caller may reuse its arrays.
        cues = {name: values.astype(np.float32 if values.ndim > 1 else float) for name, values in found.cues.items()}
        deviations = None if found.deviations is None else found.deviations.copy()
        found = replace(found, rows=found.rows.copy(), cues=cues, deviations=deviations)
        evidence = None
        if not isinstance(linker, Witness):
            shown, count = online.detection_indices, len(labels)
            evidence = Evidence(
                found.rows[:, :4].copy(), np.full(count, -np.inf), np.zeros(count, int), np.full(count, SUREST)
            )
            evidence.boxes[shown], evidence.reals[shown], evidence.tracks[shown] = online.bboxes, SUREST, online.ids
        self._detected.append(len(self.times))
        self.entries.append(
            Entry(Frame(frame.clock, None, frame.size, frame.camera_motion), found, labels, indices, evidence)
        )

    def tracks(self, linker: Linker) -> list[Tracks]:
        """Each frame's, given the `linker` that has seen those with detections. It is used up."""
        counts = [len(entry.labels) for entry in self.entries]
        paths = Paths(np.empty(0, int), np.empty(0, int), np.empty((0, 4)), np.empty(0, int), np.empty(0, bool))
        if any(counts):
            paths = self._paths(linker, np.repeat(np.arange(len(counts)), counts)) or paths
        if len(self.entries) < len(self.times) and len(paths.tracks):
            paths = on_every_frame(paths, np.array(self._detected), np.array(self.times))
        return self._by_frame(paths) if self.entries else []

    def _paths(self, linker: Linker, frames: np.ndarray) -> Paths | None:
        times = np.array([entry.frame.clock.time for entry in self.entries])
        forward, backward = self._both_ways(linker)
        tracks = join(frames, forward, backward)
        if not len(kept := np.flatnonzero(are_real(tracks, forward, backward))):
            return None
        if any("appearance" in entry.found.cues for entry in self.entries):
            tracks[kept] = self._recognised(tracks, frames, kept)
        kept = kept[np.unique(tracks[kept] * len(times) + frames[kept], return_index=True)[1]]  # by track, then frame
        rows = np.concatenate([entry.found.rows for entry in self.entries])
        paths, detected = Paths(tracks[kept], frames[kept], rows[kept, :4], kept, np.ones(len(kept), bool)), rows[:, :4]
        if are_exact(paths, rows[:, 4]):
            return paths
        if corrects := not isinstance(linker, Witness) or linker.settings.correct_boxes:
            share = 0.5 if forward is backward else CORRECTION
            paths.boxes[:] += share * (forward.boxes + backward.boxes - 2 * detected)[kept]
        logits = np.maximum(np.roll(forward.logits[kept], -1), backward.logits[kept])
        paths = filled(paths, times, 1 / (1 + np.exp(-logits)))
        return smoothed(paths, self.entries[-1].frame.clock.period, detected) if corrects else paths

    def _both_ways(self, linker: Linker) -> tuple[Evidence, Evidence]:
        if not isinstance(linker, Witness):
            only = Evidence(*map(np.concatenate, zip(*(entry.evidence or () for entry in self.entries), strict=True)))
            return only, only
        forward, clock, motion = linker.evidence(), Clock(), None
        linker.turn_round()
        for frame, found, *_ in reversed(self.entries):
            clock = clock.at(-frame.clock.time, 1 / frame.clock.period)
            linker.update(Frame(clock, None, frame.size, motion), found)
            motion = (
                None if frame.camera_motion is None else np.linalg.inv(np.vstack([frame.camera_motion, [0, 0, 1]]))[:2]
            )
        return forward, linker.evidence(is_reversed=True)

    def _recognised(self, tracks: np.ndarray, frames: np.ndarray, kept: np.ndarray) -> list[int]:
        """The tracks of the `kept` detections, each with the name that its looks give it in the end."""
        recogniser, visits, starts = Recogniser(), [], np.searchsorted(frames, np.arange(len(self.entries) + 1))
        for entry, start, (low, high) in zip(
            self.entries, starts, pairwise(np.searchsorted(kept, starts)), strict=False
        ):
            visits += recogniser.follow(entry.frame.clock, tracks[kept[low:high]], entry.found, kept[low:high] - start)
        return [visit.name for visit in visits]

    def _by_frame(self, paths: Paths) -> list[Tracks]:
        paths, entries = paths.take(np.argsort(paths.frames, kind="stable")), self.entries
        _, firsts, tracks = np.unique(paths.tracks, return_index=True, return_inverse=True)
        ids = firsts.argsort().argsort()[tracks] + 1

        def gathered(columns: list[np.ndarray | None]) -> np.ndarray:
            parts = (np.full(len(e.labels), np.nan) if c is None else c for e, c in zip(entries, columns, strict=True))
            return np.concatenate(list(parts))[paths.sources]

        scores, labels = gathered([entry.found.rows[:, 4] for entry in entries]), gathered([e.labels for e in entries])
        is_grouped = gathered([entry.found.labels for entry in entries]) >= FIRST_GROUP
        labels[is_grouped] = _voted(tracks[is_grouped], labels[is_grouped], (scores * paths.is_seen)[is_grouped])
        indices = np.where(paths.is_seen, gathered([entry.indices for entry in entries]), -1)
        # A skipped frame keeps a distance from the detection before or after it; a hidden object has none.
        places = np.interp(paths.frames, [*self._detected, len(self.times)], np.arange(len(entries) + 1))
        is_recent = abs(places - gathered([np.full(len(e.labels), index) for index, e in enumerate(entries)])) < 1
        ranges = {
            name: np.where(is_recent, gathered(columns), np.nan)
            for name, columns in (
                ("distances", [entry.found.cues.get("distance") for entry in entries]),
                ("deviations", [entry.found.deviations for entry in entries]),
                ("heights", [entry.found.heights for entry in entries]),
            )
            if any(column is not None for column in columns)
        }
        last = next((entry.found for entry in reversed(entries) if len(entry.labels)), entries[-1].found)
        columns, bounds = (
            (ids, paths.boxes, scores, labels, indices),
            np.searchsorted(paths.frames, np.arange(len(self.times) + 1)),
        )
        self.are_seen = np.split(paths.is_seen, bounds[1:-1])
        return [
            Tracks(
                *(column[low:high] for column in columns),
                **{name: values[low:high] for name, values in ranges.items()},
                is_metric=last.is_metric,
                hidden=~is_recent[low:high],
                time=time,
                names=last.names,
            )
            for time, (low, high) in zip(self.times, pairwise(bounds.tolist()), strict=True)
        ]


def _voted(tracks: np.ndarray, labels: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """For each row, the label with the most `votes` in its track."""
    kinds, columns = np.unique(labels, return_inverse=True)
    tallies = np.zeros((tracks.max(initial=0) + 1, len(kinds) + 1))
    np.add.at(tallies, (tracks, columns), votes)
    return kinds[tallies.argmax(1)[tracks]]
