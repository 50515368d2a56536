"""Tables of numbers in text files, as people and spreadsheets save them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text

_STARTS_WITH_NUMBER = re.compile(r"""[\s"']*[-+]?\.?\d[\d.eE+-]*["']?(?:[\s,;]|$)""")
_TWO_NUMBERS = re.compile(r"""[\s,;]["']?[-+]?[\d.]+["']?[\s,;]+["']?[-+]?[\d.]+["']?(?:[\s,;]|$)""")
_PADDING = " \t,;"


@dataclass(frozen=True)
class NumberTable:
    path: Path
    values: np.ndarray  # (rows, columns) float64
    lines: np.ndarray  # (rows,) line numbers, from 1
    header: list[str]  # lower-case column names; empty if the file has none

    def refuse(self, bad: np.ndarray, column: int, problem: str) -> None:
        """Raise for the first row marked in `bad` (rows,). `problem` has a `{}` for its value."""
        if bad.any():
            row = int(bad.argmax())
            value = f"{self.values[row, column]:.10g}"
            raise InputError(f"{self.path}, line {self.lines[row]}: {problem.format(value)}")


def read_numbers(path: Path, min_columns: int, text: str | None = None) -> NumberTable:
    """Read rows split by commas, semicolons, tabs or spaces, skipping titles, a header and blank rows."""
    lines = [line.strip(_PADDING) for line in (read_text(path) if text is None else text).splitlines()]
    numbers = [number for number, line in enumerate(lines, 1) if line.strip('"' + _PADDING) and line[0] != "#"]
    start = next((index for index, number in enumerate(numbers) if _is_data(lines[number - 1])), len(numbers))
    title = lines[numbers[start - 1] - 1] if start else ""
    numbers = numbers[start:]
    if not numbers:
        if title and len(_names(title)) < min_columns:
            raise InputError(f"{path} holds no rows of numbers.")
        return NumberTable(path, np.empty((0, min_columns)), np.empty(0, int), [])

    rows = [lines[number - 1] for number in numbers]
    delimiter = _delimiter(rows[0])
    if delimiter != ",":
        commas, points = ([n for n, row in zip(numbers, rows, strict=True) if mark in row][:1] for mark in ",.")
        if commas and points:
            raise InputError(
                f"{path} has a comma inside a number on line {commas[0]}, and a point on line {points[0]}. "
                "Save it without thousands separators."
            )
        rows = [row.replace(",", ".") for row in rows]  # beside another delimiter, commas are decimal marks
    try:
        values = _parse(rows, delimiter)
    except ValueError:
        raise _first_fault(path, rows, numbers, delimiter) from None
    if values.shape[1] < min_columns:
        raise InputError(f"{path}, line {numbers[0]}: {values.shape[1]} columns, but {min_columns} are needed.")
    header = _names(title)
    return NumberTable(path, values, np.array(numbers), header if len(header) >= min_columns else [])


def _is_data(line: str) -> bool:
    """A damaged first row counts as data too, so that it is reported and not skipped as a title."""
    return bool(_TWO_NUMBERS.search(line)) or bool(_STARTS_WITH_NUMBER.match(line) and not re.search("[a-z]{2}", line))


def _delimiter(row: str) -> str | None:
    if ";" in row:
        return ";"
    if "\t" in row and not re.search(r",\s|\s,", row):
        return "\t"
    return "," if "," in row else None


def _names(title: str) -> list[str]:
    return [
        re.sub(r"[^a-z0-9]", "", name)
        for name in title.lower().replace(";", ",").split(_delimiter(title.replace(";", ",")))
    ]


def _parse(rows: list[str], delimiter: str | None) -> np.ndarray:
    return np.loadtxt(rows, delimiter=delimiter, quotechar='"', ndmin=2)


def _first_fault(path: Path, rows: list[str], numbers: list[int], delimiter: str | None) -> InputError:
    table = list(csv.reader(rows, delimiter=delimiter or " ", skipinitialspace=True))
    width = len(table[0])
    for cells, number in zip(table, numbers, strict=True):
        if len(cells) != width:
            return InputError(f"{path}, line {number}: {len(cells)} columns, but line {numbers[0]} has {width}.")
        for cell in cells:
            try:
                float(cell)
            except ValueError:
                return InputError(f"{path}, line {number}: {cell.strip()[:40]!r} is not a number.")
    return InputError(f"{path} is not a table of numbers.")
