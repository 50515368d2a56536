"""Animate TrackFlow's tracks on a generated scene. Its detections are the true boxes, with noise and misses."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mmdiffusiontrack import TrackPainter, Tracks, create_tracker
from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.intrinsics import Camera

SIZE, FPS, SECONDS = (640, 360), 12, 7
SMOOTHING = 3  # the scene is drawn this many times larger, as its figures have hard edges
TONES = np.linspace((8, 2, 0), (215, 190, 172), 256).astype(np.uint8)  # slate, against which the tracks stand out
SEEN = 0.45  # a figure is detected if this much of it shows


def tracked(scene: Scene) -> tuple[list[np.ndarray], list[Tracks]]:
    random, images = np.random.default_rng(scene.seed), []
    tracker = create_tracker("trackflow", scene.fps, class_names=["person"], offline=True)
    for image, figures in scene.frames():
        seen = figures[figures[:, 5] > SEEN]
        boxes, distances = seen[:, 1:5] / SMOOTHING, np.linalg.norm(seen[:, 6:9], axis=1)
        rows = np.column_stack([boxes + random.normal(0, 1, boxes.shape), 0.4 + 0.55 * seen[:, 5]])
        images.append(cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA))
        tracker.update(rows, distances=distances * random.normal(1, 0.005, len(seen)), frame=images[-1])
    return images, tracker.finish()


@reports_errors
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=3, help="of the scene")
    parser.add_argument("--out", type=Path, default=Path("docs/tracks.webp"))
    args = parser.parse_args()

    scene = Scene(args.seed, FPS * SECONDS, (SIZE[0] * SMOOTHING, SIZE[1] * SMOOTHING), FPS, walkers=8)
    painter = TrackPainter(Camera(scene.intrinsics / [[SMOOTHING], [SMOOTHING], [1]]))
    drawn = (painter.draw(TONES[image.max(2)], tracks) for image, tracks in zip(*tracked(scene), strict=True))
    first, *rest = (Image.fromarray(picture[..., ::-1]) for picture in drawn)
    with whole_file(args.out) as partial:
        first.save(partial, "webp", save_all=True, append_images=rest, duration=1000 // FPS, quality=60, method=6)


if __name__ == "__main__":
    main()
