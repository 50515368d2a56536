"""Keep only a checkpoint's weights, in half precision."""

import argparse
from pathlib import Path

from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.io.checkpoints import read_checkpoint, write_weights


@reports_errors
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a .pth file from tools/train.py")
    parser.add_argument("out", type=Path, help="the .safetensors file to write")
    args = parser.parse_args()
    weights = read_checkpoint(args.checkpoint)["state_dict"]
    write_weights({name: v.half() if v.is_floating_point() else v for name, v in weights.items()}, args.out)


if __name__ == "__main__":
    main()
