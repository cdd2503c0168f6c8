"""Text files as grids of cells. Libraries do the decoding, delimiting and parsing."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from punn.data.tables.cells import Row
from punn.data.tables.grid import Grid
from punn.data.tables.options import ReadOptions
from punn.data.tables.source import Source
from punn.errors import InputError

_SAMPLE_CHARACTERS = 8000
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_ONE_COLUMN = "\x1f"  # a separator that no line has
_END_OF_FILE, _QUOTE = b'\x1a"'  # old instruments still write the first
_COMMENT_MARKS = ("#", "%", "//")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_NUMBER = r"[-+]?[\d.]+(,\d+)?"
_DECIMAL_COMMAS = re.compile(rf"^(?=.*,)[ \t]*({_NUMBER}[ \t;|]+)+{_NUMBER}[ \t;]*$|;[-+]?\d+,\d+;", re.MULTILINE)


class TextGrid(Grid):
    """Delimited or aligned text."""

    def __init__(self, source: Source, options: ReadOptions, expected: Collection[str]) -> None:
        self._source = source.in_utf8(options.encoding)
        self._rare = {byte for block in self._source.blocks() for byte in (0, _END_OF_FILE, _QUOTE) if byte in block}
        if 0 in self._rare:
            raise InputError("The file is binary, or is text in an encoding that --encoding must name.")
        self._marks = {None: _COMMENT_MARKS, "none": (), "": ()}.get(options.comment, (str(options.comment),))
        given = options.separator
        self.separator = _SEPARATOR_NAMES.get(given, given) if given else self._detected(options, expected)
        if len(self.separator) != 1 or not self.separator.isascii() or self.separator in '"\r\n':
            raise InputError(f"The separator is one ASCII character, 'tab' or 'space', and not {given!r}.")

    def _lines(self, start: int = 1) -> Iterator[str]:
        with io.TextIOWrapper(self._source.open(), encoding="utf-8-sig") as file:
            yield from filter(None, (line.rstrip(chr(_END_OF_FILE)) for line in islice(file, start - 1, None)))

    def _detected(self, options: ReadOptions, expected: Collection[str]) -> str:
        start = "".join(islice(self._lines(options.header_row or 1), 1000))[:_SAMPLE_CHARACTERS].splitlines(True) or [
            ""
        ]
        if start[0].strip('"\n ') in expected:
            return _ONE_COLUMN
        if len(marks := set(re.findall(r"[,;\t| ]", "".join(start[1:])))) == 1 and marks <= set(start[0]):
            return marks.pop()  # nothing to detect, and importing the detector takes longer than a small fit
        from clevercsv import Detector

        unmarked = [line for line in start if not line.startswith(self._marks)]
        sample = "".join(unmarked if len(unmarked) > 1 else start)
        comma = [] if (options.decimal == "," and '"' not in sample) or _DECIMAL_COMMAS.search(sample) else [","]
        dialect = Detector().detect(sample, delimiters=[*comma, ";", "\t", "|", ""])
        return (dialect and dialect.delimiter) or " "

    def rows(self) -> Iterator[Row]:
        lines = enumerate(self._lines(), 1)
        for line, text in lines:
            marked = text.startswith(self._marks) and not _SPREADSHEET_ERROR.match(text)
            mark = next(filter(text.startswith, self._marks)) if marked else ""
            if self.separator == " ":
                yield Row(line, [cell.strip('"') for cell in re.findall(r'"[^"]*"|[^ \t\n]+', text)], mark)
            else:  # a quotation mark in a comment reaches no further than its line
                yield Row(line, self._record(line, text, None if marked else lines), mark)

    def _record(self, line: int, text: str, later: Iterator[tuple[int, str]] | None) -> list[str]:
        """The cells that start on this line. One in quotes may take up `later` lines."""
        taken = [text]

        def source() -> Iterator[str]:
            yield text
            for _, more in later or ():
                taken.append(more)
                yield more
            if later:
                raise InputError(f"Line {line} opens a quotation mark that is never closed.")

        try:
            cells = next(csv.reader(source(), delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"Line {line} cannot be read: {error}. Is a quotation mark left open?") from None
        widths = {each.count(self.separator) + 1 for each in taken}
        if len(taken) > 1 and len(widths) == 1 and max(widths) >= max(2, len(cells)):
            raise InputError(
                f"A quotation mark in line {line} runs on to line {line + len(taken) - 1}, though each of "
                "those lines is a whole row. Remove it, or keep the cell to one line."
            )
        return cells

    def names(self, row: Row, width: int) -> list[object]:
        """In aligned text, names with single spaces in them stay whole. `# x` is x, and `%Cr` keeps its sign."""
        if self.separator != " ":
            return [re.sub(r"^(#+|//)\s+(?=\S)", "", row.cells[0]), *row.cells[1:]] if row.mark else row.cells
        text = re.sub(r"^(#+|//|%+)\s" if row.mark else "", "", next(self._lines(row.line)).strip()).strip()
        splits = (re.split(pattern, text) for pattern in (r"\s+", r"\s{2,}|\t", r"\s+(?![(\[])"))
        return [cell.strip('"') for cell in next((cells for cells in splits if len(cells) == width), row.cells)]

    def body(self, start: int, decimal: str, is_data: Callable[[Row], bool]) -> pd.DataFrame:
        table = self._regular_body(start)
        return super().body(start, decimal, is_data) if table is None else table

    def _regular_body(self, start: int) -> pd.DataFrame | None:
        """Arrow reads it many times faster, if every line is one row of the same length and none is a comment."""
        if self.separator == " " or _END_OF_FILE in self._rare:
            return None
        names = [str(k) for k in range(len(next(row for row in self.rows() if row.line >= start).cells))]
        quoted = _QUOTE in self._rare
        try:
            table = pyarrow.csv.read_csv(
                self._source.open(),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=start - 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        pa.default_memory_pool().release_unused()  # the parser's buffers
        starts = [(table[0], mark) for mark in self._marks] + [(column, ' "') for column in table.columns if quoted]
        if any(pc.any(pc.starts_with(column, text)).as_py() for column, text in starts):
            return None
        if quoted and start - 1 + len(table) != self._line_count():
            return None
        lines = pd.RangeIndex(start, start + len(table), name="line")
        return table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(lines).rename(columns=int)

    def _line_count(self) -> int:
        count, block = 0, b""
        for block in self._source.blocks():
            count += block.count(b"\n")
        return count + (not block.endswith(b"\n"))
