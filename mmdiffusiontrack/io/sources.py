"""What `track` is asked to work on: each sequence's frames, detections and frame rate."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.box_folders import find_tables, pair_tables, sequence_folder
from mmdiffusiontrack.io.files import visible_entries
from mmdiffusiontrack.io.sequences import IMAGE_SUFFIXES, Sequence, find_sequences, is_sequence, open_sequence

VIDEO_SUFFIXES = {".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".flv", ".ts", ".mts"}


@dataclass(frozen=True)
class Source:
    name: str
    fps: float | None = None
    length: int | None = None  # frames
    video: str | Path | None = None  # a file, or as a string a stream or a camera
    images: list[Path] = field(default_factory=list)
    detections: Path | None = None
    image_size: tuple[int, int] | None = None  # width and height, if known without reading a frame

    @property
    def has_frames(self) -> bool:
        return self.video is not None or bool(self.images)

    @property
    def is_live(self) -> bool:
        return isinstance(self.video, str)

    def open(self, every: int = 1) -> tuple["Source", Iterator[tuple[Any, float | None]]]:
        """This source with what its video states, and its BGR frames, None but for `every` n-th, with time stamps."""
        if self.video is None:
            from mmdiffusiontrack.io.images import read_image  # these two are slow to import

            return self, ((None if index % every else read_image(path), None) for index, path in enumerate(self.images))
        from mmdiffusiontrack.io.video import VideoReader

        reader = VideoReader(self.video, every)
        return replace(self, fps=reader.fps, length=reader.length), iter(reader)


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
    return [path for path in visible_entries(folder) if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]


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
        raise InputError(f"{source} does not exist.")
    videos = [] if is_sequence(path) else _videos_in(path)
    # Pictures beside videos are taken for thumbnails, unless they outnumber them severalfold.
    sequences = [s for s in find_sequences(path) if s.folder != path or not videos or len(s.images) > 3 * len(videos)]
    if sequences and sequences[0].folder == path:
        videos = []
    if not videos and not sequences:
        raise InputError(f"{source} holds no videos, images or sequences.")
    return [Source(video.stem, video=video) for video in videos] + [_of_sequence(sequence) for sequence in sequences]
