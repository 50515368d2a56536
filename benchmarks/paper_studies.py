"""The DiffusionTrack paper's studies, redone on its recipe at a small size.

Prints and plots the HOTA of each, as the mean over inference seeds. Finished runs are kept in the work folder.
"""

import argparse
import json
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.runtime import configs

# isort: split
import common
import numpy as np
import torch
from matplotlib.figure import Figure
from mmdet.structures import DetDataSample

from mmdiffusiontrack.apis.tracking import TrackedFrame, collect, track_detections
from mmdiffusiontrack.apis.workers import in_workers
from mmdiffusiontrack.io.images import letterbox, read_image
from mmdiffusiontrack.io.limits import usable_cores
from mmdiffusiontrack.io.mot import Boxes, read_tracks
from mmdiffusiontrack.io.samples import to_tracks
from mmdiffusiontrack.io.sequences import find_sequences
from mmdiffusiontrack.io.shipped import CONFIGS
from mmdiffusiontrack.models.data_preprocessor import normalised
from mmdiffusiontrack.models.task_modules.padding import gaussian
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.registry import MODELS, TASK_UTILS
from mmdiffusiontrack.runtime.fast_copies import choose_dtype, inference_copy

CONFIG = CONFIGS / "diffusiontrack/diffusiontrack_r50_cpu_paper_track.py"
WEIGHTS = "diffusiontrack-paper"
TUNING_STEPS = 200
STRIDE = 3  # every third frame, which is quicker, and moves objects far enough for the priors to matter
BOXES, STEPS, SHAKES = (25, 50, 100), (1, 2, 4), (0, 0.02, 0.05)
# Each study's lines, and for each point of a line what differs from the config.
STUDIES = {
    "Share of priors": {"": {f"{s:.0%}": {"proposer": {"prior_share": s}} for s in (0, 0.25, 0.5, 0.75, 1)}},
    "Padding": {"": {p: {"proposer": {"padding": p}} for p in ("repeat", "poisson", "gaussian", "uniform", "full")}},
    "Perturbation schedule": {
        "": {p: {"tracker": {"perturbation": p}} for p in ("constant", "linear", "exponential", "logarithmic")}
    },
    "Sampling steps": {
        f"{n} boxes": {str(s): {"tracker": {"num_proposals": n, "num_steps": s}} for s in STEPS} for n in BOXES
    },
    "Share of noise in the boxes": {
        "DiffusionTrack": {str(a): {"shake": a} for a in SHAKES},
        "ByteTrack": {str(a): {"shake": a, "bytetrack": True} for a in SHAKES},
    },
    "Head, tuned on with the noise of": {
        "": {"DiffusionTrack": {"tuned": "PaddedProposer"}, "Baseline": {"tuned": "BaselineProposer"}}
    },
    "Passes": {
        "": {
            "two": {},
            "one": {"tracker": {"num_passes": 1}},
            "one, pruned to a quarter": {"tracker": {"num_passes": 1, "keep_share": 0.25}},
        }
    },
}


def shaken(boxes: torch.Tensor, share: float, canvas: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """The paper's perturbation of `boxes` (..., 4): a blend with random boxes on the canvas."""
    noise = gaussian(boxes, boxes.numel() // 4, canvas, generator)[:, 0]
    return boxes.lerp(noise.view(boxes.shape).to(boxes), share)


@cache
def loaded(weights: str | Path) -> tuple:
    config = configs.load_config(CONFIG)
    return config, configs.build_model(config, weights, "cpu")


class Study:
    """Scores one run. The backbone and neck are the same in all, so each frame is encoded once."""

    def __init__(self, data: Path, work_dir: Path) -> None:
        self.data, self.work_dir = data, work_dir

    @cached_property
    def videos(self) -> list:
        (config, model), videos = loaded(WEIGHTS), []
        for sequence in find_sequences(self.data / "MOT17/val_half_frames"):
            frames = []
            for number, path in enumerate(sequence.images[::STRIDE]):
                canvas, scale = letterbox(read_image(path), config.size, 32)
                pyramid = model.neck(model.backbone(normalised(model.data_preprocessor, torch.from_numpy(canvas))))
                facts = {"frame_id": number, "scale_factor": scale, "batch_input_shape": canvas.shape[:2]}
                facts["fps"] = sequence.fps / STRIDE
                features = FeatureTable.of([level.to(self.dtype) for level in pyramid], model.track_head.strides)
                frames.append((features, torch.empty(0, 5), DetDataSample(metainfo=facts)))
            videos.append((sequence, frames))
        return videos

    @cached_property
    def dtype(self) -> torch.dtype:
        return choose_dtype("auto", torch.device("cpu"))

    def tune(self, proposer: str) -> None:
        """Train the head on, with another way of making its training pairs."""
        options = {"load_from": WEIGHTS, "train_cfg.max_iters": TUNING_STEPS, "log_level": "ERROR"}
        options |= {
            "optim_wrapper.optimizer.lr": 3e-4,
            "param_scheduler": [{"type": "CosineAnnealingLR", "by_epoch": False}],
        }
        options |= {"model.track_head.proposer.type": f"mmdiffusiontrack.{proposer}", "data_root": str(self.data)}
        options |= {"custom_hooks": [], "train_dataloader.num_workers": 0}
        runs.train(configs.load_config(CONFIG, options, str(self.work_dir / proposer)), amp=self.dtype != torch.float32)

    def checkpoint(self, proposer: str) -> Path:
        return self.work_dir / proposer / f"iter_{TUNING_STEPS}.pth"

    @torch.no_grad()
    def __call__(self, key: str) -> tuple[str, float]:
        changes, seed = json.loads(key)
        share, tuned = changes.get("shake", 0), changes.get("tuned")
        config, model = loaded(self.checkpoint(tuned) if tuned else WEIGHTS)
        head = inference_copy(model.track_head, self.dtype)
        kind = {"type": f"mmdiffusiontrack.{tuned}"} if tuned else {}
        head.proposer = TASK_UTILS.build({**config.model.track_head.proposer, **changes.get("proposer", {}), **kind})
        tracker = MODELS.build({**config.model.tracker, **changes.get("tracker", {}), "seed": seed})
        generator, denoise = torch.Generator().manual_seed(seed), head.denoise
        if share and not changes.get("bytetrack"):
            head.denoise = lambda features, frames, proposals, canvas, *rest: denoise(
                features, frames, [(shaken(p, share, canvas, generator), s) for p, s in proposals], canvas, *rest
            )
        results = {}
        for sequence, frames in self.videos:
            tracks = [
                to_tracks(tracker.track(SimpleNamespace(fast=SimpleNamespace(track_head=head)), *frame))
                for frame in frames
            ]
            found = collect([TrackedFrame(n, 0, None, t, t.labels + 1) for n, t in enumerate(tracks, 1)])
            if changes.get("bytetrack"):  # on the same boxes
                size = torch.tensor(read_image(sequence.images[0]).shape[1::-1], dtype=torch.float32)
                boxes = shaken(torch.from_numpy(found.bboxes), share, size, generator).numpy()
                detections = Boxes.of(found.frames, found.ids, boxes, scores=found.scores)
                found = track_detections(create_tracker("bytetrack"), detections, sequence.fps / STRIDE)
            truth = read_tracks(sequence.labels)
            truth = truth[truth.frames % STRIDE == 1]
            results[sequence.name] = (replace(truth, frames=truth.frames // STRIDE + 1), found)
        return key, common.hota(results)


def key_of(changes: dict, seed: int) -> str:
    """The same for runs that differ only by settings that are the config's anyway."""
    usual = {"prior_share": 0.75, "padding": "gaussian", "perturbation": "logarithmic", "num_proposals": 100}
    usual |= {"num_steps": 1}
    changes = {
        name: {k: v for k, v in value.items() if usual.get(k) != v} if isinstance(value, dict) else value
        for name, value in changes.items()
    }
    return json.dumps([{name: value for name, value in changes.items() if value}, seed])


def report(scores: dict[str, float], seeds: int, picture: Path) -> None:
    figure = Figure((12, 5.5), layout="constrained")
    panels = figure.subplots(2, 3).ravel()
    for index, (title, lines) in enumerate(STUDIES.items()):
        columns = list(next(iter(lines.values())))
        print(f"\n| {title} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
        for name, points in lines.items():
            found = np.array([[scores[key_of(changes, seed)] for seed in range(seeds)] for changes in points.values()])
            means, deviations = found.mean(1), found.std(1, ddof=min(seeds - 1, 1))
            cells = map(("{:.1f} ± {:.1f}" if seeds > 1 else "{:.1f}").format, means, deviations)
            print(f"| {name or 'HOTA'} | {' | '.join(cells)} |")
            if index < len(panels):
                panels[index].errorbar(columns, means, deviations, fmt="o-" if name else "o", capsize=3, label=name)
                panels[index].set(xlabel=title, ylabel="HOTA", xmargin=0.15)
                panels[index].tick_params("x", labelsize=8)
        if len(lines) > 1:
            panels[index].legend()
    figure.savefig(picture, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/studies"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=usable_cores())
    args = parser.parse_args()
    args.work_dir.mkdir(parents=True, exist_ok=True)
    study, log = Study(args.data, args.work_dir), args.work_dir / "scores.jsonl"
    untuned = [name for name in ("PaddedProposer", "BaselineProposer") if not study.checkpoint(name).exists()]
    list(in_workers(study.tune, untuned, args.workers))

    log.touch()
    scores = dict(json.loads(line) for line in log.read_text().splitlines())
    points = [changes for lines in STUDIES.values() for line in lines.values() for changes in line.values()]
    keys = dict.fromkeys(key_of(changes, seed) for seed in range(args.seeds) for changes in points)
    for key, hota in in_workers(study, [key for key in keys if key not in scores], args.workers):
        scores[key] = hota
        with log.open("a") as file:
            print(json.dumps([key, hota]), file=file)
    report(scores, args.seeds, args.work_dir / "studies.png")


if __name__ == "__main__":
    main()
