"""The paper's own DistSynth, with no geometry, on generated scenes of people of many heights on slopes."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import hota
from cue_gains import TRACKERS, track_with, true_ranges

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.cues.distance import DistanceEstimator, has_distance
from mmdiffusiontrack.datasets.association.labelled import identify
from mmdiffusiontrack.datasets.association.simulated_detector import simulate_detections
from mmdiffusiontrack.datasets.hillsides import Hillside
from mmdiffusiontrack.engine.muon import MuonAdam
from mmdiffusiontrack.evaluation.distance_scores import score_distances
from mmdiffusiontrack.io.checkpoints import write_weights
from mmdiffusiontrack.io.intrinsics import Camera
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.io.shipped import CONFIGS
from mmdiffusiontrack.models import DistSynth
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime import configs
from mmdiffusiontrack.runtime.devices import torch_device

PAPER = CONFIGS / "distsynth/distsynth_r34_1xb4_motsynth.py"
NARROW = {
    "model.backbone": {"depth": 18, "stem_channels": 12, "base_channels": 12, "norm_eval": False, "init_cfg": None},
    "model.neck": {"in_channels": [12, 24, 48, 96], "memory_channels": 32, "channels": 16, "level_channels": 8},
    "model.head": {"channels": 16, "hidden": 128, "mean": 10.0, "deviation": 3.0},
}
CONFIG = configs.load_config(PAPER, NARROW)
SCENES_PER_STEP, TEST_LENGTH, LEARNING_RATE = 4, 60, 6e-3
VISIBILITIES = {"as the paper": (0.18, 2), "half hidden": (0.18, 0.5), "hidden": (0, 0.18)}
LEAST_DETECTED = 0.3
FIRST_TRAINING_SEED = 100_000

Video = tuple[Sequence[np.ndarray], Boxes]


def labels_of(objects: Sequence[np.ndarray]) -> Boxes:
    frames, rows = np.repeat(np.arange(len(objects)) + 1, list(map(len, objects))), np.vstack(objects)
    columns = {"visibility": rows[:, 5], "distances": np.linalg.norm(rows[:, 6:], axis=1)}
    return Boxes.of(frames, rows[:, 0], rows[:, 1:5], classes=np.ones(len(rows)), **columns)


def loss_on(model: DistSynth, seeds: range, device: str) -> torch.Tensor:
    """Each scene is one clip long, and every frame is scored as at a video's start. So the first has no past."""
    length = model.num_frames
    scenes = (Hillside(seed, length, fps=1 / model.stride_seconds) for seed in seeds)
    images, objects = zip(*(frame for scene in scenes for frame in scene.frames()), strict=True)
    pixels = torch.from_numpy(np.stack(images)[..., ::-1].copy()).to(device).permute(0, 3, 1, 2)
    rows = [torch.tensor(values, dtype=torch.float32, device=device) for values in objects]
    boxes = [values[:, 1:5] for values in rows]

    maps = model.encode((pixels - model.data_preprocessor.mean) / model.data_preprocessor.std, boxes)
    memories, order = model.neck.remember(maps[-1]).unflatten(0, (-1, length)), torch.arange(length)
    clips = [memories[:, (order - back).clamp(min=0)].flatten(0, 1) for back in reversed(range(length))]
    return model.loss(model.estimate(model.neck(maps, clips), boxes, None), torch.cat(rows)[:, 6:].norm(dim=1))


def train(args: argparse.Namespace) -> None:
    """No scene is seen twice."""
    torch.manual_seed(args.seed)
    device = torch_device(None)
    model = MODELS.build(CONFIG.model).to(device, memory_format=torch.channels_last).train()
    optimiser, losses = MuonAdam(model.parameters(), kernels=True, weight_decay=0.01), []
    for step in range(args.steps):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 20, 1, 2 * (1 - step / args.steps))
        first = FIRST_TRAINING_SEED + step * SCENES_PER_STEP
        loss = loss_on(model, range(first, first + SCENES_PER_STEP), device)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        losses.append(loss.item())
        if len(losses) % 50 == 0:
            print(f"Step {len(losses)}: loss {np.mean(losses[-50:]):.3f}", flush=True)
    write_weights({name: values.cpu().contiguous() for name, values in model.state_dict().items()}, args.weights)


def held_out(args: argparse.Namespace) -> list[Video]:
    """The images and the labels of scenes that training never saw."""
    scenes = (Hillside(seed, TEST_LENGTH) for seed in range(args.first_seed, args.first_seed + args.videos))
    return [(images, labels_of(objects)) for images, objects in (zip(*each.frames(), strict=True) for each in scenes)]


def estimated(args: argparse.Namespace, videos: list[Video], remembers: bool = True) -> list[np.ndarray]:
    """Distances and deviations (2, N) for each video's boxes."""
    network = configs.build_model(CONFIG, args.weights).as_network(Hillside.size)
    estimator, results = DistanceEstimator(network, Camera(), Hillside.fps), []
    for images, boxes in videos:
        columns = []
        for index, part in enumerate(boxes.slices(np.arange(len(images)) + 1)):
            if index == 0 or not remembers:
                estimator.reset()
            found = estimator.update(images[index], boxes.bboxes[part])
            columns.append([found.relative_distances, found.relative_deviations])
        results.append(np.hstack(columns))
    return results


def by_box_alone(boxes: np.ndarray) -> np.ndarray:
    """Distances (N,) by a polynomial in a box's height and place, fitted to training scenes."""

    def terms(boxes: np.ndarray) -> np.ndarray:
        columns = np.log(boxes[:, 3] - boxes[:, 1]) - 4, boxes[:, 3] / 100 - 1, boxes[:, ::2].mean(1) / 100 - 1
        return np.polynomial.polynomial.polyvander3d(*columns, [3, 3, 2])

    known = labels_of([next(Hillside(FIRST_TRAINING_SEED + index, 1).frames())[1] for index in range(2000)])
    return terms(boxes) @ np.linalg.lstsq(terms(known.bboxes), known.distances, rcond=None)[0]


def accuracy(args: argparse.Namespace) -> None:
    videos = held_out(args)
    truth = [np.concatenate([getattr(boxes, name) for _, boxes in videos]) for name in ("distances", "visibility")]
    alone = by_box_alone(np.vstack([boxes.bboxes for _, boxes in videos]))
    models = {"the box alone": np.stack([alone, np.nan * alone])}
    models |= {"one frame": np.hstack(estimated(args, videos, False)), "six frames": np.hstack(estimated(args, videos))}
    for name, columns in models.items():
        for title, (low, high) in VISIBILITIES.items():
            kept = (truth[1] >= low) & (truth[1] < high)
            scores = score_distances(*(values[kept] for values in (*columns, *truth)))
            cells = (f"{key} {scores[key]:.2f}" for key in ("RMSE", "ALE", "ALP@1m", "delta<1.25", "coverage@90"))
            print(f"{name:14}{title:14}{kept.sum():6} boxes ", "  ".join(cells), flush=True)


def tracking(args: argparse.Namespace) -> None:
    """A simulated detector finds those who are not behind a wall or each other."""
    random, videos = np.random.default_rng(args.seed), held_out(args)
    truths, found = [boxes[boxes.visibility >= LEAST_DETECTED] for _, boxes in videos], []
    for truth in truths:
        boxes = simulate_detections(truth, Hillside.fps, random)
        boxes = replace(boxes, classes=np.ones(len(boxes), int), distances=np.full(len(boxes), np.nan))
        found.append(identify(truth, boxes[has_distance(boxes.bboxes)]))
    seen = [(images, boxes) for (images, _), boxes in zip(videos, found, strict=True)]
    inputs = {"none": [None] * len(found), "true": list(map(true_ranges, found)), "estimated": estimated(args, seen)}
    for name in TRACKERS:
        tracker = create_tracker(name, image_size=Hillside.size)
        for title, ranges in inputs.items():
            results = [
                track_with(tracker, boxes, Hillside.fps, part) for boxes, part in zip(found, ranges, strict=True)
            ]
            pairs = {str(index): pair for index, pair in enumerate(zip(truths, results, strict=True))}
            print(f"{name:20}{title:10} HOTA {hota(pairs):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["train", "accuracy", "tracking"])
    parser.add_argument("--weights", type=Path, default=Path("work_dirs/hillsides.safetensors"))
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--videos", type=int, default=20, help="to score")
    parser.add_argument("--first-seed", type=int, default=20_000, help="of those")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    {"train": train, "accuracy": accuracy, "tracking": tracking}[args.action](args)


if __name__ == "__main__":
    main()
