"""`mmdiffusiontrack export`."""

import argparse

from mmdiffusiontrack.apis.exporting import export


def run(args: argparse.Namespace) -> None:
    print(f"Wrote {export(args.model, args.out, args.checkpoint, dict(args.cfg_options))}")
