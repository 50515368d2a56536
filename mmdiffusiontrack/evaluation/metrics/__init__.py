"""Registered metrics."""

from mmdiffusiontrack.evaluation.metrics.tracking import TrackingMetric
