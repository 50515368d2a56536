"""The runner, loops and hooks."""

from mmdiffusiontrack.engine.amp import CpuAmpOptimWrapper
from mmdiffusiontrack.engine.hooks import DrawTracksHook, StopMixingHook
from mmdiffusiontrack.engine.recording import RecordingHook
from mmdiffusiontrack.engine.replay import ReplayTrainLoop
from mmdiffusiontrack.engine.runner import Runner
