"""`mmdiffusiontrack eval`."""

import argparse
import json

from mmdiffusiontrack.evaluation.result_files import evaluate
from mmdiffusiontrack.evaluation.scoring import Report


def run(args: argparse.Namespace) -> None:
    report = evaluate(args.labels, args.results, args.benchmark)
    if args.json:
        print(json.dumps(report.combined | {"classes": report.classes, "sequences": report.sequences}))
    else:
        print(_table(report))


def _table(report: Report) -> str:
    rows = [(name, *item) for name, classes in report.sequences.items() for item in classes.items()]
    if len(report.classes) > 1:
        rows += [("COMBINED", *item) for item in report.classes.items()]
    rows.append(("COMBINED", "all" if len(report.classes) > 1 else next(iter(report.classes)), report.combined))
    cells = [["Sequence", "Class", *report.combined]]
    cells += [
        [name, kind, *(f"{v:.2f}" if isinstance(v, float) else str(v) for v in scores.values())]
        for name, kind, scores in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[index]) if index < 2 else cell.rjust(widths[index]) for index, cell in enumerate(row)
        )
        for row in cells
    )
