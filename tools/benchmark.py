"""Time the networks. Run it with nothing else running.

paper      one frame of the paper-size DiffusionTrack, beside a stand-in for its authors' code
precision  what bfloat16 costs the shipped DiffusionTrack in HOTA (needs MOT17)
distance   DistSynth on a stream, beside the same model on whole clips
"""

import argparse
import resource
import statistics
import time
from collections.abc import Callable
from typing import Any

from mmdiffusiontrack import create_distance_estimator
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.apis.trackers import FRAME_MODELS

# isort: split
import numpy as np
import torch
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine import init_default_scope
from mmengine.structures import InstanceData

from mmdiffusiontrack.association.pair_tracker import Found
from mmdiffusiontrack.io.images import letterbox
from mmdiffusiontrack.io.shipped import CONFIGS
from mmdiffusiontrack.models.layers.inference import has_native_bfloat16
from mmdiffusiontrack.registry import MODELS

# The authors' code spends these on a frame, at about the rate of a plain float32 linear layer.
AUTHORS_GFLOP = 1746


def seconds(action: Callable[[], Any], repeats: int) -> float:
    """The median, after one warm-up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        action()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def linear_rate(device: torch.device) -> float:
    """In GFLOP/s, at the size of the head's largest layer."""
    inputs, weights = torch.randn(512, 320, device=device), torch.randn(81920, 320, device=device)
    return 2e-9 * len(inputs) * weights.numel() / seconds(lambda: torch.nn.functional.linear(inputs, weights), 9)


def paper(args: argparse.Namespace) -> None:
    device = torch.device(args.device)
    rate = linear_rate(device)
    print(f"F.linear runs at {rate:.0f} GFLOP/s, so the authors' code would take {AUTHORS_GFLOP / rate:.2f} s a frame")

    model = MODELS.build(runs.load_config(CONFIGS / "_base_/paper.py").model).to(device)
    image = torch.randn(1, 1, 3, 800, 1440, device=device)
    corners = np.random.default_rng(0).uniform(0, 600, (20, 2))
    people = Found(np.hstack([corners, corners + np.array([60, 160])]), np.ones(20), np.zeros(20, int))
    no_pairs = Found(np.empty((0, 2, 4)), np.empty(0), np.empty(0, int))

    def track_frame() -> None:
        # Random weights find nobody, so tracks are planted to make both passes run.
        model.tracker.linker.reset()
        model.tracker.linker.update(no_pairs, people, time=0, fps=30)
        frame = DetDataSample(metainfo={"frame_id": 1, "scale_factor": (1, 1), "batch_input_shape": (800, 1440)})
        model.predict(image, [TrackDataSample(video_data_samples=[frame])], num_proposals=500)

    for model.precision in ["float32", "bfloat16"][: 1 + has_native_bfloat16(device)]:
        model.eval()
        taken = seconds(track_frame, args.repeats)
        assert len(model.tracker.denoising[0].starts) == 2, "both passes must have run"
        print(f"{model.precision}: {taken:.2f} s a frame, {AUTHORS_GFLOP / rate / taken:.2f} times as fast")
    if not has_native_bfloat16(device):
        print("bfloat16: not timed, as this device only emulates it")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


def precision(args: argparse.Namespace) -> None:
    config_file, weights = FRAME_MODELS["diffusiontrack"]
    for name in ("float32", "bfloat16"):
        options = {"model.precision": name, "data_root": args.data, "log_level": "ERROR"}
        print(f"{name}: HOTA {runs.test(runs.load_config(CONFIGS / config_file, options), weights)['mot/HOTA']:.2f}")


def distance(args: argparse.Namespace) -> None:
    estimator = create_distance_estimator(field_of_view=80, fps=10, device=args.device)
    image = np.random.default_rng(0).integers(0, 256, (375, 1242, 3), np.uint8)
    boxes = torch.tensor([[100.0 * index, 150, 100 * index + 60, 200] for index in range(10)])
    streamed = seconds(lambda: estimator.update(image, boxes, "car"), 20)

    def whole_clip() -> None:
        canvas, scale = letterbox(image, estimator.size, divisor=32)
        facts = {"scale_factor": scale, "ori_shape": image.shape[:2], "intrinsics": estimator.camera.matrix(1242, 375)}
        found = InstanceData(bboxes=boxes * scale[0], labels=torch.zeros(len(boxes), dtype=torch.long))
        frames = [DetDataSample(metainfo=facts, gt_instances=found) for _ in range(estimator.model.num_frames)]
        clip = torch.from_numpy(canvas).permute(2, 0, 1).expand(len(frames), -1, -1, -1)
        estimator.model.test_step({"inputs": [clip], "data_samples": [TrackDataSample(video_data_samples=frames)]})

    estimator.model.feature_cache = None
    clipwise = seconds(whole_clip, 5)
    print(f"Streaming {streamed:.3f} s a frame, whole clips {clipwise:.3f} s: {clipwise / streamed:.1f} times as fast")


def main() -> None:
    parts = {part.__name__: part for part in (paper, precision, distance)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", default="data", help="the folder that holds MOT17")
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    init_default_scope("mmdet")
    with torch.no_grad():
        for name in args.parts or parts:
            parts[name](args)


if __name__ == "__main__":
    main()
