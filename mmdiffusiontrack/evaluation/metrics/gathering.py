"""The base of metrics whose ranks hold different amounts of data."""

from abc import ABC
from typing import Any

from mmengine.dist import all_gather_object
from mmengine.evaluator import BaseMetric


class GatheringMetric(BaseMetric, ABC):
    """mmengine's own gathering assumes equal shares, and would drop the frames of longer videos."""

    def evaluate(self, size: int) -> dict[str, Any]:
        results = [result for share in all_gather_object(self.results) for result in share]
        self.results.clear()
        return {f"{self.prefix}/{name}": value for name, value in self.compute_metrics(results).items()}
