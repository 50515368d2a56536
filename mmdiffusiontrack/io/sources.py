"""What `track` is asked to work on: each sequence's frames, detections and frame rate."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import visible_entries
from mmdiffusiontrack.io.sequences import IMAGE_SUFFIXES, Sequence, find_sequences, is_sequence, open_sequence

VIDEO_SUFFIXES = {".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".flv", ".ts", ".mts"}
TABLE_SUFFIXES = {".txt", ".csv", ".tsv"}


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
        files = find_tables(detections, "det")
        if source is None:
            sources = [_described_by(name, path) for name, path in files.items()]
        elif detections.is_file() and len(sources) == 1:
            files = {sources[0].name: detections}
        elif detections.is_file():
            sources = [found for found in sources if found.name in files] or sources
        if missing := [found.name for found in sources if found.name not in files]:
            raise InputError(f"{detections} has no detections for {missing[0]}: it needs {missing[0]}.txt.")
        sources = [replace(found, detections=files[found.name]) for found in sources]
    if repeated := [name for name, count in Counter(found.name for found in sources).items() if count > 1]:
        raise InputError(f"Two sources are named {repeated[0]}, so their results would overwrite each other.")
    return sources


def find_tables(path: Path, kind: str) -> dict[str, Path]:
    """By sequence name: one file, a folder of `<sequence>.txt`, or sequence folders with `<kind>/<kind>.txt`."""
    if path.is_file():
        folder = sequence_folder(path)
        return {folder.name if folder and path.stem == kind else path.stem: path}
    if not path.is_dir():
        raise InputError(f"{path} does not exist.")
    folders = [path.absolute()] if is_sequence(path) else visible_entries(path)
    nested = {f.name: file for f in folders for file in (f / f"{kind}.txt", f / kind / f"{kind}.txt") if file.is_file()}
    files = [file for file in visible_entries(path) if file.suffix.lower() in TABLE_SUFFIXES and file.is_file()]
    # A `.txt` file wins over a spreadsheet's copy of it.
    flat = {file.stem: file for file in sorted(files, key=lambda file: file.suffix.lower() == ".txt")}
    if not nested and not flat:
        raise InputError(f"{path} holds neither <sequence>.txt files nor sequences with {kind}/{kind}.txt.")
    return nested or flat


def sequence_folder(table: Path) -> Path | None:
    """The sequence folder that a labels or detections file lies in, if any."""
    parent = table.absolute().parent
    folder = parent.parent if parent.name in ("det", "gt") else parent
    # A gt.txt beside the detections does not make a sequence of a user's working folder and its pictures.
    is_loose = (
        folder == parent and table.stem != "gt" and not any((folder / n).exists() for n in ("seqinfo.ini", "img1"))
    )
    return folder if is_sequence(folder) and not is_loose else None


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
