"""Tracking with the whole video in hand."""
