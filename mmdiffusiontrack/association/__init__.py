"""Tracking on arrays: no torch and no registry."""
