"""Where a table's header is and where its numbers start, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from punn.columns import MAX_COLUMNS
from punn.errors import InputError
from punn.tables.cells import is_missing, looks_numeric, number_in
from punn.tables.sources import Row, SheetGrid, TextGrid

_RULER = re.compile(r"[-=_:+|#\s]*")
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/°%²³].*|\S{0,4}")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    start: int  # the first line of data
    notices: list[str]


def text_of(cell: Any) -> str:
    """A cell as a name: on one line, and without the apostrophe that keeps a spreadsheet from running it."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return re.sub(r"^'(?=[-=+@])", "", " ".join(text.split()))


def find_layout(grid: TextGrid | SheetGrid, header_row: int | None) -> Layout:
    rows = [(line, cells) for line, cells in grid.head if not all(_RULER.fullmatch(str(cell)) for cell in cells)]
    if not rows:
        raise InputError("The table is empty.")
    if (widest := max(len(_filled(cells)) for _, cells in rows)) > MAX_COLUMNS:
        raise InputError(f"The table has {widest:,} columns, and the limit is {MAX_COLUMNS:,}.")
    rows = rows[: max(30, 20_000 // widest)]
    numbers = [frozenset(k for k, cell in enumerate(cells) if looks_numeric(cell)) for _, cells in rows]
    patterns = Counter(each for each in numbers if each) or Counter([frozenset[int]()])
    numeric = max(patterns, key=lambda each: patterns[each] * len(each) ** 2)
    typical = [cells for (_, cells), each in zip(rows, numbers, strict=True) if each == numeric]
    width = Counter(len(_filled(cells)) for cells in typical).most_common(1)[0][0]
    if header_row == 0:
        return Layout(None, rows[0][0], [])
    if header_row is not None:
        first = next((k + 1 for k, (line, _) in enumerate(rows) if line == header_row), None)
        if first is None:
            raise InputError(f"Line {header_row} holds no header.")
        above = [rows[first - 1]]
    else:
        first = _first_data_row(rows, numbers, numeric, width) if numeric else 1
        if (
            sum(
                len(each) > 1 and len(each) == len(_filled(row[1]))
                for row, each in zip(rows[: max(0, first - 1)], numbers, strict=False)
            )
            > 1
        ):
            raise InputError(f"A second table starts at line {rows[first - 1][0]}. Keep one table to a file or sheet.")
        above = rows[:first]
    if first >= len(rows):
        raise InputError(
            "The table has a header but no rows." if len(rows) == 1 or header_row else "The table has no numbers."
        )
    header, notices = _header(grid, above, width, rows[first][1])
    return Layout(header and [text_of(cell) for cell in header], rows[first][0], notices)


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if str(cell).strip()]


def _first_data_row(rows: list[Row], numbers: list[frozenset[int]], numeric: frozenset[int], width: int) -> int:
    """The first typical row, or one above it that is data with a gap or a typo, so that it is checked as data."""
    first = next(k for k, each in enumerate(numbers) if each >= numeric and len(_filled(rows[k][1])) >= width)
    cells = rows[first][1]
    names = [(number_in(cell, ".") or (None, ""))[:2] for cell in _filled(cells)]
    if names == [(k, "") for k in range(len(names))] and len(names) > 1 and first == 0:  # as pandas names columns
        return 1
    while first > 0:
        cells, shared = rows[first - 1][1], len(numbers[first - 1] & numeric)
        words = sum(k < len(cells) and not is_missing(cells[k]) and k not in numbers[first - 1] for k in numeric)
        titled = first > 1 and len(_filled(rows[first - 2][1])) >= width
        if not (words < shared or (words == shared and titled) or (not words and titled)):
            break
        first -= 1
    return first


def _header(
    grid: TextGrid | SheetGrid, above: list[Row], width: int, data: list[Any]
) -> tuple[list[Any] | None, list[str]]:
    """The last row above the data that names its columns. A row of units may lie between."""
    named = [(row[0], grid.names(row, width)) for row in above]
    full = [(line, cells) for line, cells in named if len(_filled(cells)) >= max(width - 1, min(width, 2))]
    if not full:
        if named and len(_filled(named[-1][1])) > 1 and not str(above[-1][1][0]).startswith("#"):
            return named[-1][1], []
        return None, ["No header was found, so the columns are named x0, x1, … and the last is y."]
    line, header = full[-1]
    if len(full) > 1 and len(_filled(full[-2][1])) >= len(_filled(header)) and _are_units(header, full[-2][1]):
        line, header = full[-2]
    skipped = [str(other) for other, _ in named if other != line]
    return header, [f"The header is line {line}. Skipped as titles or units: line {', '.join(skipped[:8])}."] * bool(
        skipped
    )


def _are_units(cells: list[Any], names: list[Any]) -> bool:
    texts = [text_of(cell) for cell in _filled(cells)]
    bracketed = any(text[0] in "([" for text in texts)
    return len(_filled(names)) == len(set(_filled(names))) and (
        bracketed or len(set(texts)) < len(texts) or sum(bool(_UNIT.fullmatch(text)) for text in texts) > len(texts) / 2
    )
