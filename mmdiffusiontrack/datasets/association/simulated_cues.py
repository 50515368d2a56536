"""Distances for detections that have none."""

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, drift_along_tracks, log_uniform
from mmdiffusiontrack.io.mot import Boxes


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
