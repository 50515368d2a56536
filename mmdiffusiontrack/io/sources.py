"""What `track` is asked to work on: each sequence's frames, detections and frame rate."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any

from mmdiffusiontrack.errors import InputError, InputWarning, without_secrets
from mmdiffusiontrack.io.box_folders import find_tables, pair_tables, sequence_folder
from mmdiffusiontrack.io.files import visible_entries
from mmdiffusiontrack.io.ownership import is_ours
from mmdiffusiontrack.io.sequences import (
    IMAGE_SUFFIXES,
    Sequence,
    find_sequences,
    is_sequence,
    list_images,
    open_sequence,
)

# fmt: off
VIDEO_SUFFIXES = {
    ".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv", ".h264", ".h265", ".hevc",
    ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m",
}
# fmt: on
NOTE_SUFFIXES = {".csv", ".db", ".ini", ".json", ".jsonl", ".log", ".md", ".partial", ".srt", ".tsv", ".txt", ".xml"}
PATIENCE = 60.0  # seconds, as long as a camera takes to restart

Frames = Iterator[tuple[Any, float | None]]  # BGR images, with any time stamps in seconds


@dataclass(frozen=True)
class Source:
    name: str
    fps: float | None = None
    length: int | None = None  # frames
    video: str | Path | None = field(default=None, repr=False)  # a file; or a camera or a URL, with any password
    images: list[Path] = field(default_factory=list)
    detections: Path | None = None
    image_size: tuple[int, int] | None = None  # width and height, if known without reading a frame
    pixel_aspect: float = 1.0  # width over height
    drops_frames: bool = False  # whether they come at a camera's pace, and not at ours

    @property
    def has_frames(self) -> bool:
        return self.video is not None or bool(self.images)

    @property
    def is_live(self) -> bool:
        return isinstance(self.video, str)

    @property
    def files(self) -> list[Path]:
        """Its video and its detections, which may be a file for each frame."""
        paths = [path for path in (self.video, self.detections) if isinstance(path, Path)]
        return [file for path in paths for file in (visible_entries(path) if path.is_dir() else [path])]

    def open(self, every: int = 1, patience: float = PATIENCE, stop: Event | None = None) -> tuple["Source", Frames]:
        """This source with what its frames tell, and those: None but for `every` n-th, and all None if that is 0.

        A stream ends once `stop` is set, or after `patience` seconds of silence.
        """
        if self.video is None:
            return self._open_images(every)
        from mmdiffusiontrack.io.streams import LiveReader, open_video  # slow to import

        reader = open_video(self.video, every, patience, stop or Event())
        facts: dict[str, Any] = {name: getattr(reader, name) for name in ("length", "image_size", "pixel_aspect")}
        drops_frames = isinstance(reader, LiveReader)
        return replace(self, fps=reader.fps or self.fps, drops_frames=drops_frames, **facts), iter(reader)

    def _open_images(self, every: int) -> tuple["Source", Frames]:
        def read(path: Path) -> Any:
            from mmdiffusiontrack.io.images import read_image  # needs OpenCV, which tracking on boxes does without

            return read_image(path)

        frames = ((read(path) if every and not index % every else None, None) for index, path in enumerate(self.images))
        return replace(self, image_size=self.image_size or read(self.images[0]).shape[1::-1]), frames


def find_sources(source: str | None, detections: Path | None) -> list[Source]:
    """Pair the sequences of `source` with the files of `detections`. Either may be None."""
    sources = _frame_sources(source) if source is not None else []
    if detections is not None:
        if source is None:
            files = find_tables(detections, "det")
            sources = [_described_by(name, path) for name, path in files.items()]
        else:
            files = pair_tables([found.name for found in sources], detections, "det")
        sources = [replace(found, detections=files[found.name]) for found in sources if found.name in files]
    if repeated := [name for name, count in Counter(found.name for found in sources).items() if count > 1]:
        raise InputError(f"Two sources are named {repeated[0]}, so their results would overwrite each other.")
    return sources


def _described_by(name: str, detections: Path) -> Source:
    folder = sequence_folder(detections)
    return replace(_of_sequence(open_sequence(folder)), name=name) if folder else Source(name)


def _of_sequence(sequence: Sequence) -> Source:
    videos = [] if sequence.images else _videos_in(sequence.folder)
    video = videos[0] if len(videos) == 1 else None
    return Source(sequence.name, sequence.fps, sequence.length, video, sequence.images, None, sequence.image_size)


def _videos_in(folder: Path) -> list[Path]:
    """Without those that we drew of the others."""
    videos = [path for path in visible_entries(folder) if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]
    stems = Counter(path.stem for path in videos)
    return [path for path in videos if not (stems[path.stem] > 1 and path.suffix == ".mp4" and is_ours(path))]


def _frame_sources(source: str) -> list[Source]:
    path = Path(source)
    if "://" in source:
        return [Source("stream", video=source)]  # never named after the URL, which may hold a password
    if source.isdigit() and not path.exists():
        return [Source(f"camera{source}", video=source)]
    if path.is_file():
        return [
            Source(path.stem, images=[path], length=1)
            if path.suffix.lower() in IMAGE_SUFFIXES
            else Source(path.stem, video=path)
        ]
    if not path.is_dir():
        raise InputError(f"{without_secrets(source)} does not exist.")
    return _sources_in(path)


def _sources_in(folder: Path) -> list[Source]:
    videos, sequences = _videos_in(folder), find_sequences(folder)
    if sequences and sequences[0].folder == folder:
        pictures = sequences[0].images
        # Pictures beside videos are taken for thumbnails, unless they outnumber them severalfold.
        has_frames = pictures and (pictures[0].parent != folder or len(pictures) > 3 * len(videos))
        if has_frames or (is_sequence(folder) and len(videos) < 2):
            _tell_passed_over(folder, videos if pictures else [], "as its images are the frames")
            return [_of_sequence(sequences[0])]
        sequences = [open_sequence(path) for path in visible_entries(folder) if is_sequence(path) or list_images(path)]
    if not videos and not sequences:
        raise InputError(f"{folder} holds no videos, images or sequences.")
    taken = {*videos, *(sequence.folder for sequence in sequences)}
    others = [path for path in visible_entries(folder) if path not in taken and _may_hold_frames(path)]
    _tell_passed_over(folder, others, "as only videos of known types and sequences are tracked")
    return [Source(video.stem, video=video) for video in videos] + [_of_sequence(sequence) for sequence in sequences]


def _may_hold_frames(path: Path) -> bool:
    if path.is_dir():
        return any(file.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES for file in path.rglob("*"))
    return path.suffix.lower() not in NOTE_SUFFIXES | IMAGE_SUFFIXES | VIDEO_SUFFIXES


def _tell_passed_over(folder: Path, paths: list[Path], why: str) -> None:
    if paths:
        names = ", ".join(path.name for path in paths[:10]) + (f" and {len(paths) - 10} more" if paths[10:] else "")
        message = f"In {folder}, passed over {names}, {why}. To track one, give its own path."
        warnings.warn(message, InputWarning, stacklevel=2)
