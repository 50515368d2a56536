"""Multi-object tracking for OpenMMLab: DiffusionTrack, TrackFlow and DistSynth."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.version import __version__

if TYPE_CHECKING:
    from mmdiffusiontrack.apis.creating import create_tracker
    from mmdiffusiontrack.apis.videos import track_video
    from mmdiffusiontrack.cues.distance_models import create_distance_estimator
    from mmdiffusiontrack.pipeline import Tracker
    from mmdiffusiontrack.structures import Tracks
    from mmdiffusiontrack.visualization.drawing import TrackPainter

__all__ = [
    "InputError",
    "TrackPainter",
    "Tracker",
    "Tracks",
    "__version__",
    "create_distance_estimator",
    "create_tracker",
    "track_video",
]

# Imported on first use, so that `--help` answers at once.
_HOMES = {
    "create_tracker": "apis.creating",
    "track_video": "apis.videos",
    "create_distance_estimator": "cues.distance_models",
    "TrackPainter": "visualization.drawing",
    "Tracker": "pipeline",
    "Tracks": "structures",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
