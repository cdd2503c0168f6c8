"""A table's cells under their names, checked column by column when they are asked for."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from punn.columns import MAX_LEVELS
from punn.dataset import RowNames, spelling
from punn.errors import InputError, unknown
from punn.files import PathLike
from punn.tables.cells import ALWAYS_MISSING, MARK_NAMES, Number, ambiguous, decimal_mark, is_missing, number_in
from punn.tables.layout import find_layout, text_of
from punn.tables.sources import ReadOptions, SheetGrid, TextGrid, decoded, parquet_frame, read_bytes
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
    def read(cls, path: PathLike, options: ReadOptions) -> "Table":
        """`path` may be - for standard input. The kind of file is told by its content."""
        data = read_bytes(path)
        if options.sheet is not None and not data.startswith(_WORKBOOK_SIGNATURES):
            raise InputError("--sheet applies to Excel files, and this is not one.")
        if data.startswith(b"PAR1"):
            frame = parquet_frame(data)
            return cls(frame, {name: k for k, name in enumerate(frame.columns)}, lambda: frame)
        if data.startswith(_WORKBOOK_SIGNATURES):
            return cls._of(SheetGrid(data, options.sheet), options)
        text = decoded(data, options.encoding)
        del data  # a large file should not be held three times over
        grid = TextGrid(text, options.separator)
        del text
        return cls._of(grid, options)

    @classmethod
    def _of(cls, grid: TextGrid | SheetGrid, options: ReadOptions) -> "Table":
        layout = find_layout(grid, options.header_row)
        rows = [row for row in grid.head if row[0] >= layout.start]
        rows = rows[: max(10, 5000 // len(rows[0][1]))]
        sample = ((line, k, cell) for line, cells in rows for k, cell in enumerate(cells))
        decimal = options.decimal or decimal_mark(sample, grid.separator == ",")
        cells = _without_blank_rows(grid.body(layout.start, decimal))
        strays, stray_notices = stray_rows(cells, layout.header, decimal)
        places, name_notices = _named_places(cells.drop(strays) if strays else cells, layout.header, grid)

        def named(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.reindex(columns=list(places.values())).set_axis(list(places), axis=1)

        table = cls(
            named(cells),
            places,
            lambda: named(grid.body(layout.start, None).loc[cells.index]),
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

    def _blank_short_rows(self, grid: TextGrid | SheetGrid) -> None:
        """In a line with too few cells, it is not known which one is missing."""
        last = self.cells.iloc[:, -1]
        if isinstance(grid, TextGrid) and last.hasnans and last.notna().mean() > 0.5:
            suspects, width = set(last.index[last.isna()]) - set(self.strays), max(self.places.values()) + 1
            if short := [line for line, cells in grid.rows() if line in suspects and len(cells) < width]:
                self.strays += short
                self.notices.append(f"Left out {RowNames(None, 'line')(np.array(short))}: too few cells.")

    def _categories(self, name: str) -> pd.Series:
        cells = self._data(self.texts[name])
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
        coded = len({each.unit for each in found.values()}) > 1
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
                raise InputError(
                    f"{self._where(name, cells == cell)}: {cell!r} is not a number like the others, which have "
                    f"a decimal {MARK_NAMES[self.decimal]}. Correct it, or use --ignore or --categorical."
                )
            if number.grouping == "unsure" and not trusted:
                raise ambiguous(cell, self._where(name, cells == cell))
        if unit:
            self.notices.append(f"Read {name!r} as the numbers shown, without their {unit!r}.")

    def _where(self, name: str, faulty: pd.Series) -> str:
        return f"{RowNames.of(self.cells).noun.capitalize()} {faulty.idxmax()}, column {name!r}"


def _without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    words = [name for name, column in cells.items() if column.dtype.kind not in "iufb"]
    for name in words:
        cells[name] = cells[name].mask(cells[name].astype(str).str.strip() == "")
    blank = cells.isna().all(axis=1)
    return cells[~blank] if blank.any() else cells


def _named_places(
    cells: pd.DataFrame, header: list[str] | None, grid: TextGrid | SheetGrid
) -> tuple[dict[str, int], list[str]]:
    """A name for each column worth keeping."""
    filled = cells.notna().mean()
    if header is None:
        usual = [k for k in cells.columns if filled[k] >= 0.5]
        header = [""] * (max(usual, default=0) + 1)
        for count, k in enumerate(usual):
            header[k] = "y" if k == usual[-1] else f"x{count}"
    places, notices = dict[str, int](), []
    for k in range(max(len(header), len(cells.columns))):
        name, share = header[k] if k < len(header) else "", filled.get(k, 0.0)
        if name in places:
            raise InputError(f"Columns {places[name] + 1} and {k + 1} are both named {name!r}. Rename one.")
        if name:
            places[name] = k
        elif (
            share
            and isinstance(grid, TextGrid)
            and (k >= len(header) or (share < 0.5 and cells[k].dtype.kind in "iuf"))
        ):
            line = cells[k].first_valid_index()
            raise InputError(f"Line {line} has an extra cell, in column {k + 1}, which the header does not name.")
        elif share > 0.5 and not (k == 0 and is_counter(cells[k])):
            places[f"column {k + 1}"] = k
        elif share:
            notices.append(f"Left out column {k + 1}, which has no name.")
    if not places or not len(cells):
        raise InputError("The table has no rows of data.")
    if (
        isinstance(grid, TextGrid)
        and max(places.values()) > max(cells.columns[filled > 0], default=0)
        and grid.separator == " "
    ):
        raise InputError(
            f"The header has {len(places)} names, but the rows have fewer cells. Put names with spaces in quotes."
        )
    return places, notices


def is_counter(cells: pd.Series) -> bool:
    """Whether a column only numbers its rows."""
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    return len(values) > 2 and bool((values % 1 == 0).all() and len(np.unique(values)) == len(values))
