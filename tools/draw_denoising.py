"""Draw how DiffusionTrack turns noise into paired boxes on two frames, stage by stage."""

import argparse
from pathlib import Path
from typing import Any

import cv2
import torch

from mmdiffusiontrack import InputError, create_tracker
from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.visualization.denoising import draw_denoising

# The paper's tracker, which starts from visible noise and keeps each stage's boxes.
PAPERS_WAY = {"_delete_": True, "type": "mmdiffusiontrack.DiffusionTracker", "perturbation": "constant"}
PAPERS_WAY |= {"num_proposals": 56, "pair_score_thr": 0.6, "detection_score_thr": 0.6, "nms_2d_thr": 0.5}


@reports_errors
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, nargs=2, help="the earlier image and the later one")
    parser.add_argument("--model", default="diffusiontrack", help="a name or a config")
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--out", type=Path, default=Path("denoising.png"))
    args = parser.parse_args()
    if args.out.resolve() in [path.resolve() for path in args.frames]:
        raise InputError(f"{args.out} is an input. Choose another --out.")

    images = [read_image(path) for path in args.frames]
    tracker: Any = create_tracker(args.model, checkpoint=args.checkpoint, cfg_options={"model.tracker": PAPERS_WAY})
    for image in images:
        tracker.update(frame=image)
    inner = tracker.detector.network.tracker
    predictions = [stage for step in inner.denoising for stage in step.stages]
    # The last pass is the one on both frames.
    boxes = {"noise": inner.denoising[0].starts} | {f"stage {n}": stage.boxes for n, stage in enumerate(predictions, 1)}
    stages = {title: (pairs[-1].cpu() / inner.scale).numpy() for title, pairs in boxes.items()}
    is_object = torch.amax(predictions[-1].log_scores[-1].exp(), (1, 2)) > inner.pair_score_thr
    with whole_file(args.out) as partial:
        cv2.imencode(".png", draw_denoising(images, stages, is_object.cpu().numpy()))[1].tofile(partial)


if __name__ == "__main__":
    main()
