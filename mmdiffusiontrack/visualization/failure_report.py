"""One HTML page that shows where each tracker fails. It holds no script, and loads nothing."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import jinja2
import numpy as np

from mmdiffusiontrack.errors import InputError, InputWarning, MissingPackageError
from mmdiffusiontrack.evaluation.failures import Failures
from mmdiffusiontrack.evaluation.result_files import Counted
from mmdiffusiontrack.evaluation.scoring import Report, Scores
from mmdiffusiontrack.io.files import check_writable, whole_file
from mmdiffusiontrack.io.sources import Source
from mmdiffusiontrack.version import __version__
from mmdiffusiontrack.visualization.switch_pictures import Switch, add_pictures
from mmdiffusiontrack.visualization.timelines import Curve, Rows, Span, curve_of, false_rows, object_rows, span_of

SIGNATURE = b'<meta name="generator" content="mmdiffusiontrack'
# What bounds the page's size. A section is one class in one sequence.
MAX_LISTED, MAX_SECTIONS, MAX_LANES, MAX_PICTURED = 200, 30, 1200, 60
OBJECTS_PER_SECTION, FALSE_PER_TRACKER, PICTURED_PER_TRACKER = 100, 8, 6

Key = tuple[str, str]  # a sequence and a class


@dataclass
class Section:
    span: Span
    curves: list[Curve]  # by tracker
    objects: Rows
    false_tracks: Rows
    switches: list[Switch]
    why_no_pictures: str = ""

    @property
    def peak(self) -> int:
        return max(int(np.ceil(max((curve.missed + curve.false).max() for curve in self.curves))), 1)


def check_report_path(path: Path, may_overwrite: bool) -> None:
    """Fail before the scoring, if `path` cannot be written, or is a file of someone else's."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file, such as {path / 'report.html'}.")
    if path.exists() and not may_overwrite:
        with path.open("rb") as file:
            if SIGNATURE not in file.read(500):
                raise InputError(f"{path} exists, and is no report of ours. Choose another name, or add --overwrite.")
    check_writable(path.parent)


def write_report(
    path: Path, labels: Path, counted: dict[str, Counted], reports: dict[str, Report], frames: dict[str, Source]
) -> None:
    """`counted` and `reports` are by tracker, and `frames` by sequence."""
    table: dict[Key, list[Scores]] = {
        (name, kind): [report.sequences[name][kind] for report in reports.values()]
        for name, classes in next(iter(counted.values())).items()
        for kind in classes
        if any(len(own[name][kind].truth) + len(own[name][kind].results) for own in counted.values())
    }
    worst = sorted(table, key=lambda key: -sum(own["IDSW"] + own["FP"] + own["FN"] for own in table[key]))
    drawn = worst[: np.clip(MAX_LANES // (20 * len(reports)), 1, MAX_SECTIONS)]
    lanes = max(MAX_LANES // (max(len(drawn), 1) * len(reports)), 2)
    sections = {
        key: _section([Failures.of(own[key[0]][key[1]]) for own in counted.values()], lanes)
        for key in table
        if key in drawn
    }
    _illustrate({key: sections[key] for key in drawn}, frames)

    loader, listed = jinja2.FileSystemLoader(Path(__file__).parent), set(worst[:MAX_LISTED])
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["area"] = _area
    page = pages.get_template("failure_report.html").render(
        version=__version__,
        labels=labels.resolve().name,
        trackers=_short_names(list(reports)),
        combined=[report.combined for report in reports.values()],
        table={key: scores for key, scores in table.items() if key in listed},
        unlisted=len(table) - len(listed),
        sequence_count=len({name for name, _ in table}),
        has_classes=len({kind for _, kind in table}) > 1,
        sections=sections,
    )
    with whole_file(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _section(trackers: list[Failures], lanes: int) -> Section:
    span, false_count = span_of(trackers), min(FALSE_PER_TRACKER, max(lanes // 4, 1))
    by_tracker = [
        [Switch.of(own, tracker, *pair) for pair in own.switches[:PICTURED_PER_TRACKER].tolist()]
        for tracker, own in enumerate(trackers)
    ]
    return Section(
        span,
        [curve_of(own, span) for own in trackers],
        object_rows(trackers, span, min(OBJECTS_PER_SECTION, lanes - false_count)),
        false_rows(trackers, span, false_count),
        [switch for rank in zip_longest(*by_tracker) for switch in rank if switch],
    )


def _illustrate(sections: dict[Key, Section], frames: dict[str, Source]) -> None:
    """Share the pictures among the sections, of which the first are the worst, and drop the other switches."""
    by_sequence = defaultdict(list)
    for (name, _), section in sections.items():
        if section.switches and name in frames:
            by_sequence[name].append(section)
        else:
            section.switches, section.why_no_pictures = [], "Give the video or the images with --frames to see them."
    share = max(MAX_PICTURED // max(sum(map(len, by_sequence.values())), 1), 1)
    for name, own in by_sequence.items():
        for section in own:
            section.switches = sorted(section.switches[:share], key=lambda switch: switch.tracker)
        try:
            add_pictures([switch for section in own for switch in section.switches], frames[name])
        except (InputError, MissingPackageError) as error:
            warnings.warn(f"The report has no pictures of {name}. {error}", InputWarning, stacklevel=3)
            for section in own:
                section.switches, section.why_no_pictures = [], "Their frames could not be read."


def _short_names(paths: list[str]) -> list[str]:
    """The last parts of each, as few as tell them apart."""
    parts = [Path(path).resolve().parts for path in paths]
    for count in range(1, max(map(len, parts)) + 1):
        if len(set(names := ["/".join(own[-count:]) for own in parts])) == len(paths):
            return names
    return paths


def _area(heights: np.ndarray, peak: float) -> str:
    """An SVG path of steps, a unit wide each, on a floor at y = 100."""
    levels = (100 - 100 * heights / peak).round().astype(int)
    return (
        "M0 100"
        + "".join(f"H{x}V{levels[x]}" for x in np.flatnonzero(np.diff(levels, prepend=100)))
        + f"H{len(levels)}V100Z"
    )
