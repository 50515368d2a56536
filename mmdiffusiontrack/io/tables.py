"""Tables in text files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text

_STARTS_WITH_NUMBER = re.compile(r"""[\s"']*[-+]?\.?\d[\d.eE+-]*["']?(?:[\s,;]|$)""")
_TWO_NUMBERS = re.compile(r"""[\s,;]["']?[-+]?[\d.]+["']?[\s,;]+["']?[-+]?[\d.]+["']?(?:[\s,;]|$)""")
_DECIMAL_COMMA = re.compile(r"(?<![1-9]),|\d\d,|,(?!\d{3}(?!\d))")  # unlike that of 1,055
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # unlike a spreadsheet's #DIV/0!
_PADDING = " \t,;"
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}

Place = Callable[[int], str]  # where a row stands: its file and line


class LayoutError(InputError):
    """A file is of another kind altogether, rather than faulty in one row."""


@dataclass(frozen=True)
class NumberTable:
    path: Path
    values: np.ndarray  # (rows, columns) float64
    place: Place

    def refuse(self, bad: np.ndarray, column: int, problem: str) -> None:
        """Raise for the first row marked in `bad` (rows,). `problem` has a `{}` for its value."""
        if bad.any():
            row = int(bad.argmax())
            raise InputError(f"{self.place(row)}: {problem.format(f'{self.values[row, column]:.10g}')}")


@dataclass(frozen=True)
class TextTable:
    """A file's lines, without blank ones and comments."""

    path: Path
    titles: list[str]  # above the first row; any header is among them
    rows: list[str]
    lines: np.ndarray  # (rows,) from 1

    @classmethod
    def of(cls, path: Path, text: str | None = None) -> "TextTable":
        lines = (read_text(path) if text is None else text).splitlines()
        filled = [index for index, line in enumerate(lines) if line.strip('"' + _PADDING)]
        kept = [index for index in filled if not _COMMENT.match(lines[index])]
        start = next((place for place, index in enumerate(kept) if is_data(lines[index])), len(kept))
        titles = [lines[index] for index in filled[: filled.index(kept[start]) if kept[start:] else None]]
        return cls(path, titles, [lines[index] for index in kept[start:]], np.array(kept[start:], int) + 1)

    @property
    def place(self) -> Place:
        path, lines = self.path, self.lines  # the text need not outlive the reading
        return lambda row: f"{path}, line {lines[row]}"

    @property
    def starts_with_numbers(self) -> bool:
        first = self.rows[0].strip(_PADDING) if self.rows else "0"
        return all(is_number(cell.replace(",", ".")) for cell in _split(first, _delimiter(first)))

    def numbers(self, min_columns: int) -> NumberTable:
        """Every cell as a number."""
        if not self.rows:
            if any(title.lstrip()[0] != "#" and len(column_names(title)) < min_columns for title in self.titles[-1:]):
                raise LayoutError(f"{self.path} holds no rows of numbers.")
            return NumberTable(self.path, np.empty((0, min_columns)), self.place)
        rows = [row.strip(_PADDING) for row in self.rows]
        if (delimiter := _delimiter(rows[0])) != ",":
            rows = with_decimal_points(rows, self.place)
        try:
            values = np.loadtxt(rows, delimiter=delimiter, quotechar='"', ndmin=2)
        except ValueError:
            raise self._first_fault(rows, delimiter, True) from None
        if values.shape[1] < min_columns:
            raise LayoutError(f"{self.place(0)}: {values.shape[1]} columns, but {min_columns} are needed.")
        return NumberTable(self.path, values, self.place)

    def cells(self, header: str, columns: Collection[int]) -> dict[int, np.ndarray]:
        """Some `columns` under a `header`, each as (rows,) of text."""
        if not self.rows:
            return {column: np.empty(0, object) for column in columns}
        delimiter = _delimiter(header)
        first, named = _split(self.rows[0], delimiter), len(column_names(header))
        if len(first) <= max(columns) or "".join(first[named:]).strip():
            raise InputError(f"{self.place(0)}: {len(first)} columns, but the header names {named}.")
        kinds = [(str(column), object if column in columns else "U1") for column in range(len(first))]
        try:
            table = np.loadtxt(self.rows, kinds, None, delimiter, quotechar='"', ndmin=1)
        except ValueError:
            raise self._first_fault(self.rows, delimiter, False) from None
        return {column: table[str(column)] for column in columns}

    def _first_fault(self, rows: list[str], delimiter: str | None, needs_numbers: bool) -> InputError:
        width = len(_split(rows[0], delimiter))
        for row, cells in enumerate(_split(text, delimiter) for text in rows):
            if len(cells) != width:
                return InputError(f"{self.place(row)}: {len(cells)} columns, but line {self.lines[0]} has {width}.")
            if needs_numbers and (words := [cell.strip() for cell in cells if not is_number(cell)]):
                return (InputError if row else LayoutError)(f"{self.place(row)}: {words[0][:40]!r} is not a number.")
        return LayoutError(f"{self.path} is not a table.")


def read_numbers(path: Path, min_columns: int, text: str | None = None) -> NumberTable:
    """Read rows split by commas, semicolons, tabs or spaces, skipping titles, a header and blank rows."""
    return TextTable.of(path, text).numbers(min_columns)


def with_decimal_points(texts: list[str], place: Place) -> list[str]:
    """For texts in which no comma separates cells."""
    comma, point = (next((row for row, text in enumerate(texts) if mark in text), None) for mark in ",.")
    if comma is not None and point is not None:
        raise InputError(
            f"{place(comma)} has a comma inside a number, and {place(point)} a point. "
            "Save it without thousands separators."
        )
    if comma is None:
        return texts
    if not any(map(_DECIMAL_COMMA.search, texts)):
        raise InputError(f"{place(comma)} has a comma that may mark thousands. Save it without thousands separators.")
    return [text.replace(",", ".") for text in texts]


def column_names(header: str) -> list[str]:
    header = header.lstrip("#% ")
    return [plain_name(name) for name in _split(header, _delimiter(header))]


def plain_name(name: str) -> str:
    """In lower case, without marks, spaces or a unit in brackets."""
    return re.sub(r"[(\[].*[)\]]|[^a-z0-9]", "", name.lower())


def is_data(line: str) -> bool:
    """A damaged first row counts as data too, so that it is reported and not skipped as a title."""
    line = line.strip(_PADDING)
    return bool(_TWO_NUMBERS.search(line)) or bool(_STARTS_WITH_NUMBER.match(line) and not re.search("[a-z]{2}", line))


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _delimiter(row: str) -> str | None:
    if ";" in row:
        return ";"
    if "\t" in row and not re.search(r",\s|\s,", row):
        return "\t"
    return "," if "," in row else None


def _split(row: str, delimiter: str | None) -> list[str]:
    row = row[: csv.field_size_limit()]
    return next(csv.reader([row if delimiter else row.strip()], delimiter=delimiter or " ", skipinitialspace=True))
