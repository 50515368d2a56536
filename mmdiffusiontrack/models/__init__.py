"""Registered models and their parts."""

from mmdiffusiontrack import registry as _registry  # puts mmcv's stand-in before mmdet.models

# isort: split
from mmdiffusiontrack.models.backbones.hub_backbone import HubBackbone, Int8HubBackbone
from mmdiffusiontrack.models.data_preprocessor import ClipDataPreprocessor
from mmdiffusiontrack.models.detectors.hub_detr import HubDETR
from mmdiffusiontrack.models.distance.distsynth import DistSynth
from mmdiffusiontrack.models.distance.geometry import BoxGeometry
from mmdiffusiontrack.models.distance.heads import CorrectionHead, DistanceHead
from mmdiffusiontrack.models.distance.pinhole_distsynth import PinholeDistSynth
from mmdiffusiontrack.models.embedder import Embedder
from mmdiffusiontrack.models.layers.fusion import SpatialTemporalFusion
from mmdiffusiontrack.models.losses.pair_losses import FusedFocalLoss, GIoU3DLoss, PairQualityLoss
from mmdiffusiontrack.models.mot.chain import TrackingChain
from mmdiffusiontrack.models.mot.diffusiontrack import DiffusionTrack
from mmdiffusiontrack.models.necks.distsynth_neck import DistSynthNeck
from mmdiffusiontrack.models.task_modules.matchers import AnchoredMatcher, DynamicKMatcher, HungarianMatcher
from mmdiffusiontrack.models.task_modules.noise import CanvasNoise, RelativeNoise
from mmdiffusiontrack.models.task_modules.proposers import BaselineProposer, PaddedProposer, SeededProposer
from mmdiffusiontrack.models.track_heads.diffusion_head import DiffusionTrackHead
from mmdiffusiontrack.models.track_heads.link_head import LinkHead
from mmdiffusiontrack.models.track_heads.seed_head import SeedHead
from mmdiffusiontrack.models.trackers.diffusion_tracker import DiffusionTracker
from mmdiffusiontrack.models.trackers.flow_trackers import (
    TrackFlowByteTracker,
    TrackFlowOCSORTTracker,
    TrackFlowSORTTracker,
    TrackFlowTracker,
)
from mmdiffusiontrack.models.trackers.one_pass_tracker import OnePassTracker
from mmdiffusiontrack.models.trackflow.paper import PaperTrackFlow
from mmdiffusiontrack.models.trackflow.trackflow import TrackFlow

# isort: split
from mmengine.runner import CheckpointLoader as _CheckpointLoader

from mmdiffusiontrack.io.checkpoints import read_checkpoint as _read_checkpoint

# So that mmdet's `init_track_model` opens our weights.
_CheckpointLoader.register_scheme(
    [r".*\.safetensors$", r"diffusiontrack(-[a-z-]+)?$"],
    lambda path, map_location=None, **_: _read_checkpoint(path),
    force=True,
)
