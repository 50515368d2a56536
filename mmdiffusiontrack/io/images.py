"""Images as 8-bit BGR arrays."""

import math
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError, require
from mmdiffusiontrack.io.limits import MAX_IMAGE_PIXELS, check_size

require("cv2", "PIL", extra="video")

import cv2  # noqa: E402
from PIL import Image  # noqa: E402

GREY = (114, 114, 114)


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, from the file's header alone."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path) as image:
                return image.size
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is above the limit of {MAX_IMAGE_PIXELS:,} pixels.") from error
    except OSError as error:
        raise InputError(f"Cannot read the image {path}: {error.strerror or 'unknown format'}.") from error


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 BGR, upright."""
    check_size(*image_size(path), path)
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise InputError(f"Cannot decode the image {path}.")
    return image


def as_bgr(frame: np.ndarray) -> np.ndarray:
    """A grey, BGR or BGRA frame of 8 or 16 bits, as (H, W, 3) uint8."""
    frame = np.asarray(frame)
    channels = frame.shape[2] if frame.ndim == 3 else 1
    if frame.ndim not in (2, 3) or channels not in (1, 3, 4) or not frame.size:
        raise InputError(f"A frame must be (height, width) with 1, 3 or 4 channels last, not {frame.shape}.")
    check_size(frame.shape[1], frame.shape[0], "The frame")
    if frame.dtype == np.uint16:
        frame = (frame >> 8).astype(np.uint8)
    if frame.dtype != np.uint8:
        raise InputError(f"A frame must be uint8 or uint16, not {frame.dtype}.")
    return cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) if channels == 1 else np.ascontiguousarray(frame[..., :3])


def letterbox(
    image: np.ndarray, size: tuple[int, int], divisor: int | None = None
) -> tuple[np.ndarray, tuple[float, float]]:
    """`image` scaled to fit `size` (width, height), at the top left of a grey canvas; and its scale in x and y.

    The canvas has that size or, with a `divisor`, the scaled image's, rounded up to a multiple of it.
    """
    original = image.shape[1::-1]
    ratio = min(limit / side for limit, side in zip(size, original, strict=True))
    width, height = (max(int(side * ratio + 1e-6), 1) for side in original)
    right, bottom = [math.ceil(side / divisor) * divisor for side in (width, height)] if divisor else size
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:  # one long step would skip pixels
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    canvas = cv2.copyMakeBorder(
        cv2.resize(image, (width, height)), 0, bottom - height, 0, right - width, cv2.BORDER_CONSTANT, value=GREY
    )
    return canvas, (width / original[0], height / original[1])


def write_sequence(folder: Path, images: Iterable[np.ndarray], fps: float) -> None:
    """Lay out a MOTChallenge sequence folder, with an empty `gt/`."""
    for name in ("img1", "gt"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    facts: dict[str, object] = {"imDir": "img1", "imExt": ".jpg", "frameRate": fps}
    for number, image in enumerate(images, 1):
        cv2.imencode(".jpg", image)[1].tofile(folder / f"img1/{number:06d}.jpg")
        facts |= {"seqLength": number, "imWidth": image.shape[1], "imHeight": image.shape[0]}
    (folder / "seqinfo.ini").write_text("[Sequence]\n" + "".join(f"{key}={value}\n" for key, value in facts.items()))
