"""Where a table's header is and where its numbers start, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from punn.columns import MAX_COLUMNS
from punn.errors import InputError, listed
from punn.tables.binary import SheetGrid
from punn.tables.cells import Row, is_missing, looks_numeric, text_of
from punn.tables.delimited import TextGrid

Grid = TextGrid | SheetGrid

_RULER = re.compile(r"[-=_:+|#\s]*")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/°%²³^].*|[kMGmcµμn]?(m[23]?|s|g|N|Pa|bar|V|A|W|Wh|J|Hz|l|L|mol|Ω|ohm)"
    r"|min|h|d|days?|years?|K|C|deg ?[CF]?|rad|rpm|ft|in|lbs?|psi|dB|ppm|-"
)
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    start: int  # the first line of data
    notices: list[str]


def find_layout(grid: Grid, header_row: int | None, expected: Collection[str]) -> Layout:
    """The first row that has all the `expected` names is the header."""
    rows = [(line, cells) for line, cells in grid.head if not all(_RULER.fullmatch(str(cell)) for cell in cells)]
    if not rows:
        raise InputError("The table is empty.")
    if (widest := max(len(_filled(cells)) for _, cells in rows)) > MAX_COLUMNS:
        raise InputError(f"The table has {widest:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if header_row == 0:
        return Layout(None, rows[0][0], [])
    shape = _Shape(rows[: max(30, 20_000 // widest)])

    def as_names(row: Row) -> Row:
        return row[0], [text_of(cell) for cell in grid.names(row, shape.width)]

    if header_row is None and expected:
        named = [as_names(row) for row in rows[:30]]
        header_row = next((line for line, names in named if set(expected) <= set(names)), None)
        units = next((names for line, names in named if header_row and line > header_row), [])
        if header_row and not (units and _are_units(units) and not any(map(looks_numeric, units))):
            return Layout(dict(named)[header_row], _line_after(header_row, rows), [])
    elif header_row is not None:
        if header_row not in dict(rows):
            raise InputError(f"Line {header_row} holds no header.")
        _, names = as_names((header_row, dict(rows)[header_row]))
        return Layout(names, _line_after(header_row, rows), [])
    first = shape.first_data_row()
    above = [as_names(row) for row in rows[:first]]
    start = rows[first][0] if first < len(rows) else _line_after(rows[-1][0], rows)
    if not (header := _header(above, shape.width, grid.comments)):
        return Layout(None, start, ["No header was found, so the columns are named x0, x1, … and the last is y."])
    skipped = [line for line, _ in above if line != header[0] and line not in grid.comments]
    return Layout(header[1], start, [f"Skipped line {listed(skipped)}, as titles or units."] * bool(skipped))


def _line_after(header: int, rows: list[Row]) -> int:
    if header == rows[-1][0]:
        raise InputError("The table has a header but no rows.")
    return next(line for line, _ in rows if line > header)


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if str(cell).strip()]


class _Shape:
    """Which columns hold numbers in a typical row, and how many cells it fills."""

    def __init__(self, rows: list[Row]) -> None:
        self.lines, self.rows = [line for line, _ in rows], [cells for _, cells in rows]
        self.numbers = [frozenset(k for k, cell in enumerate(cells) if looks_numeric(cell)) for cells in self.rows]
        patterns = Counter(each for each in self.numbers if each) or Counter([frozenset[int]()])
        self.numeric = max(patterns, key=lambda each: patterns[each] * len(each) ** 2)
        self.filled = [len(_filled(cells)) for cells in self.rows]
        typical = [count for count, each in zip(self.filled, self.numbers, strict=True) if each == self.numeric]
        self.width = Counter(typical).most_common(1)[0][0]

    def first_data_row(self) -> int:
        """The first typical row, or one above it that is data with a gap or a typo, so that it is checked as data."""
        if not self.numeric:
            return 1
        first = next(k for k, each in enumerate(self.numbers) if each >= self.numeric and self.filled[k] >= self.width)
        if (first == 0 or self.filled[first - 1] < self.width - 1) and self._names_in_numbers(first):
            return first + 1
        while first > 0 and self._is_damaged_data(first - 1):
            first -= 1
        if sum(1 < len(self.numbers[k]) == self.filled[k] for k in range(first - 1)) > 1:
            raise InputError(
                f"A second table starts at line {self.lines[first - 1]}. Keep one table to a file or sheet."
            )
        return first

    def _names_in_numbers(self, row: int) -> bool:
        """0, 1, 2 as pandas names columns, or years above rows that are not."""
        own, *below = (
            [text_of(cells[k]) for k in sorted(self.numeric) if k < len(cells)] for cells in self.rows[row : row + 2]
        )
        years = [all(map(_YEAR.fullmatch, texts)) for texts in (own, *below)]
        return len(own) > 1 and (own == [str(k) for k in range(self.width)] or years == [True, False])

    def _is_damaged_data(self, row: int) -> bool:
        cells, numbers = self.rows[row], len(self.numbers[row] & self.numeric)
        words = [str(cells[k]) for k in self.numeric - self.numbers[row] if k < len(cells) and not is_missing(cells[k])]
        if any(
            count >= self.width and not found
            for count, found in zip(self.filled[:row][-5:], self.numbers[:row][-5:], strict=True)
        ):
            return len(words) <= numbers  # there is a header above it
        return len(words) < numbers and all(re.search(r"\d", word) for word in words)


def _header(above: list[Row], width: int, comments: Collection[int]) -> Row | None:
    """The last row above the data that names its columns. A row of units may lie between."""
    full = [row for row in above if len(_filled(row[1])) >= max(width - 1, min(width, 2))]
    if any(line not in comments and not _are_units(cells) for line, cells in full):
        full = [row for row in full if row[0] not in comments]
    if not full:
        return above[-1] if above and len(_filled(above[-1][1])) > 1 and above[-1][0] not in comments else None
    names, units = (_filled(row[1]) for row in (full[-2:][0], full[-1]))
    named = len(units) <= len(names) == len(set(names)) and not any(map(looks_numeric, names))
    return full[-2:][0] if named and _are_units(units) else full[-1]


def _are_units(cells: list[str]) -> bool:
    texts = _filled(cells)
    return sum(bool(_UNIT.fullmatch(text)) and not re.match(r"\w.* [(\[]", text) for text in texts) > len(texts) / 2
