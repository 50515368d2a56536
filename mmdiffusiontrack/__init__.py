"""Multi-object tracking for OpenMMLab: DiffusionTrack, TrackFlow and DistSynth."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.version import __version__

if TYPE_CHECKING:
    from mmdiffusiontrack.apis.distances import create_distance_estimator
    from mmdiffusiontrack.apis.trackers import create_tracker
    from mmdiffusiontrack.association.track_table import Tracks
    from mmdiffusiontrack.association.tracker import Tracker

__all__ = ["InputError", "Tracker", "Tracks", "__version__", "create_distance_estimator", "create_tracker"]

# Imported on first use, so that `--help` answers at once.
_HOMES = {
    "create_tracker": "apis.trackers",
    "create_distance_estimator": "apis.distances",
    "Tracker": "association.tracker",
    "Tracks": "association.track_table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
