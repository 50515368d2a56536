"""Results as CSV: a row for each box, and a row for each track."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mmdiffusiontrack.apis.outputs import Writer, class_texts, motion_columns, motion_texts, range_columns
from mmdiffusiontrack.apis.tracking import TrackedFrame
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.mot import decimals_for
from mmdiffusiontrack.io.ownership import BOXES_HEADER, MOTION_COLUMNS, TRACKS_HEADER

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel garbles all but ASCII


@lru_cache(1024)
def _cell(text: str) -> str:
    """A spreadsheet would run text that begins like a formula."""
    text = "'" * text.startswith(("=", "+", "-", "@")) + text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"') else text


def _mark(texts: list[str]) -> str:
    return "" if all(map(str.isascii, texts)) else BYTE_ORDER_MARK


@contextmanager
def csv_writer(path: Path) -> Iterator[Writer]:
    ranges: list[str] | None = None  # the names of the further columns, which the first tracks tell
    with whole_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:

        def write(frame: TrackedFrame) -> None:
            nonlocal ranges
            tracks, texts = frame.tracks, class_texts(frame)
            if not len(tracks):
                return
            columns = range_columns(tracks) | motion_columns(tracks)
            if ranges is None:
                ranges = list(columns)
                print(_mark([*texts, *(tracks.names or {}).values()]) + BOXES_HEADER, *ranges, sep=",", file=file)
            corners, unknown = tracks.bboxes, [None] * len(tracks)
            boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
            line = f"{frame.number},{frame.time:.4f},%d,%s,%.4f" + f",%.{decimals_for(corners)}f" * 4
            further = (columns.get(name, unknown) for name in ranges)
            for track_id, text, score, box, *values in zip(
                tracks.ids, texts, tracks.scores, boxes, *further, strict=True
            ):
                cells = ("" if value is None else f"{value:.3f}" for value in values)
                file.write(",".join([line % (track_id, _cell(text), score, *box), *cells]) + "\n")
            if frame.image is not None:
                file.flush()

        yield write
        if ranges is None:
            print(BOXES_HEADER, file=file)


@dataclass(slots=True)
class _Journey:
    first: tuple[int, float]  # frame and time
    last: tuple[int, float]
    centre: list[float]
    text: str = ""
    length: float = 0.0
    boxes: int = 0
    motion: Sequence[str] = ()


@contextmanager
def journeys_writer(path: Path) -> Iterator[Writer]:
    """A track's class is its last, which has had the most votes. Its path is that of its box's centre.

    Any position and velocity are its last too.
    """
    journeys: dict[int, _Journey] = {}
    decimals = 2

    def write(frame: TrackedFrame) -> None:
        nonlocal decimals
        tracks, now = frame.tracks, (frame.number, frame.time)
        centres = ((tracks.bboxes[:, :2] + tracks.bboxes[:, 2:]) / 2).tolist()
        decimals = max(decimals, decimals_for(tracks.bboxes))
        rows = zip(tracks.ids.tolist(), centres, class_texts(frame), motion_texts(tracks), strict=True)
        for track_id, centre, text, motion in rows:
            journey = journeys.get(track_id) or journeys.setdefault(track_id, _Journey(now, now, centre))
            journey.length += math.dist(journey.centre, centre)
            journey.last, journey.centre, journey.text, journey.boxes = now, centre, text, journey.boxes + 1
            journey.motion = motion or journey.motion

    with whole_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        yield write
        further = MOTION_COLUMNS if any(journey.motion for journey in journeys.values()) else ()
        print(_mark([journey.text for journey in journeys.values()]) + TRACKS_HEADER, *further, sep=",", file=file)
        for track_id, journey in sorted(journeys.items()):
            (first_frame, first_time), (last_frame, last_time) = journey.first, journey.last
            measures = f"{first_time:.4f},{last_time:.4f},{journey.length:.{decimals}f}"
            cells = first_frame, last_frame, journey.boxes, *(journey.motion or [""] * len(further))
            print(track_id, _cell(journey.text), measures, *cells, sep=",", file=file)
