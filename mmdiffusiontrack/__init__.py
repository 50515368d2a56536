"""Multi-object tracking for OpenMMLab: DiffusionTrack, TrackFlow and DistSynth."""

from mmdiffusiontrack.version import __version__
