"""What objects look like, as an embedding that needs no network."""

import cv2
import numpy as np

PATCH = (12, 32)  # width and height that each box is scaled to
BANDS = 4  # from top to bottom
LEVELS = (6, 5, 5)  # of lightness and of the two opponent colours
COLOUR_RANGE = 24  # stronger colours share the outermost level

_across = np.exp(-0.5 * (np.linspace(-1, 1, PATCH[0]) / 0.45) ** 2)  # a box's sides are mostly background
_weights = np.tile(_across, PATCH[1])
_bands = np.arange(PATCH[1]).repeat(PATCH[0]) * BANDS // PATCH[1]


def colour_embeddings(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, D) for `boxes` (N, 4) in a BGR `image`: the roots of a colour histogram for each band of the box."""
    width = BANDS * int(np.prod(LEVELS))
    if not len(boxes):
        return np.empty((0, width))
    xs, ys = (
        boxes[:, axis, None] + (boxes[:, 2 + axis] - boxes[:, axis])[:, None] * (np.arange(count) + 0.5) / count
        for axis, count in enumerate(PATCH)
    )
    rows, columns = ys.astype(int)[:, :, None], xs.astype(int)[:, None]
    inside = (rows >= 0) & (rows < image.shape[0]) & (columns >= 0) & (columns < image.shape[1])
    pixels = image[rows.clip(0, image.shape[0] - 1), columns.clip(0, image.shape[1] - 1)].reshape(len(boxes), -1, 3)
    lab = cv2.cvtColor(pixels, cv2.COLOR_BGR2Lab).astype(np.float32)
    shares = np.concatenate([np.sqrt(lab[..., :1] / 255), (lab[..., 1:] - 128) / (2 * COLOUR_RANGE) + 0.5], 2)
    levels = (shares.clip(0, 0.999) * LEVELS).astype(int)
    cells = np.ravel_multi_index((_bands, *levels.transpose(2, 0, 1)), (BANDS, *LEVELS))
    cells += np.arange(len(boxes))[:, None] * width
    weights = inside.reshape(cells.shape) * _weights
    return np.sqrt(np.bincount(cells.ravel(), weights.ravel(), len(boxes) * width)).reshape(-1, width)
