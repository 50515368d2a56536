"""Distance scores for `tools/test.py` and validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmdiffusiontrack.evaluation.distance_scores import score_distances
from mmdiffusiontrack.evaluation.metrics.gathering import GatheringMetric
from mmdiffusiontrack.registry import METRICS


@METRICS.register_module()
class DistanceMetric(GatheringMetric):
    """delta<1.25, RMSE, Abs Rel, ALP, ALE, ALOE, and how many true distances the 90% intervals cover."""

    default_prefix = "distance"

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for frame in data_samples:
            found, truth = frame["pred_instances"], frame["gt_instances"]
            columns = (found["distances"], found["deviations"], truth["distances"], truth["visibility"])
            self.results.append(np.stack([column.cpu().numpy() for column in columns]))

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        return score_distances(*np.hstack(results).astype(float))
