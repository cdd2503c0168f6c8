"""A table's cells under their names, checked column by column when they are asked for."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from punn.columns import MAX_LEVELS
from punn.dataset import RowNames, spelling
from punn.errors import InputError, listed, unknown
from punn.files import PathLike
from punn.tables.binary import SheetGrid, parquet_frame
from punn.tables.cells import (
    ALWAYS_MISSING,
    MARK_NAMES,
    Number,
    ambiguous,
    decimal_mark,
    is_missing,
    number_in,
    text_of,
)
from punn.tables.delimited import TextGrid, decoded
from punn.tables.layout import Grid, find_layout
from punn.tables.naming import named_places
from punn.tables.options import ReadOptions
from punn.tables.strays import stray_rows

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass
class Table:
    """`cells` holds every row below the header, as parsed. `strays` are the lines that are not data."""

    cells: pd.DataFrame
    places: dict[str, int]  # each column's position in the file
    read_texts: Callable[[], pd.DataFrame]
    decimal: str = "."
    trust_grouping: bool = False
    strays: list[int] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: PathLike, options: ReadOptions, expected: Sequence[str] = ()) -> "Table":
        """`path` may be - for standard input. Names that are `expected` help to find the header."""
        data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
        if options.sheet is not None and not data.startswith(_WORKBOOK_SIGNATURES):
            raise InputError("--sheet applies to Excel files, and this is not one.")
        if data.startswith(b"PAR1"):
            frame = parquet_frame(data)
            return cls(frame, {name: k for k, name in enumerate(frame.columns)}, lambda: frame)
        if data.startswith(_WORKBOOK_SIGNATURES):
            return cls._of(SheetGrid(data, options.sheet), options, expected)
        text = decoded(data, options.encoding)
        del data  # a large file should not be held three times over
        grid = TextGrid(text, options, expected)
        del text
        return cls._of(grid, options, expected)

    @classmethod
    def _of(cls, grid: Grid, options: ReadOptions, expected: Sequence[str]) -> "Table":
        layout = find_layout(grid, options.header_row, expected)
        rows = [row for row in grid.head if row[0] >= layout.start and row[0] not in grid.comments]
        rows = rows[: max(10, 5000 // len(layout.header or grid.head[-1][1] or [0]))]
        sample = ((line, k, cell) for line, cells in rows for k, cell in enumerate(cells))
        decimal = options.decimal or decimal_mark(sample, grid.separator == ",")
        cells = _without_blank_rows(grid.body(layout.start, decimal))
        strays, stray_notices = stray_rows(cells, layout.header, decimal, options.keep_totals)
        comments = sorted(line for line in grid.comments if line > layout.start)
        stray_notices += [f"Skipped line {listed(comments)}, as comments."] * bool(comments)
        places, name_notices = named_places(cells.drop(strays) if strays else cells, layout.header, grid)

        def named(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.reindex(columns=list(places.values())).set_axis(list(places), axis=1)

        table = cls(
            named(cells),
            places,
            lambda: _without_empty_lines(named(grid.body(layout.start, None))),
            decimal,
            options.decimal is not None or (grid.separator == "," and decimal == "."),
            strays,
            [*layout.notices, *stray_notices, *name_notices],
        )
        table._blank_short_rows(grid)
        return table

    @property
    def names(self) -> list[str]:
        return list(self.places)

    @cached_property
    def texts(self) -> pd.DataFrame:
        """The cells as they were typed."""
        return self.read_texts()

    def rename(self, old: str, new: str) -> None:
        self.texts, self.cells = (frame.rename(columns={old: new}) for frame in (self.texts, self.cells))
        self.places = {new if name == old else name: place for name, place in self.places.items()}

    def require(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.places:
                raise unknown("column", name, self.places)

    def frame(self, names: Sequence[str], categorical: Sequence[str] = ()) -> pd.DataFrame:
        """These columns of the rows that are data, as numbers or as categories."""
        self.require([*names, *categorical])
        columns = {name: self._categories(name) if name in categorical else self._column(name) for name in names}
        return pd.DataFrame(columns, self._data(self.cells.index.to_series()).index, copy=False)

    def _data(self, cells: pd.Series) -> pd.Series:
        return cells.drop(self.strays) if self.strays else cells

    def _blank_short_rows(self, grid: Grid) -> None:
        """In a line with too few cells, it is not known which one is missing."""
        last = self.cells.iloc[:, -1]
        if isinstance(grid, TextGrid) and last.hasnans and last.notna().mean() > 0.5:
            suspects, width = set(last.index[last.isna()]) - set(self.strays), max(self.places.values()) + 1
            if short := [line for line, cells in grid.rows() if line in suspects and len(cells) < width]:
                self.strays += short
                self.notices.append(f"Left out {RowNames(None, 'line')(np.array(short))}: too few cells.")

    def _categories(self, name: str) -> pd.Series:
        cells = self._data(self.texts[name].reindex(self.cells.index))
        texts = {cell: re.sub(r"^(-?\d+)\.0*$", r"\1", text_of(cell)) for cell in cells.dropna().unique().tolist()}
        levels = {cell: None if text in ALWAYS_MISSING else text for cell, text in texts.items()}
        cells, usual = cells.map(levels), dict[str, tuple[str, int]]()
        counts = cells.value_counts()
        for level, count in counts.items() if len(counts) <= 2 * MAX_LEVELS else ():
            common, times = usual.setdefault(spelling(level), (level, count))
            if 2 * count <= times:
                self.notices.append(f"Read {level!r} in {name!r} as {common!r}, its usual spelling.")
                cells = cells.mask(cells == level, common)
            elif level != common:
                self.notices.append(f"Kept {level!r} and {common!r} in {name!r} as different levels.")
        return cells.astype("category")

    def _column(self, name: str) -> pd.Series:
        cells = self._data(self.cells[name])
        if cells.dtype.kind not in "iuf":
            counts = cells[cells.notna()].astype(object).value_counts(sort=False)
            numbers = {cell: number_in(cell, self.decimal) for cell in counts.index if not is_missing(cell)}
            if not self._holds_numbers(numbers, counts):
                return self._categories(name)
            self._check_numbers(name, cells, numbers, counts)
            cells = cells.astype(object).map({cell: number.value for cell, number in numbers.items() if number})
        values = cells.astype(float)
        if np.isinf(values).any():
            raise InputError(f"{self._where(name, np.isinf(values))}: the value is infinite.")
        return values

    def _holds_numbers(self, numbers: dict[object, Number | None], counts: pd.Series) -> bool:
        """Codes such as 1A and 2B are not numbers. A few plain numbers among words make it a damaged column."""
        other = "," if self.decimal == "." else "."
        found = {cell: each for cell, own in numbers.items() if (each := own or number_in(cell, other))}
        units = counts[list(found)].groupby([each.unit for each in found.values()]).sum() if found else counts
        coded = units.max() < 0.7 * units.sum()
        plain = [
            cell
            for cell, each in found.items()
            if not (coded and each.unit and re.fullmatch(r"\d+[^\W\d]+", str(cell)))
        ]
        fractions = sum(found[cell].value % 1 != 0 for cell in plain)
        return not numbers or fractions > 1 or counts[plain].sum() >= 0.25 * counts[list(numbers)].sum()

    def _check_numbers(
        self, name: str, cells: pd.Series, numbers: dict[object, Number | None], counts: pd.Series
    ) -> None:
        units = Counter[str]()
        for cell, number in numbers.items():
            units[number.unit if number else ""] += counts[cell]
        unit = units.most_common(1)[0][0] if units else ""
        trusted = self.trust_grouping or any(number and number.grouping == "sure" for number in numbers.values())
        for cell, number in numbers.items():
            if number is None or number.unit != unit:
                remedy = "If that line is the header, say so with --header-row." * (cells.iloc[0] == cell)
                remedy = (
                    f"Correct it. To fit, you can also --ignore the column or make it --categorical. {remedy}".strip()
                )
                raise InputError(
                    f"{self._where(name, cells == cell)}: {cell!r} is not a number like the others, which have "
                    f"a decimal {MARK_NAMES[self.decimal]}. {remedy}"
                )
            if number.grouping == "unsure" and not trusted:
                raise ambiguous(cell, self._where(name, cells == cell))
        if unit:
            self.notices.append(f"Read {name!r} as the numbers shown, without their {unit!r}.")

    def _where(self, name: str, faulty: pd.Series) -> str:
        return f"{RowNames.of(self.cells).noun.capitalize()} {faulty.idxmax()}, column {name!r}"


def _without_empty_lines(texts: pd.DataFrame) -> pd.DataFrame:
    """In a table of one column, an empty line between others is a row with a missing cell."""
    empty = (texts.isna() | (texts == "")).all(axis=1)
    return texts[~(empty[::-1].cummin()[::-1] if len(texts.columns) == 1 else empty)]


def _without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    words = [name for name, column in cells.items() if column.dtype.kind not in "iufb"]
    for name in words:
        cells[name] = cells[name].mask(cells[name].astype(str).str.strip() == "")
    blank = cells.isna().all(axis=1)
    return cells[~blank] if blank.any() else cells
