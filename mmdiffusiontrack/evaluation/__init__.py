"""Scores. Only `metrics` needs the OpenMMLab stack."""
