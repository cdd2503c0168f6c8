"""Files as grids of cells. Libraries do the decoding, delimiting and parsing."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from punn.errors import InputError, unknown
from punn.files import PathLike
from punn.tables.cells import ALWAYS_MISSING, looks_numeric

Row = tuple[int, list[Any]]  # a line number and its cells

HEAD_ROWS = 300
_SAMPLE_CHARACTERS, _CHUNK_ROWS = 8000, 50_000
_SEPARATORS = (",", ";", "\t", "|", "")  # with none, blanks separate the cells
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_COMMENT = re.compile(r"(?:#(?!\d|[A-Z/0]+[!?]?(?:[,;\t\n]|$))|//|%)")  # not #12, and not Excel's #N/A


@dataclass(frozen=True)
class ReadOptions:
    """Each overrides what would be detected. `header_row` counts from 1, and 0 means that there is none."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is . or , and not {self.decimal!r}.")


def read_bytes(path: PathLike) -> bytes:
    return sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()


def decoded(data: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read the file as {encoding}: {error}.") from None
    from charset_normalizer import from_bytes

    match = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10.0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")
    return str(match)


class TextGrid:
    """Delimited or aligned text. A separator of " " stands for any run of blanks."""

    def __init__(self, text: str, separator: str | None) -> None:
        if "\0" in text:
            raise InputError("The file is binary, or is text in an encoding that --encoding must name.")
        self._data = text.removeprefix("\ufeff").rstrip("\x1a").encode()
        self.separator = _SEPARATOR_NAMES.get(separator or "", separator) or self._detected_separator()
        if len(self.separator) != 1:
            raise InputError(f"The separator is one character, 'tab' or 'space', and not {separator!r}.")
        self.head = list(islice(self.rows(), HEAD_ROWS))

    def lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._data), encoding="utf-8")

    def _detected_separator(self) -> str:
        start = self.lines().read(_SAMPLE_CHARACTERS).splitlines(keepends=True)
        sample = "".join(line for line in start if not _COMMENT.match(line))
        if len(marks := set(re.findall(r"[,;\t| ]", "".join(start[1:])))) == 1 and marks <= set(start[0]):
            return marks.pop()  # nothing to detect, and importing the detector takes longer than a small fit
        from clevercsv import Detector

        dialect = Detector().detect(sample, delimiters=_SEPARATORS)
        return (dialect and dialect.delimiter) or " "

    def rows(self) -> Iterator[Row]:
        if self.separator == " ":
            for line, text in enumerate(self.lines(), 1):
                yield line, [cell.strip('"') for cell in re.findall(r'"[^"]*"|[^ \t\n]+', text)]
            return
        reader, line = csv.reader(self.lines(), delimiter=self.separator, skipinitialspace=True), 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"Line {line} cannot be read: {error}. Is a quotation mark left open?") from None

    def names(self, row: Row, width: int) -> list[Any]:
        """A header's cells. In aligned text, names with single spaces in them stay whole."""
        line, cells = row
        if self.separator == " ":
            text = next(islice(self.lines(), line - 1, None)).strip().lstrip("#%/ ")
            splits = (r"\s+", r"\s{2,}|\t", r"\s+(?![(\[])")
            cells = next((found for split in splits if len(found := re.split(split, text)) == width), cells)
            return [cell.strip('"') for cell in cells]
        return [re.sub(r"^(#|//|%)\s*(?=\S)", "", cells[0]), *cells[1:]] if cells else cells

    def body(self, start: int, decimal: str | None) -> pd.DataFrame:
        """The cells from line `start` on, indexed by line. With no decimal mark they stay text."""
        comments = [k for k, text in enumerate(self.lines(), 1) if _COMMENT.match(text)] if self._has_comments else []
        width, source = (
            max(len(cells) for line, cells in self.head if line >= start and line not in comments),
            self.lines(),
        )
        for _ in range(start - 1):
            source.readline()
        skipped = [line for line in comments if line >= start]
        typed = {"decimal": decimal, "na_values": ALWAYS_MISSING}
        try:
            chunks = pd.read_csv(
                source,
                sep=r"\s+" if self.separator == " " else self.separator,
                header=None,
                names=range(width),
                skiprows=[line - start for line in skipped],
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                low_memory=False,
                chunksize=_CHUNK_ROWS,
                **typed if decimal else {"dtype": str},
            )
            cells = pd.concat(chunks)
        except pd.errors.ParserError:
            long = next(
                (line for line, cells in self.rows() if len(cells) > width and line >= start and line not in skipped),
                None,
            )
            cause = (
                f"Line {long} has more cells than the lines before it." if long else "A quotation mark is left open."
            )
            raise InputError(cause) from None
        lines = pd.RangeIndex(start, start + len(cells) + len(skipped)).difference(skipped)
        if b'"' in self._data:  # a quoted cell may span lines
            counted = [line for line, _ in self.rows() if line >= start and line not in skipped]
            lines = pd.Index(counted) if len(counted) == len(cells) else lines
        return cells.set_axis(lines.rename("line"))

    @property
    def _has_comments(self) -> bool:
        return any(mark in self._data for mark in (b"#", b"%", b"//"))


class SheetGrid:
    """One sheet of a workbook: the named one, or the first that has numbers."""

    separator = ""

    def __init__(self, data: bytes, sheet: str | None) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown("sheet", sheet, book.sheet_names)
            shown = [each.name for each in book.sheets_metadata if "Visible" in str(each.visible).rpartition(".")[2]]
            sheets = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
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
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).rename(columns=str)
