"""Training a PinholeDistSynth.

A network soon knows its few hundred objects by heart. So how wide the intervals are, and how far to trust the pixels,
are learned from the errors on drives that the networks in question never saw.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from mmdiffusiontrack.registry import MODELS  # first, to say what to install if mmengine is missing

# isort: split
import numpy as np
import torch
from torch import Tensor, nn

from mmdiffusiontrack.cues.distance import crop_around
from mmdiffusiontrack.datasets.distance_crops import DistanceCrops, rarity
from mmdiffusiontrack.datasets.sightings import ranges_of, read_sightings
from mmdiffusiontrack.engine.muon import MuonAdam
from mmdiffusiontrack.evaluation.distance_scores import NINETY_PERCENT
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.models.distance.crop_reader import CropReader
from mmdiffusiontrack.models.distance.geometry import SeenBoxes
from mmdiffusiontrack.models.distance.pinhole_distsynth import Estimate, PinholeDistSynth, Surveyor, box_features
from mmdiffusiontrack.trackers.boxes import hidden_shares

MAX_METRES = 75.0
FRAMES_PER_STEP, CROPS_PER_STEP, CROPS_PER_DRAW = 96, 128, 256
SCORED_TRUE, SCORED_DETECTED = 0.3, 0.85  # shares of the frames in which the surveyor gets scores
# By the 90% intervals of exact and of detected boxes, in the mean over drives. The excess is for the hard drives.
HELD = (0.91, 0.935)
FEW_BOXES, FEW_DRIVES = 100, 3


class DistanceTrainer:
    """For a `config` with a model, `folds` of drives, `detectors`, and the schedules. It runs on the CPU."""

    def __init__(self, config: Any) -> None:
        self.config, self.classes = config, list(config.model.heights)
        names = [name for fold in config.folds for name in fold]
        self.drives, self.rows = read_sightings(config.data_root, names, self.classes, config.detectors)
        self.folds = np.repeat(range(len(config.folds)), list(map(len, config.folds)))[self.rows["drive"]]
        self.ranges = ranges_of(self.rows, MAX_METRES)
        self.has_image = np.array([bool(drive.images) for drive in self.drives])[self.rows["drive"]]
        self.scores = np.where(self.rows["source"] == "true", np.nan, self.rows["score"])
        keys = self.rows[["drive", "source", "frame"]]
        self.starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))  # of each frame, as one source saw it
        self.counts = np.diff(self.starts, append=len(keys))
        scored_boxes = np.column_stack([self.rows["bbox"], self.rows["score"]])
        self.covers = np.concatenate(list(map(hidden_shares, np.split(scored_boxes, self.starts[1:]))))
        self.cameras = [
            np.array([getattr(drive, name) for drive in self.drives], np.float32) for name in ("intrinsics", "size")
        ]

    def train(self) -> tuple[PinholeDistSynth, np.ndarray]:
        """The model; and `in_metres` (2, 3, N) by models that never saw the row's fold, without and with pixels."""
        model, count = self._new_model(), len(self.config.folds)
        columns, readings = torch.empty(len(Estimate._fields), len(self.rows)), np.full(len(self.rows), np.nan)
        for fold in range(count):
            print(f"Leaving out fold {fold + 1} of {count}", flush=True)
            indices, seen = self._frames(np.flatnonzero(self.folds[self.starts] == fold))
            surveyor = self.train_surveyor(self.folds != fold).requires_grad_(False)
            columns[:, indices] = torch.stack(surveyor(seen, *_tensors(self.scores[indices], self.covers[indices])))
            if model.reader is not None:
                unseen = (self.folds == fold) & self.has_image
                readings[unseen] = self.read(self.train_reader(self.folds != fold), unseen)

        estimate, left_out = Estimate(*columns), np.empty((2, 3, len(self.rows)))
        labels = torch.tensor(self.rows["label"].copy())
        scores, covers, read = _tensors(self.scores, self.covers, readings)
        for fold in range(count):
            self.calibrate(model, estimate, readings, self.folds != fold)
            both = torch.stack([model.in_metres(estimate, labels, scores, covers, part) for part in (None, read)])
            left_out[..., self.folds == fold] = both[..., self.folds == fold].numpy()

        print("Training on all drives", flush=True)
        everything = np.ones(len(self.rows), bool)
        self.calibrate(model, estimate, readings, everything)
        model.surveyor = self.train_surveyor(everything)
        if model.reader is not None:
            model.reader = self.train_reader(everything)
        return model.eval(), left_out

    def calibrate(self, model: PinholeDistSynth, estimate: Estimate, readings: np.ndarray, is_used: np.ndarray) -> None:
        """Set its widenings and `trust`. Each drive's boxes of each source and class count alike, unless few."""
        log_ranges, spreads, _, corrections = (values.numpy() for values in estimate)
        rows, is_used, errors = self.rows, is_used & np.isfinite(self.ranges), np.log(self.ranges) - log_ranges
        _, groups, counts = np.unique(rows[["drive", "source", "label"]], return_inverse=True, return_counts=True)
        weights, misses = 1 / np.maximum(counts[groups], FEW_BOXES), abs(np.expm1(errors)) / spreads / NINETY_PERCENT
        hidden, clear = is_used & (self.covers > 0.5), is_used & (self.covers <= 0.5)
        if min(hidden.sum(), clear.sum()) >= FEW_BOXES:
            ratio = _quantile(misses[hidden], weights[hidden], 0.9) / _quantile(misses[clear], weights[clear], 0.9)
            model.hidden_widening.fill_(ratio)
            misses = misses / ratio ** self.covers.clip(max=1)
        for is_detected, label in np.ndindex(*model.widenings.shape):
            alike = is_used & (np.isfinite(self.scores) == is_detected) & (rows["label"] == label)
            alike = alike if len(np.unique(rows["drive"][alike])) >= FEW_DRIVES else is_used
            model.widenings[is_detected, label] = _quantile(misses[alike], weights[alike], HELD[is_detected])
        if (is_read := is_used & np.isfinite(readings)).any():  # the share that gives the least error in metres
            shifts = (readings - corrections)[is_read] + 1e-9
            median = _quantile(errors[is_read] / shifts, (weights * self.ranges)[is_read] * abs(shifts), 0.5)
            model.trust.fill_(min(max(median, 0), 1))

    def train_surveyor(self, is_used: np.ndarray) -> Surveyor:
        surveyor, schedule, random = self._new_model().surveyor, self.config.surveyor_schedule, np.random.default_rng(0)
        is_true, weights = np.isnan(self.scores[self.starts]), np.nan_to_num(rarity(self.rows) * np.sqrt(self.ranges))
        shares = is_used[self.starts] * np.where(is_true, 2.0, 1)
        truth = np.nan_to_num(np.log([self.ranges, self.rows["size"][:, 0]]))

        def loss_of(frames: np.ndarray) -> Tensor:
            indices, seen = self._frames(frames)
            is_scored = random.random(len(frames)) < np.where(is_true[frames], SCORED_TRUE, SCORED_DETECTED)
            scores = np.where(is_scored.repeat(self.counts[frames]), self.rows["score"][indices], np.nan)
            estimate = surveyor(seen, *_tensors(scores, self.covers[indices]))
            *targets, counted = _tensors(*truth[:, indices], weights[indices])
            return surveyor.losses(estimate, *targets) @ counted / counted.sum().clamp(min=1e-6)

        batches = random.choice(len(shares), (schedule.steps, FRAMES_PER_STEP), p=shares / shares.sum())
        _minimise(surveyor, map(loss_of, batches), schedule)
        return surveyor

    def train_reader(self, is_used: np.ndarray) -> CropReader:
        reader, schedule, lessons = self._new_reader(), self.config.reader_schedule, self._lessons
        allowed = np.flatnonzero(np.isin(lessons["drive"].numpy(), self.rows["drive"][is_used]))
        batches = np.random.default_rng(0).choice(allowed, (schedule.steps, CROPS_PER_STEP))

        def loss_of(indices: np.ndarray) -> Tensor:
            batch = {name: values[indices] for name, values in lessons.items()}
            return reader.loss(reader(batch["maps"], batch["box"]), batch)

        _minimise(reader, map(loss_of, batches), schedule)
        return reader

    @torch.no_grad()
    def read(self, reader: CropReader, is_wanted: np.ndarray) -> np.ndarray:
        """The corrections for some rows, which have images."""
        rows, places = self.rows[is_wanted], np.flatnonzero(is_wanted[self.has_image])
        boxes = box_features(self._as_seen(rows, np.arange(len(rows))), len(self.classes))
        parts = zip(torch.from_numpy(places).split(CROPS_PER_STEP), boxes.split(CROPS_PER_STEP), strict=True)
        return torch.cat([reader(self._maps[part], box).correction[:, 0] for part, box in parts]).numpy()

    @cached_property
    def _lessons(self) -> dict[str, Tensor]:
        """Varied crops' maps, with their boxes and their truth. The frozen trunk looks at each once, for all folds."""
        reader, config, parts = self._new_reader(), self.config, []
        mistakes = {self.classes.index(true): self.classes.index(told) for true, told in config.mistakes.items()}
        rows, heights = self.rows[self.has_image & np.isfinite(self.ranges)], list(config.model.heights.values())
        shape = math.ceil(config.reader_schedule.crops / CROPS_PER_DRAW), CROPS_PER_DRAW
        crops = DistanceCrops(self.drives, rows, self._images, heights, reader.size, reader.margin, *shape, mistakes)
        for index in range(len(crops)):
            batch = {name: torch.from_numpy(values) for name, values in crops[index].items()}
            seen = SeenBoxes(
                **{name: batch[name] for name in SeenBoxes._fields[:4]}, firsts=torch.arange(CROPS_PER_DRAW)
            )
            maps = reader.look(batch.pop("crops")).half()
            parts.append(batch | {"maps": maps, "box": box_features(seen, len(self.classes))})
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    @cached_property
    def _maps(self) -> Tensor:
        """Of the rows that have images."""
        reader, rows, parts = self._new_reader(), self.rows[self.has_image], []
        for part in np.split(rows, range(CROPS_PER_STEP, len(rows), CROPS_PER_STEP)):
            pairs = zip(part[["drive", "frame"]].tolist(), part["bbox"], strict=True)
            crops = [crop_around(self._images[place], box, reader.size, reader.margin) for place, box in pairs]
            parts.append(reader.look(torch.from_numpy(np.stack(crops))).half())
        return torch.cat(parts)

    @cached_property
    def _images(self) -> dict[tuple[int, int], np.ndarray]:
        places = set(self.rows[self.has_image][["drive", "frame"]].tolist())
        return {(drive, frame): read_image(self.drives[drive].images[frame]) for drive, frame in places}

    def _new_reader(self) -> CropReader:
        reader = self._new_model().reader
        assert reader is not None
        reader.load_pretrained()
        return reader.to(memory_format=torch.channels_last).eval()

    def _new_model(self) -> PinholeDistSynth:
        torch.manual_seed(self.config.seed)
        return MODELS.build(self.config.model)

    def _frames(self, frames: np.ndarray) -> tuple[np.ndarray, SeenBoxes]:
        """The rows of some of `starts`, and their boxes."""
        counts = self.counts[frames]
        firsts = np.repeat(counts.cumsum() - counts, counts)
        indices = np.repeat(self.starts[frames], counts) + np.arange(len(firsts)) - firsts
        return indices, self._as_seen(self.rows[indices], firsts)

    def _as_seen(self, rows: np.ndarray, firsts: np.ndarray) -> SeenBoxes:
        columns = rows["bbox"], rows["label"], *(values[rows["drive"]] for values in self.cameras), firsts
        return SeenBoxes(*(torch.from_numpy(values.copy()) for values in columns))


def _tensors(*arrays: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(values.astype(np.float32)) for values in arrays]


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = values.argsort()
    return float(np.interp(share * weights.sum(), weights[order].cumsum(), values[order]))


def _minimise(model: nn.Module, losses: Iterable[Tensor], schedule: Any) -> None:
    """With a warm-up and a cosine. Each of `losses` is computed when its turn comes."""
    optimiser, steps = MuonAdam(model.train().parameters(), kernels=True, weight_decay=0.05), schedule.steps
    for step, loss in enumerate(losses):
        warmth = min(10 * (step + 1) / steps, 1)
        optimiser.param_groups[0]["lr"] = schedule.lr * warmth * (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=True)
        optimiser.step()
    model.eval()
