"""Failures along a sequence's frames, as shapes of bounded size."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mmdiffusiontrack.evaluation.failures import Failures

BINS = 480  # at most, across a lane
MARKS = 24  # switches that a lane shows, at most
NAMED_SHARE = 0.05  # of a lane, that a track must fill to carry its id
OBJECT_STATES, TRACK_STATES = ("held", "next", "missed"), ("true", "false")


class Span(NamedTuple):
    first: int
    last: int

    @property
    def frames(self) -> int:
        return self.last - self.first + 1

    @property
    def bins(self) -> int:
        return min(self.frames, BINS)

    def bin_of(self, frames: np.ndarray) -> np.ndarray:
        return (frames - self.first) * self.bins // self.frames

    def percent(self, frame: float) -> float:
        return round(100 * float(frame - self.first) / self.frames, 2)


class Mark(NamedTuple):
    percent: float
    text: str
    label: int = -1  # of a switch: the row of its first label under the new id


@dataclass(frozen=True)
class Lane:
    bins: int
    paths: dict[str, str]  # SVG, by state, along y = 0
    errors: int  # boxes that were missed, or are false
    switches: int = 0
    marks: list[Mark] = field(default_factory=list)
    ids: list[Mark] = field(default_factory=list)


class Row(NamedTuple):
    id: int
    life: Span
    lanes: dict[int, Lane]  # by the tracker's index


class Rows(NamedTuple):
    shown: list[Row]
    faulty: int  # how many have an error
    total: int
    is_zoomed: bool  # whether each row spans its own life, and not the sequence


class Curve(NamedTuple):
    """Errors per frame."""

    missed: np.ndarray  # (bins,)
    false: np.ndarray  # (bins,)
    switches: np.ndarray  # the bins that have any


def span_of(trackers: list[Failures]) -> Span:
    ends = [boxes.frames[[0, -1]] for own in trackers for boxes in (own.truth, own.results) if len(boxes)]
    return Span(int(np.min(ends)), int(np.max(ends)))


def curve_of(failures: Failures, span: Span) -> Curve:
    truth, results = failures.truth, failures.results
    edges = -(-np.arange(span.bins + 1) * span.frames // span.bins)
    missed, false = (
        np.bincount(span.bin_of(frames), minlength=span.bins) / np.diff(edges)
        for frames in (truth.frames[failures.matches < 0], results.frames[failures.is_false])
    )
    return Curve(missed, false, np.unique(span.bin_of(truth.frames[failures.switches[:, 1]])))


def object_rows(trackers: list[Failures], span: Span, count: int) -> Rows:
    """The `count` objects with the most switches, and then the most misses. All trackers have the same labels."""
    truth = trackers[0].truth
    ids, owners = np.unique(truth.ids, return_inverse=True)
    switches = sum(np.bincount(owners[own.switches[:, 1]], minlength=len(ids)) for own in trackers)
    misses = sum(np.bincount(owners, own.matches < 0, len(ids)) for own in trackers)
    chosen = np.lexsort((-misses, -switches))[:count]
    members = [np.flatnonzero(owners == index) for index in chosen]
    lives = [Span(*truth.frames[rows[[0, -1]]].tolist()) for rows in members]
    is_zoomed = _are_brief(lives, span)
    shown = [
        Row(
            int(ids[index]), life, dict(enumerate(_object_lane(t, rows, life if is_zoomed else span) for t in trackers))
        )
        for index, rows, life in zip(chosen, members, lives, strict=True)
    ]
    return Rows(shown, int(np.count_nonzero(switches + misses)), len(ids), is_zoomed)


def false_rows(trackers: list[Failures], span: Span, count: int) -> Rows:
    """Each tracker's `count` tracks with the most false boxes."""
    tracks, faulty, total = [], 0, 0
    for tracker, own in enumerate(trackers):
        ids, owners = np.unique(own.results.ids, return_inverse=True)
        false = np.bincount(owners, own.is_false, len(ids))
        faulty, total = faulty + int(np.count_nonzero(false)), total + len(ids)
        for index in np.argsort(-false, kind="stable")[: min(count, np.count_nonzero(false))]:
            frames, is_false = own.results.frames[owners == index], own.is_false[owners == index]
            tracks.append((Span(*frames[[0, -1]].tolist()), int(ids[index]), tracker, frames, is_false))
    is_zoomed, shown = _are_brief([life for life, *_ in tracks], span), []
    for life, track, tracker, frames, is_false in sorted(tracks, key=lambda track: -track[-1].sum()):
        axis = life if is_zoomed else span
        lane = Lane(axis.bins, _paths(frames, is_false.astype(int), TRACK_STATES, axis), int(is_false.sum()))
        shown.append(Row(track, life, {tracker: lane}))
    return Rows(shown, faulty, total, is_zoomed)


def _are_brief(lives: list[Span], span: Span) -> bool:
    return bool(lives) and span.frames > BINS and np.percentile([life.frames for life in lives], 75) < span.frames / 20


def _object_lane(failures: Failures, rows: np.ndarray, span: Span) -> Lane:
    frames, is_missed = failures.truth.frames, failures.matches[rows] < 0
    switches = failures.switches[np.isin(failures.switches[:, 1], rows)]
    turns = np.isin(rows, switches[:, 1]).cumsum()
    marks = [
        Mark(
            span.percent(frames[new]),
            f"Frame {frames[new]}: id {failures.track_of(old)} to {failures.track_of(new)}",
            new,
        )
        for old, new in switches[:MARKS].tolist()
    ]
    held, ids = rows[~is_missed], []
    for start, end in pairwise([*np.unique(turns[~is_missed], return_index=True)[1], len(held)]):
        if frames[held[end - 1]] - frames[held[start]] + 1 >= NAMED_SHARE * span.frames:
            ids.append(Mark(span.percent(frames[held[start]]), str(failures.track_of(held[start]))))
    paths = _paths(frames[rows], np.where(is_missed, 2, turns % 2), OBJECT_STATES, span)
    return Lane(span.bins, paths, int(is_missed.sum()), len(switches), marks, ids)


def _paths(frames: np.ndarray, states: np.ndarray, names: tuple[str, ...], span: Span) -> dict[str, str]:
    """Each bin takes its commonest state; in a tie, the later of `names`."""
    votes = np.zeros((span.bins, len(names)))
    np.add.at(votes, (span.bin_of(frames), states), 1 + states / 1e6)
    winners = np.where(votes.any(1), votes.argmax(1), -1)
    paths = dict.fromkeys(names, "")
    for start, end in pairwise([0, *np.flatnonzero(np.diff(winners)) + 1, span.bins]):
        if winners[start] >= 0:
            paths[names[winners[start]]] += f"M{start} 0H{end}"
    return {name: path for name, path in paths.items() if path}
