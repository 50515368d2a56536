"""The paper's scene conditioning: which cluster of training frames an image is nearest to."""

from functools import lru_cache
from typing import Any

import numpy as np

from mmdiffusiontrack.errors import require

UNKNOWN_SCENE = 0


@lru_cache(maxsize=1)
def _load(encoder: str) -> tuple[Any, Any]:
    require("transformers", extra="scenes")
    from transformers import AutoImageProcessor, AutoModel

    model = AutoModel.from_pretrained(encoder, use_safetensors=True).requires_grad_(False)
    return AutoImageProcessor.from_pretrained(encoder), getattr(model, "vision_model", model)  # CLIP has two towers


def embed(encoder: str, image: np.ndarray) -> np.ndarray:
    """The unit-length embedding of a BGR image by the Hugging Face model `encoder`."""
    processor, model = _load(encoder)
    pixels = processor(images=image[..., ::-1].copy(), return_tensors="pt", input_data_format="channels_last")
    vector = model(**pixels).pooler_output.flatten().numpy()
    return vector / np.linalg.norm(vector)


class SceneClusters:
    """`centroids` is (K, D), from k-means on embeddings of training frames."""

    def __init__(self, encoder: str, centroids: np.ndarray) -> None:
        self.encoder, self.centroids = encoder, centroids

    @classmethod
    def fit(cls, encoder: str, embeddings: np.ndarray, count: int) -> "SceneClusters":
        from scipy.cluster.vq import kmeans

        return cls(encoder, kmeans(embeddings, min(count, len(embeddings)), seed=0)[0])

    def nearest(self, embedding: np.ndarray) -> int:
        """From 1."""
        return 1 + int(((self.centroids - embedding) ** 2).sum(1).argmin())

    def cluster_of(self, image: np.ndarray) -> int:
        return self.nearest(embed(self.encoder, image))
