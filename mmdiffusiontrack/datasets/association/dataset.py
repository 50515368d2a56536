"""TrackFlow's training set."""

from collections import deque
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from mmdiffusiontrack.association.scene_clusters import UNKNOWN_SCENE, SceneClusters, embed
from mmdiffusiontrack.datasets.association.clips import ClipSampler
from mmdiffusiontrack.datasets.association.recording import Example, RecordingTracker
from mmdiffusiontrack.datasets.association.sequences import LabelledSequence
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.registry import DATASETS, FUNCTIONS

SCENE_SAMPLE_SECONDS = 2


@DATASETS.register_module()
class AssociationDataset(Dataset):
    """Frames of tracks and detections with the right links, recorded by running the tracker on labelled clips.

    `RecordingHook` records afresh before each epoch. An item is a ready batch of `frames_per_batch` random
    frames, so use a dataloader with `batch_size=1`.

    Args:
        sources: Configs of `MOTLabels` or `KittiTrackLabels`, or objects with `sequences` and a `weight`.
        frames_per_recording: How many frames each recording adds. The latest `recordings_kept` are used.
        batches: Per epoch.
        clips: Options of `ClipSampler`.
    """

    def __init__(
        self,
        sources: list[Any],
        frames_per_recording: int = 20_000,
        recordings_kept: int = 3,
        frames_per_batch: int = 48,
        batches: int = 1000,
        clips: dict[str, Any] | None = None,
    ) -> None:
        self.sources = [DATASETS.build(source) if isinstance(source, dict) else source for source in sources]
        self.frames_per_recording, self.frames_per_batch, self.batches = frames_per_recording, frames_per_batch, batches
        self.sample_clip = ClipSampler(**(clips or {}))
        self.recordings: deque[list[Example]] = deque(maxlen=recordings_kept)
        self.examples: list[Example] = []
        self.metainfo: dict[str, Any] = {}
        self._embeddings: dict[str, np.ndarray] = {}
        self._seed = 0

    def record(self, graph: bytes, guided: bool, seed: int, clusters: SceneClusters | None = None) -> None:
        """Run the exported `graph` on fresh clips. With `guided`, the labels make its decisions."""
        random, tracker = np.random.default_rng(seed), RecordingTracker(graph, guided)
        weights = np.array([source.weight for source in self.sources], float)
        examples: list[Example] = []
        attempts = 0
        while len(examples) < self.frames_per_recording:
            sequences = self.sources[random.choice(len(weights), p=weights / weights.sum())].sequences
            lengths = np.sqrt([len(sequence.frames) for sequence in sequences])
            sequence = sequences[random.choice(len(sequences), p=lengths / lengths.sum())]
            clip, cluster = self.sample_clip(sequence, random), UNKNOWN_SCENE
            if clusters and sequence.images and len(clip.frames) and random.random() < 0.8:
                cluster = clusters.nearest(self._embedding(clusters.encoder, sequence, clip.frames[0]))
            examples += tracker.record(clip, cluster)
            if (attempts := attempts + 1) > 200 and not examples:
                raise InputError("The labelled frames hold no detections to learn from.")
        self.recordings.append(examples)
        self.examples, self._seed = list(chain(*self.recordings)), seed

    def fit_scene_clusters(self, encoder: str, count: int) -> SceneClusters | None:
        """Cluster the sequences' frames. None if no sequence has images."""
        embeddings = [
            self._embedding(encoder, sequence, frame)
            for source in self.sources
            for sequence in source.sequences
            for frame in sequence.frames[:: max(round(SCENE_SAMPLE_SECONDS * sequence.fps), 1)]
            if sequence.images
        ]
        return SceneClusters.fit(encoder, np.array(embeddings), count) if embeddings else None

    def _embedding(self, encoder: str, sequence: LabelledSequence, frame: int) -> np.ndarray:
        path = sequence.images[frame - 1]
        if str(path) not in self._embeddings:
            self._embeddings[str(path)] = embed(encoder, read_image(path))
        return self._embeddings[str(path)]

    def __len__(self) -> int:
        return self.batches

    def __getitem__(self, index: int) -> dict[str, Any]:
        picks = np.random.default_rng([self._seed, index]).integers(len(self.examples), size=self.frames_per_batch)
        frames = [self.examples[pick] for pick in picks]
        batch = {name: np.concatenate([frame[name] for frame in frames]) for name in frames[0]}
        tracks, detections, links = (
            np.array([len(frame[name]) for frame in frames]) for name in ("tracks", "detections", "rows")
        )
        batch["rows"] += np.repeat(tracks.cumsum() - tracks, links)
        batch["columns"] += np.repeat(detections.cumsum() - detections, links)
        batch["track_frames"], batch["detection_frames"] = (
            np.repeat(np.arange(len(frames)), n) for n in (tracks, detections)
        )
        inputs = {name: torch.from_numpy(values) for name, values in batch.items()}
        return {"data_samples": {name: inputs.pop(name) for name in ("links", "births")}, "inputs": inputs}


@FUNCTIONS.register_module()
def ready_batch(items: list[Any]) -> Any:
    """The `collate_fn` for items that are batches already."""
    (batch,) = items
    return batch
