"""TrackFlow's training set."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.datasets.association.clips import Clip, ClipSampler
from mmdiffusiontrack.datasets.association.labelled import NOBODY
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.models.trackflow.teacher import Step
from mmdiffusiontrack.registry import DATASETS, FUNCTIONS
from mmdiffusiontrack.trackers.trackflow.cue_inputs import cue_named
from mmdiffusiontrack.trackers.trackflow.layout import frame_facts
from mmdiffusiontrack.trackers.trackflow.scene_clusters import UNKNOWN_SCENE, SceneClusters, embed

SCENE_SAMPLE_SECONDS = 2
MAX_EMPTY_CLIPS = 300
IDS_PER_STREAM = 10**9


@DATASETS.register_module()
class AssociationDataset(Dataset):
    """Streams of random labelled clips, side by side. An item is the next few steps of them all.

    Items come in order, whatever their index, as the model keeps its tracks from one to the next.
    So use a dataloader with `batch_size=1` and no workers.

    Args:
        sources: Configs of `MOTLabels`, `KittiTrackLabels` or `SimulatedScenes`.
        streams: Clips at a time.
        steps: Frames of each in a batch, which is how far back gradients flow.
        batches: Per epoch.
        clips: Options of `ClipSampler`.
    """

    def __init__(
        self,
        sources: list[Any],
        streams: int = 24,
        steps: int = 6,
        batches: int = 1000,
        clips: dict[str, Any] | None = None,
    ) -> None:
        self.sources = [DATASETS.build(source) if isinstance(source, dict) else source for source in sources]
        self.streams, self.steps, self.batches = streams, steps, batches
        self.sample_clip = ClipSampler(**(clips or {}))
        self.clusters: SceneClusters | None = None
        self.metainfo: dict[str, Any] = {}
        self._embeddings: dict[str, np.ndarray] = {}
        self.restart(0)

    def restart(self, seed: int) -> None:
        """Begin a new clip in every stream."""
        self._streams = [self._stream(np.random.default_rng([seed, index]), index) for index in range(self.streams)]

    def __len__(self) -> int:
        return self.batches

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"inputs": [_side_by_side([next(stream) for stream in self._streams]) for _ in range(self.steps)]}

    def _stream(self, random: np.random.Generator, index: int) -> Iterator[Step]:
        weights, empty = np.array([source.weight for source in self.sources], float), 0
        while empty < MAX_EMPTY_CLIPS:
            clip = self.sample_clip(self.sources[random.choice(len(weights), p=weights / weights.sum())], random)
            empty = empty + 1 if clip is None else 0
            if clip is not None:
                cluster = UNKNOWN_SCENE
                if self.clusters and clip.first_image and random.random() < 0.8:
                    cluster = self.clusters.nearest(self._embedding(self.clusters.encoder, clip.first_image))
                yield from _steps_of(clip, cluster, index * IDS_PER_STREAM)
        raise InputError("The labelled frames hold no detections to learn from.")

    def fit_scene_clusters(self, encoder: str, count: int) -> SceneClusters | None:
        """Cluster the sequences' frames. None if no sequence has images."""
        embeddings = [
            self._embedding(encoder, sequence.images[frame - 1])
            for source in self.sources
            for sequence in source.sequences
            for frame in sequence.frames[:: max(round(SCENE_SAMPLE_SECONDS * sequence.fps), 1)]
            if sequence.images
        ]
        return SceneClusters.fit(encoder, np.array(embeddings), count) if embeddings else None

    def _embedding(self, encoder: str, path: Any) -> np.ndarray:
        if str(path) not in self._embeddings:
            self._embeddings[str(path)] = embed(encoder, read_image(path))
        return self._embeddings[str(path)]


def _steps_of(clip: Clip, cluster: int, first_id: int) -> Iterator[Step]:
    """The frames that have detections, as a tracker would meet them."""
    found, truth, length = clip.detections, clip.truth, len(clip.times)
    keys = truth.ids * length + truth.frames
    order = keys.argsort()
    wanted = found.ids * length + found.frames
    rows = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(order) - 1)]
    last_rows = order[np.searchsorted(keys, (truth.ids[rows] + 1) * length, sorter=order) - 1]
    is_real, frames = keys[rows] == wanted, np.unique(found.frames)
    columns = (
        np.column_stack([found.bboxes, found.scores]).astype(np.float32),
        found.classes,
        np.where(is_real, found.ids + first_id, NOBODY),
        np.where(is_real[:, None], truth.bboxes[rows], found.bboxes),
        np.searchsorted(frames, truth.frames[last_rows], "right") - np.searchsorted(frames, found.frames, "right"),
    )
    cues = {name: cue_named(name).prepare(values, len(found), name) for name, values in clip.cues.items()}
    clock, fps = Clock(), float(1 / np.median(np.diff(clip.times)))
    is_first, elapsed, motion = True, 0.0, np.eye(3)
    for frame, part in enumerate(found.slices(np.arange(length))):
        clock = clock.at(float(clip.times[frame]), fps)
        elapsed = clock.elapsed if is_first else elapsed + clock.elapsed
        if clip.camera_motion is not None:
            motion = np.vstack([clip.camera_motion[frame] @ motion, [0, 0, 1]])
        if size := part.stop - part.start:
            facts = frame_facts(elapsed, clock, size, clip.camera_motion is not None, clip.image_size, cluster)
            of_clip = np.array([is_first]), np.array([facts]), motion[None, :2], np.array([size])
            of_boxes = [column[part] for column in columns]
            yield Step._make([*of_clip, *of_boxes, {name: values[part] for name, values in cues.items()}])
            is_first, elapsed, motion = False, 0.0, np.eye(3)


def _side_by_side(steps: list[Step]) -> Step:
    widths = {name: values.shape[1] for step in steps for name, values in step.cues.items()}
    cues = {
        name: np.concatenate([s.cues[name] if name in s.cues else np.full((s.counts[0], width), np.nan) for s in steps])
        for name, width in widths.items()
    }
    *arrays, _ = zip(*steps, strict=True)
    return Step._make([*map(np.concatenate, arrays), cues])


@FUNCTIONS.register_module()
def ready_batch(items: list[Any]) -> Any:
    """The `collate_fn` for items that are batches already."""
    (batch,) = items
    return batch
