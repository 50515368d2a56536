"""`mmdiffusiontrack fit`."""

import argparse

from mmdiffusiontrack.apis.fitting import fit
from mmdiffusiontrack.cli.reporting import showing_warnings


@showing_warnings()
def run(args: argparse.Namespace) -> None:
    print("Fitting. This takes a few minutes.", flush=True)
    options = {
        name: getattr(args, name) for name in ("detections", "held_out", "fps", "epochs", "trials", "start_from")
    }
    fitted = fit(args.labels, args.out, class_map=dict(args.class_map), **options)
    print(f"Held out: {', '.join(fitted.held_out)}" + ("" if args.detections else ", with simulated detections"))
    for title, scores in ((f"With {args.start_from}", fitted.before), ("After fitting", fitted.after)):
        print(f"{title}: HOTA {scores['HOTA']:.2f}, {scores['IDSW']} id switches")
    if fitted.after["HOTA"] > fitted.before["HOTA"]:
        print(f"Track with: --model {fitted.path}")
    else:
        print(f"{fitted.path} is no better here. Keep {args.start_from}, or fit on more labels.")
