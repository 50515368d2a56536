"""Sequence folders: MOTChallenge's layout, or plain folders of images."""

import configparser
import os
from dataclasses import dataclass
from pathlib import Path

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text, visible_entries
from mmdiffusiontrack.io.limits import MAX_FRAME_NUMBER

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
DEFAULT_FPS = 30.0


@dataclass(frozen=True)
class Sequence:
    folder: Path
    images: list[Path]  # in frame order; may be empty
    length: int | None  # frames
    fps: float | None
    image_size: tuple[int, int] | None = None  # width and height, if `seqinfo.ini` states them

    @property
    def name(self) -> str:
        return Path(os.path.abspath(self.folder)).name

    @property
    def labels(self) -> Path | None:
        return next((path for path in (self.folder / "gt/gt.txt", self.folder / "gt.txt") if path.is_file()), None)


def list_images(folder: Path) -> list[Path]:
    """The frames in a folder. Beside numbered frames, an image with no digit in its name is a stray."""
    if not folder.is_dir():
        return []
    images = [path for path in visible_entries(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    return [path for path in images if any(map(str.isdigit, path.stem))] or images


def open_sequence(folder: Path, with_images: bool = True) -> Sequence:
    """Describe a sequence from its `seqinfo.ini`, if any, and its files."""
    path = folder / "seqinfo.ini"
    info = _read_seqinfo(path) if path.is_file() else {}

    def number(key: str, limit: float) -> float | None:
        if not info.get(key.lower()):
            return None
        try:
            value = float(info[key.lower()].replace(",", ".") if key == "frameRate" else info[key.lower()])
        except ValueError:
            value = 0
        if not 0 < value <= limit:
            raise InputError(f"{path}: {key} is {info[key.lower()]!r}, but must be above 0 and at most {limit:.0f}.")
        return value

    images = list_images(folder / info.get("imdir", "img1")) or list_images(folder) if with_images else []
    length = number("seqLength", MAX_FRAME_NUMBER)
    if images and length and len(images) != length:
        raise InputError(f"{path}: seqLength is {length:.0f}, but {images[0].parent} holds {len(images)} images.")
    width, height = (int(info[key]) if info.get(key, "").isdecimal() else 0 for key in ("imwidth", "imheight"))
    size = (width, height) if width and height else None
    return Sequence(folder, images, int(length or len(images)) or None, number("frameRate", 1e6), size)


def is_sequence(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("seqinfo.ini", "img1", "gt/gt.txt", "gt.txt", "det/det.txt"))


def find_sequences(root: Path) -> list[Sequence]:
    """`root` itself if it is a sequence, or else the sequences in it."""
    if not root.is_dir():
        raise InputError(f"The folder {root} does not exist.")
    if is_sequence(root):
        return [open_sequence(root)]
    folders = [path for path in visible_entries(root) if path.is_dir()]
    folders = [path for path in folders if is_sequence(path)] or [p for p in (root, *folders) if list_images(p)]
    if root in folders:  # its own images are the frames
        folders = [root]
    return [open_sequence(path) for path in folders]


def _read_seqinfo(path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string("\n".join(["[top]", *(line.strip() for line in read_text(path).splitlines())]))
    except configparser.Error as error:
        raise InputError(f"{path} must hold lines of key=value: {error.message.splitlines()[-1].strip()}") from error
    return {key: value.strip("\"'") for name in parser.sections() for key, value in parser[name].items()}
