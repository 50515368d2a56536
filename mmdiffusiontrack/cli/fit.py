"""`mmdiffusiontrack fit`."""

import argparse

from mmdiffusiontrack.apis.fitting import fit


def run(args: argparse.Namespace) -> None:
    print("Fitting. This takes a few minutes.", flush=True)
    fitted = fit(args.labels, args.out, args.detections, args.held_out, args.fps, args.epochs, args.trials)
    print(f"Held out: {', '.join(fitted.held_out)}" + ("" if args.detections else ", with simulated detections"))
    print(f"HOTA {fitted.hota_before:.2f} with the general weights, {fitted.hota_after:.2f} after fitting")
    if fitted.hota_after > fitted.hota_before:
        print(f"Track with: --model {fitted.path}")
    else:
        print(f"{fitted.path} is no better here. Keep --model trackflow, or fit on more labels.")
