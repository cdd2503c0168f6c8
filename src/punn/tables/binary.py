"""Workbooks and Parquet files."""

import io
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pandas as pd

from punn.errors import InputError, unknown
from punn.tables.cells import ALWAYS_MISSING, HEAD_ROWS, Row, looks_numeric


class SheetGrid:
    """One sheet of a workbook: the named one, or the only one that has numbers."""

    separator = ""
    comments: frozenset[int] = frozenset()

    def __init__(self, data: bytes, sheet: str | None) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown("sheet", sheet, book.sheet_names)
            shown = [each.name for each in book.sheets_metadata if "Visible" in str(each.visible).rpartition(".")[2]]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in ([sheet] if sheet else shown)
            }
        except CalamineError as error:
            raise InputError(f"The file is not a workbook that can be read: {error}.") from None
        tables = [
            name for name, rows in sheets.items() if sum(any(map(looks_numeric, row)) for row in rows[:HEAD_ROWS]) > 2
        ]
        if len(tables) > 1:
            raise InputError(f"The sheets {', '.join(map(repr, tables))} all hold numbers. Choose one with --sheet.")
        rows = sheets[tables[0]] if tables else max(sheets.values(), key=len, default=[])
        self._rows = [[cell if type(cell) in (int, float, str) else str(cell) for cell in row] for row in rows]
        self.head = list(enumerate(self._rows[:HEAD_ROWS], 1))

    def rows(self) -> Iterator[Row]:
        return enumerate(self._rows, 1)

    def names(self, row: Row, width: int) -> list[Any]:
        return row[1]

    def body(self, start: int, decimal: str | None) -> pd.DataFrame:
        lines = pd.RangeIndex(start, len(self._rows) + 1, name="line")
        cells = pd.DataFrame(self._rows[start - 1 :], lines, dtype=object)
        return cells.mask(cells.isin(ALWAYS_MISSING)).infer_objects() if decimal else cells


def parquet_frame(data: bytes) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (ValueError, OSError) as error:
        raise InputError(f"The Parquet file cannot be read: {error}") from None
    frame = frame.reset_index(drop=not any(name and name not in frame.columns for name in frame.index.names))
    for name in frame.columns[frame.dtypes == "object"]:  # exact decimals, dates, lists
        frame[name] = frame[name].map(lambda cell: float(cell) if isinstance(cell, Decimal) else str(cell), "ignore")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).rename(columns=str)
