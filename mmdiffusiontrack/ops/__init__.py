"""Tensor operators on boxes."""
