"""TrackFlow's scores on held-out links."""

from collections.abc import Sequence
from typing import Any

from mmdiffusiontrack.evaluation.metrics.gathering import GatheringMetric
from mmdiffusiontrack.registry import METRICS


@METRICS.register_module()
class LikelihoodMetric(GatheringMetric):
    """In nats per right link: the flow's negative log likelihood, and the log loss of all link decisions."""

    default_prefix = "held_out"

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        self.results += [(sums["weight"], sums["likelihood"], sums["link"]) for sums in data_samples]

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        count, costs, link_loss = map(sum, zip(*results, strict=True))
        return {"NLL": costs / max(count, 1), "link_log_loss": link_loss / max(count, 1)}
