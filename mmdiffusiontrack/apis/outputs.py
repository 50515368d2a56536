"""Writers of results. Each takes frames as they come, and names its file only once it is whole."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmdiffusiontrack.apis.anamorphic import widened_boxes, widened_camera, widened_image
from mmdiffusiontrack.apis.tracking import TrackedFrame, collect
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.mot import NO_CLASS, decimals_for, format_boxes
from mmdiffusiontrack.io.ownership import MOTION_COLUMNS
from mmdiffusiontrack.io.sources import Source
from mmdiffusiontrack.structures import Tracks
from mmdiffusiontrack.trackers.gaps import fill_gaps

Writer = Callable[[TrackedFrame], None]

FRAMES_PER_WRITE = 100  # for detections without images, where writing each frame would cost more than tracking it


def class_texts(frame: TrackedFrame) -> list[str]:
    """Each track's class as one printable line: its name, or else its number, or else nothing."""
    if (names := frame.tracks.class_names) is None:
        return ["" if number == NO_CLASS else str(number) for number in frame.classes.tolist()]
    return [_printable(name) for name in names.tolist()]


@lru_cache(1024)
def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in name).strip()


def range_columns(tracks: Tracks) -> dict[str, list[float | None]]:
    """Any distances and deviations, by the names that say whether they are in metres."""
    return {
        key if tracks.is_metric else f"relative_{key}": _rounded(values.tolist())
        for key, values in (("distance", tracks.distances), ("deviation", tracks.deviations))
        if values is not None
    }


def motion_columns(tracks: Tracks) -> dict[str, list[float | None]]:
    """Any positions and velocities, an axis to a column."""
    if tracks.positions is None or tracks.velocities is None:
        return {}
    columns = [*tracks.positions.T.tolist(), *tracks.velocities.T.tolist()]
    return dict(zip(MOTION_COLUMNS, map(_rounded, columns), strict=True))


def motion_texts(tracks: Tracks) -> list[list[str]]:
    """Each track's MOTION_COLUMNS, empty where unknown; or none of them, without positions."""
    rows = zip(*motion_columns(tracks).values(), strict=True)
    return [["" if value is None else f"{value:.3f}" for value in row] for row in rows] or [[]] * len(tracks)


def _rounded(values: list[float]) -> list[float | None]:
    return [round(value, 3) if math.isfinite(value) else None for value in values]


def _mot_text(frames: list[TrackedFrame], fill_gap_frames: float) -> str:
    """With positions, it has MOTSynth's twelve columns."""
    boxes = fill_gaps(collect(frames), fill_gap_frames) if fill_gap_frames else collect(frames)
    if all(frame.tracks.positions is None for frame in frames):
        return format_boxes(boxes)
    places = {
        (frame.number, track_id): "{:.3f},{:.3f},{:.3f}".format(*position)
        for frame in frames
        if frame.tracks.positions is not None
        for track_id, position in zip(frame.tracks.ids.tolist(), frame.tracks.positions.tolist(), strict=True)
        if math.isfinite(position[2])
    }
    rows = zip(format_boxes(boxes).splitlines(), boxes.frames.tolist(), boxes.ids.tolist(), strict=True)
    return "".join(f"{line.removesuffix('-1')}{places.get((number, key), '-1,-1,-1')}\n" for line, number, key in rows)


@contextmanager
def mot_writer(path: Path, fill_gap_frames: float = 0) -> Iterator[Writer]:
    """MOTChallenge text. Filling gaps holds all results back until the end."""
    waiting: list[TrackedFrame] = []
    with whole_file(path) as partial, partial.open("w", encoding="utf-8") as file:

        def write(frame: TrackedFrame) -> None:
            waiting.append(frame if frame.image is None else frame._replace(image=None))
            if not fill_gap_frames and (frame.image is not None or len(waiting) == FRAMES_PER_WRITE):
                print(_mot_text(waiting, 0), end="", file=file, flush=True)
                waiting.clear()

        yield write
        file.write(_mot_text(waiting, fill_gap_frames))


@contextmanager
def json_writer(path: Path) -> Iterator[Writer]:
    """One JSON object a line, for each frame."""
    with whole_file(path) as partial, partial.open("w", encoding="utf-8") as file:

        def write(frame: TrackedFrame) -> None:
            tracks = frame.tracks
            columns: dict[str, list[Any]] = {
                "id": tracks.ids.tolist(),
                "bbox": tracks.bboxes.round(decimals_for(tracks.bboxes)).tolist(),
                "score": tracks.scores.round(4).tolist(),
                "class": (frame.classes if (names := tracks.class_names) is None else names).tolist(),
                **range_columns(tracks),
                **motion_columns(tracks),
            }
            objects = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            print(
                json.dumps({"frame": frame.number, "time": round(frame.time, 6), "tracks": objects}),
                file=file,
                flush=True,
            )

        yield write


@contextmanager
def video_writer(path: Path, fps: float, camera: Camera, source: Source) -> Iterator[Writer]:
    """The frames with their tracks drawn on, at their own times and in square pixels."""
    from mmdiffusiontrack.io.video import write_video  # these two are slow to import
    from mmdiffusiontrack.visualization.drawing import TrackPainter

    aspect = source.pixel_aspect
    painter = TrackPainter(widened_camera(camera, aspect))
    with write_video(path, fps, source.is_live) as video:

        def write(frame: TrackedFrame) -> None:
            assert frame.image is not None
            image = frame.image if aspect == 1 else widened_image(frame.image, aspect)
            video.write(painter.draw(image, widened_boxes(frame.tracks, aspect)), frame.time)

        yield write
