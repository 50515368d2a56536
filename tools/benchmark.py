"""Time each feature through each interface, beside a peer or a floor. Run it with nothing else running.

It needs the `benchmark` extra and the data of docs/models.md. The last column is the reference's time over ours.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# Each part is a function in a module of `timing`.
MODULES = {
    "boxes": ("commands", "trackers", "wrappers", "lengths", "offline"),
    "frames": ("media", "models"),
    "detectors": ("rival", "overhead", "skipping", "appearance"),
    "networks": ("paper", "precision", "distance", "tools"),
}
PARTS = {part: module for module, parts in MODULES.items() for part in parts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--device", default="cpu", help="for the parts paper and distance")
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    if len(args.parts) == 1:
        with tempfile.TemporaryDirectory() as scratch:
            args.scratch = Path(scratch)
            getattr(import_module(f"timing.{PARTS[args.parts[0]]}"), args.parts[0])(args)
        return
    print("| What | Time | Peak MB | Reference | Ratio |\n| --- | --- | --- | --- | --- |", flush=True)
    for part in args.parts or PARTS:  # a process each, so that none inherits another's memory or threads
        subprocess.run([sys.executable, __file__, part, "--device", args.device, "--data", args.data], check=True)


if __name__ == "__main__":
    main()
