"""Turn a video and its MOTChallenge labels into a sequence folder, to train on."""

import argparse
import shutil
from pathlib import Path

from mmdiffusiontrack import InputError
from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.io.images import write_sequence
from mmdiffusiontrack.io.mot import read_tracks
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.io.video import VideoReader


@reports_errors
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("labels", type=Path, help="its gt.txt")
    parser.add_argument("out", type=Path, help="the sequence folder to create")
    args = parser.parse_args()
    if args.out.exists():
        raise InputError(f"{args.out} exists already. Remove it, or choose another name.")
    video = VideoReader(args.video)
    read_tracks(args.labels, video.length)  # fail now, not in training
    partial = args.out.with_name(f".{args.out.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    write_sequence(partial, (image for image, _ in video), video.fps or DEFAULT_FPS)
    shutil.copyfile(args.labels, partial / "gt/gt.txt")
    partial.rename(args.out)


if __name__ == "__main__":
    main()
