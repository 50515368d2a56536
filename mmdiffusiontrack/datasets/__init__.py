"""Registered datasets, samplers and transforms."""

from mmdiffusiontrack.datasets.mixing import ClipMixUp, ClipMosaic
from mmdiffusiontrack.datasets.samplers import WholeVideoSampler
from mmdiffusiontrack.datasets.transforms import ClipAffine, ClipColorJitter, Letterbox, LoadClip
from mmdiffusiontrack.datasets.video_dataset import MOTVideoDataset
from mmdiffusiontrack.datasets.association.dataset import AssociationDataset, ready_batch
from mmdiffusiontrack.datasets.association.sequences import KittiTrackLabels, MOTLabels
