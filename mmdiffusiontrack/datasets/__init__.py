"""Registered datasets, samplers and transforms."""

from mmdiffusiontrack.datasets.mixing import ClipMixUp, ClipMosaic
from mmdiffusiontrack.datasets.samplers import WholeVideoSampler
from mmdiffusiontrack.datasets.transforms import ClipAffine, ClipColorJitter, Letterbox, LoadClip
from mmdiffusiontrack.datasets.video_dataset import MOTVideoDataset
