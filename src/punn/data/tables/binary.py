"""Compressed files, workbooks and Parquet files."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from punn.data.tables.cells import Row, any_number_in
from punn.data.tables.grid import Grid
from punn.data.tables.source import Source
from punn.data.times import without_periods
from punn.errors import InputError, listed, unknown

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # in a number format, where a % does not multiply by 100
_SAMPLE_ROWS = 300  # in which a sheet that holds a table shows numbers


def _unzipped(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if {"[Content_Types].xml", "mimetype"} & set(names):  # a workbook
            return data
        if len(names) != 1:
            raise InputError(f"The archive must hold one table, and it holds: {listed(names) or 'nothing'}.")
        return archive.read(names[0])


_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    **dict.fromkeys((b"BZh%d1AY&SY" % level for level in range(1, 10)), bz2.decompress),
    b"\xfd7zXZ": lzma.decompress,
    b"\x28\xb5\x2f\xfd": lambda data: pa.input_stream(pa.py_buffer(data), compression="zstd").read(),
    ZIP: _unzipped,
}


def decompressed(source: Source) -> Source:
    expansions = (expand for start, expand in _DECOMPRESSORS.items() if source.read(len(start)) == start)
    try:
        return next((Source(expand(source.read())) for expand in expansions), source)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"The file is compressed, and cannot be read: {error}.") from None


class SheetGrid(Grid):
    """One sheet of a workbook: the named one, or the only one that has numbers."""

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
        tables = [name for name, rows in sheets.items() if _holds_numbers(rows)]
        if len(tables) > 1:
            raise InputError(f"The sheets {', '.join(map(repr, tables))} all hold numbers. Choose one with --sheet.")
        self._data, self._name = (
            data,
            tables[0] if tables else max(sheets, key=lambda name: len(sheets[name]), default=""),
        )
        self._rows = sheets.get(self._name, [])

    def percentages(self, place: int) -> list[int]:
        """The lines in which this column shows a number as a percentage. Only .xlsx and .xlsm files say."""
        from openpyxl import load_workbook

        try:
            with warnings.catch_warnings(action="ignore"):  # of features that it would not save
                sheet = load_workbook(io.BytesIO(self._data), read_only=True, data_only=True)[self._name]
        except (zipfile.BadZipFile, KeyError, OSError, ValueError):
            return []
        sheet.reset_dimensions()
        cells = (cell for (cell,) in sheet.iter_rows(min_col=place + 1, max_col=place + 1) if cell.data_type == "n")
        return [cell.row for cell in cells if "%" in _LITERAL.sub("", cell.number_format or "")]

    def rows(self) -> Iterator[Row]:
        for line, cells in enumerate(self._rows, 1):
            yield Row(line, [cell if type(cell) in (int, float, str) else str(cell) for cell in cells])


def _holds_numbers(rows: list[list[Any]]) -> bool:
    return sum(any(map(any_number_in, row)) for row in islice(rows, _SAMPLE_ROWS)) > 2


def is_parquet(source: Source) -> bool:
    """A text may start with the same letters. Parquet's next byte opens a record, and is no letter or separator."""
    start = source.read(5)
    return start[:4] == b"PAR1" and start[4:] < b" " and not start[4:].isspace()


def parquet_frame(data: bytes) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (ValueError, OSError) as error:
        raise InputError(f"The Parquet file cannot be read: {error}") from None
    frame = frame.reset_index(drop=not any(name and name not in frame.columns for name in frame.index.names))
    for name in frame.columns[frame.dtypes == "object"]:  # exact decimals, dates, lists
        frame[name] = frame[name].map(lambda cell: float(cell) if isinstance(cell, Decimal) else str(cell), "ignore")
    for name in frame.columns:
        frame[name] = without_periods(frame[name])
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).rename(columns=str)
