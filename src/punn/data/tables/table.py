"""A file's table: its columns by name, each checked only when it is asked for."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from punn.data.files import PathLike
from punn.data.tables.binary import OLD_EXCEL, PARQUET, ZIP, SheetGrid, decompressed, parquet_frame
from punn.data.tables.cells import decimal_mark
from punn.data.tables.columns import Cells, Notation, values_of
from punn.data.tables.delimited import TextGrid, decoded
from punn.data.tables.grid import TEXT, Grid
from punn.data.tables.layout import Layout
from punn.data.tables.options import ReadOptions
from punn.data.tables.strays import totals, wordy_rows
from punn.errors import InputError, listed, unknown

AGAIN = " (again)"  # marks a repeated name, which is refused only if that column is used


@dataclass
class Table:
    """`cells` holds every row below the header, as typed. `strays` are the lines that are not data."""

    cells: pd.DataFrame
    places: dict[str, int]  # each column's position in the file
    width: int  # of the file, in columns
    notation: Notation
    has_header: bool = True
    unsettled: dict[int, int] = field(default_factory=dict)  # as from `decimal_mark`
    strays: list[int] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _columns: dict[str, Cells] = field(default_factory=dict)

    @classmethod
    def read(cls, path: PathLike, options: ReadOptions, expected: Collection[str] = ()) -> "Table":
        """`path` may be - for standard input. Names that are `expected` help to find the header."""
        data = decompressed(sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes())
        if data.startswith((ZIP, OLD_EXCEL)):
            return cls._of(SheetGrid(data, options.sheet), options, expected)
        if options.sheet is not None:
            raise InputError("--sheet applies to Excel files, and this is not one.")
        if data.startswith(PARQUET):
            frame = parquet_frame(data).drop(list(options.skip_lines), errors="ignore")
            places = {name: k for k, name in enumerate(frame.columns)}
            return cls(frame, places, len(places), Notation(date_format=options.date_format))
        text = decoded(data, options.encoding)
        del data  # a large file should not be held three times over
        grid = TextGrid(text, options, expected)
        del text
        return cls._of(grid, options, expected)

    @classmethod
    def _of(cls, grid: Grid, options: ReadOptions, expected: Collection[str]) -> "Table":
        layout, commas = Layout(grid, options, expected), grid.separator == ","
        decimal, unsettled = (options.decimal, {}) if options.decimal else decimal_mark(layout.rows, commas)
        cells = grid.body(layout.start, decimal, layout.is_data)
        cells = cells.drop(list(options.skip_lines), errors="ignore") if options.skip_lines else cells
        filled = pd.DataFrame(
            {k: (column.str.strip() != "").to_numpy(bool, na_value=False) for k, column in cells.items()}
        )
        kept = filled.any(axis=1).to_numpy()
        if len(layout.header or ()) == 1:  # an empty line between others is a missing cell
            kept = np.logical_or.accumulate(kept[::-1])[::-1]
        if not kept.all():
            cells, filled = cells[kept], filled[kept]
        strays = {"comments": sorted(layout.comments), **_strays(cells, layout, decimal, options.keep_totals)}
        lines = sorted({line for kind, found in strays.items() for line in found if kind != "comments"})
        places, notices = _named(filled.set_axis(cells.index).drop(lines), cells, layout.header, grid.separator)
        return cls(
            cells.reindex(columns=list(places.values())).astype(TEXT).set_axis(list(places), axis=1),
            places,
            max(len(cells.columns), len(layout.header or ())),
            Notation(decimal, options.decimal is not None or (commas and decimal == "."), options.date_format),
            layout.header is not None,
            unsettled,
            lines,
            [*layout.notices, *(f"Left out line {listed(x)}, as {kind}." for kind, x in strays.items() if x), *notices],
        )

    @property
    def names(self) -> list[str]:
        return list(self.places)

    def require(self, *names: str) -> None:
        for name in (name for name in names if name not in self.places):
            raise unknown("column", name, self.places)

    def __getitem__(self, name: str) -> Cells:
        self.require(name)
        if name + AGAIN in self.places:
            first, second = self.places[name] + 1, self.places[name + AGAIN] + 1
            raise InputError(f"Columns {first} and {second} are both named {name!r}. Rename one.")
        if name not in self._columns:
            cells = self.cells[name].drop(self.strays) if self.strays else self.cells[name]
            unsettled = self.unsettled.get(self.places[name])
            self._columns[name] = Cells(name, cells, self.notation, unsettled)
        return self._columns[name]

    def frame(
        self, names: Sequence[str], categorical: Collection[str] = (), dates: Collection[str] = ()
    ) -> pd.DataFrame:
        """These columns of the rows that are data: as numbers, as categories, or if among `dates` as times."""
        columns = {}
        for name in names:
            if name not in categorical and self[name].holds_numbers:
                columns[name] = self[name].numbers()
                if self[name].unit:
                    self.notices.append(f"Read {name!r} as the numbers shown, without their {self[name].unit!r}.")
                continue
            times = self[name].times() if name in dates and name not in categorical else None
            columns[name] = self[name].levels() if times is None else times
        return pd.DataFrame(columns, self.cells.index.drop(self.strays), copy=False)


def _strays(cells: pd.DataFrame, layout: Layout, decimal: str, keep_totals: bool) -> dict[str, list[int]]:
    numeric = [k for k in layout.units if k in cells.columns]
    if not numeric or len(cells) < 3:
        return {}
    values = pd.DataFrame({k: values_of(cells[k], decimal) for k in numeric}, cells.index, copy=False)
    strays = wordy_rows(cells, values, layout.header)
    if keep_totals:
        return strays
    labels = cells.drop(columns=[k for k in numeric if not values[k].hasnans])
    values = values.dropna(how="all") if values.isna().any(axis=None) else values
    return strays | {"totals (--keep-totals keeps such rows)": totals(labels.loc[values.index], values)}


def _named(
    filled: pd.DataFrame, cells: pd.DataFrame, header: list[str] | None, separator: str
) -> tuple[dict[str, int], list[str]]:
    """The place of each column worth keeping, by its name."""
    if filled.empty:
        raise InputError("The table has no rows of data.")
    shares = filled.mean()
    if header is None:
        usual = [k for k in filled.columns if shares[k] >= 0.5]
        header = [""] * (max(usual, default=0) + 1)
        for count, k in enumerate(usual):
            header[k] = "y" if k == usual[-1] else f"x{count}"
    places, notices = dict[str, int](), []
    for k in range(max(len(header), len(filled.columns))):
        name, share = header[k] if k < len(header) else "", shares.get(k, 0.0)
        while name in places:
            name += AGAIN
        if name:
            places[name] = k
        elif (
            share
            and separator
            and (k >= len(header) or (share < 0.5 and Cells("", cells[k], Notation()).holds_numbers))
        ):
            line = filled[k].idxmax()
            raise InputError(f"Line {line} has an extra cell, in column {k + 1}, which the header does not name.")
        elif share > 0.5 and not (k == 0 and counts_rows(values_of(cells[k].loc[filled.index], "."))):
            places[f"column {k + 1}"] = k
        elif share:
            notices.append(f"Left out column {k + 1}, which has no name.")
    if separator == " " and max(places.values(), default=0) >= len(filled.columns):
        raise InputError(
            f"The header has {len(places)} names, but the rows have fewer cells. Put names with spaces in quotes."
        )
    return places, notices


def counts_rows(values: np.ndarray) -> bool:
    """Whether the values are 1, 2, 3, … or 0, 1, 2, … in some order."""
    ordered = np.sort(values)
    return len(values) > 2 and ordered[0] in (0, 1) and bool((np.diff(ordered) == 1).all())
