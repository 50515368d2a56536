"""Registered metrics."""

from mmdiffusiontrack.evaluation.metrics.distance import DistanceMetric
from mmdiffusiontrack.evaluation.metrics.likelihood import LikelihoodMetric
from mmdiffusiontrack.evaluation.metrics.tracking import TrackingMetric
