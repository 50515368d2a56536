"""The frames around an id switch, cut out around the object."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.evaluation.failures import Failures
from mmdiffusiontrack.io.box_folders import sequence_folder
from mmdiffusiontrack.io.mot import are_shares
from mmdiffusiontrack.io.sources import VIDEO_SUFFIXES, Source, find_sources

SIDE = 240  # pixels
MARGIN = 1.6  # a picture's side, in lengths of the object
REACH = 10  # labels before and after the switch
JPEG_QUALITY = 75


@dataclass
class Moment:
    frame: int
    caption: str
    boxes: dict[str, np.ndarray]  # (4,) each: "label", and any "old" and "new"; once cut, in percent of the picture
    jpeg: str = ""  # base 64


@dataclass
class Switch:
    tracker: int
    label: int  # the row of the object's first label under the new id
    object: int
    old: int
    new: int
    frames: tuple[int, int]  # the old id's last, and the new one's first
    moments: list[Moment] = field(default_factory=list)

    @classmethod
    def of(cls, failures: Failures, tracker: int, last: int, first: int) -> "Switch":
        truth, results = failures.truth, failures.results
        tracks = {"old": failures.track_of(last), "new": failures.track_of(first)}
        frames = int(truth.frames[last]), int(truth.frames[first])
        switch = cls(tracker, first, int(truth.ids[first]), tracks["old"], tracks["new"], frames)
        rows = np.flatnonzero(truth.ids == switch.object)
        start, end = rows.searchsorted((last, first))
        context = (start + end) // 2 if end - start > 1 else max(start - REACH, 0)
        for row in rows[sorted({context, start, end, min(end + REACH, len(rows) - 1)})]:
            shown = results[next(results.slices(truth.frames[[row]]))]
            boxes = {name: box for name, track in tracks.items() for box in shown.bboxes[shown.ids == track]}
            caption = "missed" if failures.matches[row] < 0 else f"id {failures.track_of(row)}"
            switch.moments.append(Moment(int(truth.frames[row]), caption, {"label": truth.bboxes[row], **boxes}))
        return switch


def find_frames(labels: dict[str, Path], given: Path | None) -> dict[str, Source]:
    """By sequence, its video or images: those `given`, or else any that lie with its label file."""
    if given is None:
        beside = {name: next(_sources_beside(name, file), None) for name, file in labels.items()}
        return {name: source for name, source in beside.items() if source}
    if not given.exists():
        raise InputError(f"{given} does not exist.")
    sources = [source for source in find_sources(str(given), None) if source.has_frames]
    if len(sources) == len(labels) == 1:
        return dict(zip(labels, sources, strict=True))
    if found := {source.name: source for source in sources if source.name in labels}:
        return found
    raise InputError(
        f"{given} holds no video or folder of images named after a sequence, such as {next(iter(labels))}."
    )


def _sources_beside(name: str, file: Path) -> Iterator[Source]:
    root = file.absolute().parents[:2][-1]
    folders = sequence_folder(file), *(root / folder / name for folder in ("sequences", "image_02"))  # VisDrone, KITTI
    for path in (*folders, *(file.with_name(name + suffix) for suffix in sorted(VIDEO_SUFFIXES))):
        if path and path.exists():
            try:
                first, *others = find_sources(str(path), None)
            except InputError:  # nobody asked for these
                continue
            if first.has_frames and not others:
                yield first


def add_pictures(switches: list[Switch], source: Source) -> None:
    """Cut out every moment's picture, in one pass over the frames."""
    wanted = defaultdict(list)
    for switch in switches:
        for moment in switch.moments:
            wanted[moment.frame].append(moment)
    for number, image in _frames(source, sorted(wanted)):
        for moment in wanted.pop(number):
            _cut(moment, image)
    if wanted:
        raise InputError(f"{source.video or source.images[0].parent} ends before frame {min(wanted)} of the labels.")


def _frames(source: Source, numbers: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    from mmdiffusiontrack.io.images import read_image  # needs OpenCV, which scoring does without

    if source.video is None:
        yield from (
            (number, read_image(source.images[number - 1])) for number in numbers if number <= len(source.images)
        )
    elif numbers:
        frames = zip(range(1, numbers[-1] + 1), source.open()[1], strict=False)
        yield from ((number, frame[0]) for number, frame in frames if number in numbers)


def _cut(moment: Moment, image: np.ndarray) -> None:
    import cv2

    size = np.array(image.shape[1::-1])
    boxes = {name: box * (np.tile(size, 2) if are_shares(box) else 1) for name, box in moment.boxes.items()}
    low, high = boxes["label"].reshape(2, 2)
    side = int(np.clip(MARGIN * (high - low).max(), SIDE / 3, size.max()))
    corner = ((low + high - side) / 2).clip(
        np.minimum((size - side) / 2, 0), np.maximum(size - side, (size - side) / 2)
    )
    left, top = corner = corner.round().astype(int)
    canvas = np.full((side, side, 3), 32, np.uint8)
    part = image[max(top, 0) : top + side, max(left, 0) : left + side]
    canvas[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    picture = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA if side > SIDE else cv2.INTER_CUBIC)
    moment.jpeg = base64.b64encode(cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]).decode()
    moment.boxes = {name: (100 * (box - np.tile(corner, 2)) / side).round(1) for name, box in boxes.items()}
