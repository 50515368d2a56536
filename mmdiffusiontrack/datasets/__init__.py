"""Registered datasets, samplers and transforms."""

from mmdiffusiontrack import registry as _registry  # puts mmcv's stand-in before mmdet.datasets

# isort: split
from mmdiffusiontrack.datasets.association.dataset import AssociationDataset, ready_batch
from mmdiffusiontrack.datasets.association.labelled import KittiTrackLabels, MOTLabels
from mmdiffusiontrack.datasets.association.worlds import SimulatedScenes
from mmdiffusiontrack.datasets.completion import CompletedDataset
from mmdiffusiontrack.datasets.distance_datasets import (
    KittiDistanceDataset,
    MOTDistanceDataset,
    MOTSynthDistanceDataset,
)
from mmdiffusiontrack.datasets.identity_crops import IdentityCrops
from mmdiffusiontrack.datasets.mixing import ClipMixUp, ClipMosaic
from mmdiffusiontrack.datasets.samplers import WholeVideoSampler
from mmdiffusiontrack.datasets.transforms import ClipAffine, ClipColorJitter, ClipFlip, Letterbox, LoadClip, PackClip
from mmdiffusiontrack.datasets.video_dataset import KittiVideoDataset, MOTVideoDataset
