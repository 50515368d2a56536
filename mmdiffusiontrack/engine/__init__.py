"""The runner, loops and hooks."""

from mmdiffusiontrack.engine.amp import CpuAmpOptimWrapper
from mmdiffusiontrack.engine.flow_training import TrackFlowHook
from mmdiffusiontrack.engine.hooks import DrawTracksHook, StopMixingHook
from mmdiffusiontrack.engine.muon import MuonAdam
from mmdiffusiontrack.engine.replay import ReplayTrainLoop
from mmdiffusiontrack.engine.runner import Runner
