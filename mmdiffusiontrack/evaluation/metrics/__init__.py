"""Registered metrics."""

from mmdiffusiontrack.evaluation.metrics.distance_metric import DistanceMetric
from mmdiffusiontrack.evaluation.metrics.likelihood_metric import LikelihoodMetric
from mmdiffusiontrack.evaluation.metrics.tracking_metric import TrackingMetric
