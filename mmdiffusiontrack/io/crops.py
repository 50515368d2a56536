"""Boxes cut out of an image, as appearance models take them."""

import cv2
import numpy as np

from mmdiffusiontrack.io.images import GREY

# ImageNet's, by which nearly all re-identification models normalise their RGB input.
MEANS, DEVIATIONS = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)


def crop(image: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The part `box` of a BGR `image`, scaled to `size` (width, height). It is grey beyond the border."""
    left, top, right, bottom = box.tolist()
    samples = 2 if bottom - top > 1.5 * size[1] else 1  # for each pixel and axis, so that fine patterns do not alias
    across, down = (right - left) / size[0] / samples, (bottom - top) / size[1] / samples
    to_image = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(image, to_image, (size[0] * samples, size[1] * samples), flags=flags, borderValue=GREY)
    return cv2.resize(patch, size) if samples > 1 else patch


def as_batch(crops: list[np.ndarray]) -> np.ndarray:
    """(N, 3, H, W) normalised RGB, from BGR `crops` of one size."""
    planes = np.stack(crops)[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32, order="C")
    planes -= MEANS[:, None, None]
    planes /= DEVIATIONS[:, None, None]
    return planes
