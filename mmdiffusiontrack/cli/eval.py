"""`mmdiffusiontrack eval`."""

import argparse
import json
import sys
from typing import Any

from mmdiffusiontrack.cli.reporting import showing_warnings
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.evaluation.result_files import Labels
from mmdiffusiontrack.evaluation.scoring import Report, Scores, score

TOTAL = "COMBINED"


@showing_warnings()
def run(args: argparse.Namespace) -> None:
    labels = Labels(args.labels, args.benchmark)
    if args.report:
        from mmdiffusiontrack.visualization import failure_report, switch_pictures  # Jinja is slow to import

        failure_report.check_report_path(args.report, args.overwrite)
        frames = switch_pictures.find_frames(labels.files, args.frames)
    elif args.frames:
        raise InputError("--frames is for the pictures of a --report.")

    counted, reports = {}, dict[str, Report]()
    for path in args.results:
        own = labels.count(path, dict(args.class_map))
        for other, report in reports.items():
            if report.sequences.keys() != own.keys():
                raise InputError(f"{other} and {path} cover different sequences, so their scores cannot be compared.")
        reports[str(path)] = score(own)
        if args.report:
            counted[str(path)] = own
    if not args.json:
        print(_table(reports))
    elif len(args.results) == 1:
        print(json.dumps(_as_json(*reports.values())))
    else:
        print(json.dumps({name: _as_json(report) for name, report in reports.items()}))
    if args.report:
        failure_report.write_report(args.report, args.labels, counted, reports, frames)
        print(f"Wrote {args.report}.", file=sys.stderr)


def _as_json(report: Report) -> dict[str, Any]:
    return report.combined | {"classes": report.classes, "sequences": report.sequences}


def _rows(report: Report) -> list[tuple[str, str, Scores]]:
    rows = [(name, *item) for name, classes in report.sequences.items() for item in classes.items()]
    if len(report.classes) > 1:
        rows += [(TOTAL, *item) for item in report.classes.items()]
    return [*rows, (TOTAL, "all" if len(report.classes) > 1 else next(iter(report.classes)), report.combined)]


def _table(reports: dict[str, Report]) -> str:
    """Each sequence's results stand together, and the totals last."""
    texts = 3 if len(reports) > 1 else 2
    rows = [(name, kind, path, scores) for path, report in reports.items() for name, kind, scores in _rows(report)]
    places = {key: place for place, key in enumerate(dict.fromkeys(row[:2] for row in rows))}
    rows.sort(key=lambda row: (row[0] == TOTAL, row[0] == TOTAL and row[1] == "all", places[row[:2]]))
    cells = [[*("Sequence", "Class", "Results")[:texts], *rows[0][3]]]
    cells += [
        [*row[:3][:texts], *(f"{v:.2f}" if isinstance(v, float) else str(v) for v in row[3].values())] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join((cell.ljust if index < texts else cell.rjust)(widths[index]) for index, cell in enumerate(row))
        for row in cells
    )
