"""Models that turn boxes in an image into embeddings."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.crops import as_batch, crop
from mmdiffusiontrack.io.shipped import WEIGHTS
from mmdiffusiontrack.runtime.networks import OnnxNetwork

Embed = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from a BGR image and boxes (N, 4) to embeddings (N, D)

USUAL_SIZE = (128, 256)  # of a crop, for a model that takes any


class OnnxEmbedder:
    """A model from RGB crops (N, 3, H, W), normalised as for ImageNet, to embeddings (N, D)."""

    def __init__(self, path: Path, device: str | None, threads: int | None = None) -> None:
        self.network = OnnxNetwork(path, device, threads)
        first, *others = self.network.session.get_inputs()
        fixed = [side if isinstance(side, int) and side > 0 else None for side in first.shape]
        if others or first.type != "tensor(float)" or len(fixed) != 4 or fixed[1] != 3:
            raise InputError(f"{path} must take crops as floats (N, 3, H, W), not {first.type} {first.shape}.")
        self.batch, self.size = fixed[0], (fixed[3] or USUAL_SIZE[0], fixed[2] or USUAL_SIZE[1])
        blank = self.network(np.zeros((self.batch or 1, 3, *self.size[::-1]), np.float32))[0]
        if blank.ndim < 2 or blank.size != blank.shape[0] * blank.shape[1]:
            raise InputError(f"{path} must give an embedding for each crop, as (N, D), not {list(blank.shape)}.")
        self.width = blank.shape[1]

    def __call__(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        embeddings, step = np.empty((len(boxes), self.width)), self.batch or 64
        for start in range(0, len(boxes), step):
            crops = [crop(image, box, self.size) for box in boxes[start : start + step]]
            batch = as_batch(crops + crops[:1] * ((self.batch or 0) - len(crops)))
            embeddings[start : start + step] = self.network(batch)[0][: len(crops)].reshape(len(crops), -1)
        return embeddings


def load_embedder(name: str | Path, device: str | None = None) -> Embed:
    """`name` is "embedder", "colours" or a `.onnx` file."""
    if name in ("colours", "colors"):
        from mmdiffusiontrack.cues.colours import colour_embeddings

        return colour_embeddings
    if name == "embedder":
        return OnnxEmbedder(WEIGHTS / "embedder.onnx", "cpu", threads=1)  # too small to share out, or to send away
    if Path(name).suffix.lower() != ".onnx":
        raise InputError(f"The appearance must be none, embedder, colours or a .onnx file, not {name!r}.")
    return OnnxEmbedder(Path(name), device)
