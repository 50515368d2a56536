"""Distances and embeddings for detections that have none."""

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, drift_along_tracks, log_uniform
from mmdiffusiontrack.datasets.association.labelled import NOBODY
from mmdiffusiontrack.datasets.association.simulated_detector import occlusion
from mmdiffusiontrack.io.mot import Boxes

EMBEDDING_WIDTH = 12


def guess_missing_distances(found: Boxes) -> np.ndarray:
    """A distance for every box, so that having one says nothing: where unknown, that of its class at its height."""
    heights, distances = found.bboxes[:, 3] - found.bboxes[:, 1], found.distances.copy()
    products, missing = distances * heights, np.isnan(distances)
    for class_id in np.unique(found.classes[missing]) if not missing.all() else ():
        alike = found.classes == class_id
        known = products[alike & ~missing] if (alike & ~missing).any() else products[~missing]
        distances[alike & missing] = np.median(known) / heights[alike & missing]
    return distances


def noisy_distances(found: Boxes, random: Random) -> np.ndarray:
    """As a sensor measures them or, where they are not labelled, as a monocular estimate gets them from the box."""
    distances = guess_missing_distances(found)
    if np.isnan(distances).all() or random.random() < 0.2:
        distances = 1 / (found.bboxes[:, 3] - found.bboxes[:, 1])
    noise = drift_along_tracks(random, found, 1, log_uniform(random, 0.5, 20))[:, 0]
    distances = distances * np.exp(log_uniform(random, 0.001, 0.07) * noise * np.exp(random.normal(0, 0.4, len(found))))
    return np.where(random.random(len(found)) < random.choice([0, 0, 0.3]), np.nan, distances)


def embeddings(found: Boxes, random: Random) -> np.ndarray:
    """Each object's own direction, blurred by drift, by what all objects share and by whoever covers it."""
    own = random.standard_normal((found.ids.max() + 2, EMBEDDING_WIDTH))[found.ids]
    own[found.ids == NOBODY] = random.standard_normal(((found.ids == NOBODY).sum(), EMBEDDING_WIDTH))
    hidden, occluders = occlusion(found)
    mixed = own + random.uniform(0.3, 1) * hidden[:, None] * (own[occluders] - own)
    noise = drift_along_tracks(random, found, EMBEDDING_WIDTH, log_uniform(random, 5, 60))
    noise += log_uniform(random, 0.2, 1) * random.standard_normal(own.shape)
    if random.random() < 0.08:  # a model that tells nothing apart
        return random.standard_normal(own.shape)
    shared = log_uniform(random, 0.2, 4) * random.standard_normal(EMBEDDING_WIDTH)
    return mixed + log_uniform(random, 0.15, 1.5) * noise + shared
