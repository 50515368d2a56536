"""Convert the DiffusionTrack authors' checkpoint, or ByteTrack's YOLOX weights, to our layout."""

import argparse
from pathlib import Path

from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.io.checkpoints import read_checkpoint, write_weights
from mmdiffusiontrack.io.conversion import convert_weights


@reports_errors
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a .pth.tar file")
    parser.add_argument("out", type=Path, help="the .safetensors file to write")
    args = parser.parse_args()
    write_weights(convert_weights(read_checkpoint(args.source)["state_dict"]), args.out)


if __name__ == "__main__":
    main()
