"""Registered metrics."""

from mmdiffusiontrack.evaluation.metrics.tracking import TrackingMetric
from mmdiffusiontrack.evaluation.metrics.likelihood import LikelihoodMetric
