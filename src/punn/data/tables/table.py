"""A file's table: its columns by name, each checked only when it is asked for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from punn.data.files import PathLike
from punn.data.tables.binary import OLD_EXCEL, ZIP, SheetGrid, decompressed, is_parquet, parquet_frame
from punn.data.tables.cells import TELLING_CELLS, Row, decimal_mark, shows_its_mark
from punn.data.tables.columns import Cells, Notation
from punn.data.tables.delimited import TextGrid
from punn.data.tables.grid import TEXT, Grid
from punn.data.tables.layout import Layout
from punn.data.tables.options import ReadOptions
from punn.data.tables.source import Source
from punn.data.tables.strays import wordy_rows
from punn.data.tables.summaries import summaries
from punn.errors import InputError, listed, unknown
from punn.kernels.blocks import Array
from punn.kernels.threads import spread, thread_count

AGAIN = " (again)"  # marks a repeated name, which is refused only if that column is used
_WORTH_THREADS = 100_000  # cells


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
    _columns: dict[int, Cells] = field(default_factory=dict)  # by position, with what has been read from them
    date_formats: dict[str, str] = field(default_factory=dict)  # with which `frame` has read its dates and times
    percentages: Callable[[int], Collection[int]] = lambda place: ()  # the lines where a sheet shows 0.1 as 10%

    @classmethod
    def read(cls, path: PathLike, options: ReadOptions, expected: Collection[str] = ()) -> "Table":
        """`path` may be - for standard input. Names that are `expected` help to find the header."""
        source = decompressed(Source.of(path))
        if source.read(len(ZIP)) in (ZIP, OLD_EXCEL):
            sheet = SheetGrid(source.read(), options.sheet)
            return replace(cls._of(sheet, options, expected), percentages=sheet.percentages)
        if options.sheet is not None:
            raise InputError("--sheet applies to Excel files, and this is not one.")
        if is_parquet(source):
            frame = parquet_frame(source.read()).drop(list(options.skip_lines), errors="ignore")
            places = {name: k for k, name in enumerate(frame.columns)}
            return cls(frame, places, len(places), Notation(date_format=options.date_format))
        return cls._of(TextGrid(source, options, expected), options, expected)

    @classmethod
    def _of(cls, grid: Grid, options: ReadOptions, expected: Collection[str]) -> "Table":
        layout, commas = Layout(grid, options, expected), grid.separator == ","
        decimal, unsettled = (options.decimal, {}) if options.decimal else decimal_mark(layout.rows, commas)
        cells = grid.body(layout.start, decimal, layout.is_data)
        cells = cells.drop(list(options.skip_lines), errors="ignore") if options.skip_lines else cells
        if not options.decimal and (later := _telling_rows(cells, layout)):
            late_decimal, unsettled = decimal_mark([*layout.rows, *later], commas)
            decimal = late_decimal if grid.separator else decimal
        notation = Notation(decimal, options.decimal is not None or (commas and decimal == "."), options.date_format)
        wanted = [k for k, name in enumerate(layout.header or ()) if name in expected] or list(cells.columns)
        numeric = [k for k in wanted if k in layout.units and k in cells.columns]
        columns = _columns_of(cells, numeric, notation)
        # One column with a number in every line shows that none is blank or a note, and the others can stay unread.
        all_numbers = any(columns[k].is_complete for k in numeric)
        if not all_numbers and not (kept := _lines_with_cells(columns, len(cells), layout)).all():
            cells = cells[kept]
            columns = _columns_of(cells, numeric, notation)
        strays = {"comments": sorted(layout.comments)}
        strays |= {} if all_numbers and options.keep_totals else _strays(cells, columns, layout, options.keep_totals)
        if lines := sorted({line for kind, found in strays.items() for line in found if kind != "comments"}):
            columns = _columns_of(cells.drop(lines), numeric, notation)
        if len(cells) == len(lines) or not columns:
            raise InputError("The table has no rows of data.")
        places, notices = _named(columns, layout.header, grid.separator)
        return cls(
            cells.reindex(columns=list(places.values())).astype(TEXT).set_axis(list(places), axis=1),
            places,
            max(len(cells.columns), len(layout.header or ())),
            notation,
            layout.header is not None,
            unsettled,
            lines,
            [*layout.notices, *(f"Left out line {listed(x)}, as {kind}." for kind, x in strays.items() if x), *notices],
            columns,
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
        if (place := self.places[name]) not in self._columns:
            cells = self.cells[name].drop(self.strays) if self.strays else self.cells[name]
            self._columns[place] = Cells(cells, self.notation)
        column = self._columns[place]
        column.name, column.unsettled = name, self.unsettled.get(place)
        return column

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
            columns[name] = times.values if times else self[name].levels()
            self.date_formats[name] = times.format if times else ""
        return pd.DataFrame(
            columns, self.cells.index.drop(self.strays) if self.strays else self.cells.index, copy=False
        )


def _telling_rows(cells: pd.DataFrame, layout: Layout) -> list[Row]:
    """For each column whose first rows do not show its decimal mark, a later cell of each kind that bears on it."""
    rows = []
    for place in (place for place in layout.units if place in cells.columns and cells.index[-1] > layout.rows[-1].line):
        head = [row.cells[place] for row in layout.rows if place < len(row.cells)]
        if any(map(shows_its_mark, head)):
            continue
        column = cells[place].astype(TEXT)
        if not any(column.str.contains(mark, regex=False).any() for mark in ".,"):
            continue
        for pattern in TELLING_CELLS:
            found = column[column.str.contains(pattern, na=False)][:1]
            rows += [Row(line, [*[""] * place, cell]) for line, cell in found.items()]
    return rows


def _columns_of(cells: pd.DataFrame, numeric: list[int], notation: Notation) -> dict[int, Cells]:
    """The `numeric` ones are read at once, on every core."""
    columns = {k: Cells(column, notation) for k, column in cells.items()}
    spread(lambda k: columns[k].read_ahead(), numeric, thread_count(-1) if cells.size > _WORTH_THREADS else 1)
    return columns


def _lines_with_cells(columns: dict[int, Cells], count: int, layout: Layout) -> Array:
    kept = np.any([np.zeros(count, bool), *(column.filled for column in columns.values())], axis=0)
    if len(layout.header or ()) == 1:  # an empty line between others is a missing cell
        return np.logical_or.accumulate(kept[::-1])[::-1]
    return kept


def _strays(cells: pd.DataFrame, columns: dict[int, Cells], layout: Layout, keep_totals: bool) -> dict[str, list[int]]:
    numeric = [k for k in layout.units if k in cells.columns]
    if not numeric or len(cells) < 3:
        return {}
    values = pd.DataFrame({k: columns[k].values for k in numeric}, cells.index, copy=False)
    all_numbers = any(columns[k].is_complete for k in numeric)
    strays = {} if all_numbers else wordy_rows(cells, values, layout.header)
    if keep_totals:
        return strays
    labels = cells.drop(columns=[k for k in numeric if columns[k].is_complete or not values[k].hasnans])
    values = values if all_numbers else values.dropna(how="all")
    labels = labels if len(labels) == len(values) else labels.loc[values.index]
    return strays | {"totals (--keep-totals keeps such rows)": summaries(labels, values)}


def _named(columns: dict[int, Cells], header: list[str] | None, separator: str) -> tuple[dict[str, int], list[str]]:
    """The place of each column worth keeping, by its name."""
    if header is None:
        usual = [k for k, column in columns.items() if column.filled.mean() >= 0.5]
        header = [""] * (max(usual, default=0) + 1)
        for count, k in enumerate(usual):
            header[k] = "y" if k == usual[-1] else f"x{count}"
    places, notices = dict[str, int](), []
    for k in range(max(len(header), len(columns))):
        name = header[k] if k < len(header) else ""
        share = columns[k].filled.mean() if not name and k in columns else 0.0
        while name in places:
            name += AGAIN
        if name:
            places[name] = k
        elif share and separator and (k >= len(header) or (share < 0.5 and columns[k].holds_numbers)):
            line = columns[k].cells.index[columns[k].filled.argmax()]
            raise InputError(f"Line {line} has an extra cell, in column {k + 1}, which the header does not name.")
        elif share > 0.5 and not (k == 0 and counts_rows(columns[k].values)):
            places[f"column {k + 1}"] = k
        elif share:
            notices.append(f"Left out column {k + 1}, which has no name.")
    if separator == " " and max(places.values(), default=0) >= len(columns):
        raise InputError(
            f"The header has {len(places)} names, but the rows have fewer cells. Put names with spaces in quotes."
        )
    return places, notices


def counts_rows(values: np.ndarray) -> bool:
    """Whether the values are 1, 2, 3, … or 0, 1, 2, … in some order."""
    ordered = np.sort(values)
    return len(values) > 2 and ordered[0] in (0, 1) and bool((np.diff(ordered) == 1).all())
