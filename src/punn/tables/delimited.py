"""Text files as grids of cells. Libraries do the decoding, delimiting and parsing."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import pandas as pd

from punn.errors import InputError
from punn.tables.cells import ALWAYS_MISSING, HEAD_ROWS, Row, looks_numeric
from punn.tables.options import ReadOptions

_SAMPLE_CHARACTERS, _CHUNK_ROWS = 8000, 50_000
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_ONE_COLUMN = "\x1f"  # a separator that no line has
_COMMENT = re.compile(r"#(?!\d|[A-Z/0]+[!?]?(?:[,;\t\n]|$))|//|%")  # not #12, and not Excel's #N/A
_DECIMAL_COMMAS = re.compile(
    r"^[ \t]*[-+]?[\d.]+,\d+([ \t;|]+[-+]?[\d.]+(,\d+)?)+[ \t;]*$|;[-+]?\d+,\d+;", re.MULTILINE
)


def decoded(data: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read the file as {encoding}: {error}.") from None
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10.0, preemptive_behaviour=False)
    if not matches:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")
    return str(matches.best())


class TextGrid:
    """Delimited or aligned text. A separator of " " stands for any run of blanks."""

    def __init__(self, text: str, options: ReadOptions, expected: Collection[str]) -> None:
        if "\0" in text:
            raise InputError("The file is binary, or is text in an encoding that --encoding must name.")
        self._data, given = text.removeprefix("\ufeff").rstrip("\x1a").encode(), options.separator
        self.separator = _SEPARATOR_NAMES.get(given, given) if given else self._detected(options.decimal, expected)
        if len(self.separator) != 1 or not self.separator.isascii() or self.separator in '"\r\n':
            raise InputError(f"The separator is one ASCII character, 'tab' or 'space', and not {given!r}.")
        self.head = list(islice(self.rows(), HEAD_ROWS))

    def lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._data), encoding="utf-8")

    def _detected(self, decimal: str | None, expected: Collection[str]) -> str:
        start = self.lines().read(_SAMPLE_CHARACTERS).splitlines(keepends=True) or [""]
        if start[0].strip('"\n ') in expected:
            return _ONE_COLUMN
        if len(marks := set(re.findall(r"[,;\t| ]", "".join(start[1:])))) == 1 and marks <= set(start[0]):
            return marks.pop()  # nothing to detect, and importing the detector takes longer than a small fit
        from clevercsv import Detector

        sample = "".join(line for line in start if not _COMMENT.match(line))
        comma = [] if (decimal == "," and '"' not in sample) or _DECIMAL_COMMAS.search(sample) else [","]
        dialect = Detector().detect(sample, delimiters=[*comma, ";", "\t", "|", ""])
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

    @cached_property
    def comments(self) -> frozenset[int]:
        """Lines that start like a comment, unless they are rows of the table with such a label."""
        if not any(mark in self._data for mark in (b"#", b"%", b"//")):
            return frozenset()
        marked = {line: text for line, text in enumerate(self.lines(), 1) if _COMMENT.match(text)}
        plain = [cells for line, cells in self.head if line not in marked and any(map(looks_numeric, cells))]
        labelled = self.separator != " " and plain and not looks_numeric(plain[-1][0])

        def is_row(cells: list[str]) -> bool:
            return len(cells) == len(plain[-1]) and any(map(looks_numeric, cells))

        return frozenset(line for line, text in marked.items() if not (labelled and is_row(text.split(self.separator))))

    def names(self, row: Row, width: int) -> list[Any]:
        """A header's cells. In aligned text, names with single spaces in them stay whole."""
        line, cells = row
        if self.separator == " ":
            text = re.sub(r"^(#+|//|%+ )\s*", "", next(islice(self.lines(), line - 1, None)).strip())
            splits = (r"\s+", r"\s{2,}|\t", r"\s+(?![(\[])")
            cells = next((found for split in splits if len(found := re.split(split, text)) == width), cells)
            return [cell.strip('"') for cell in cells]
        return [re.sub(r"^(#|//|% )\s*(?=\S)", "", cells[0]), *cells[1:]] if cells else cells

    def body(self, start: int, decimal: str | None) -> pd.DataFrame:
        """The cells from line `start` on, indexed by line. With no decimal mark they stay text."""
        skipped, source = {line for line in self.comments if line >= start}, self.lines()
        width = max((len(cells) for line, cells in self.head if line >= start and line not in skipped), default=1)
        lines = (row for row in self.rows() if row[0] >= start and row[0] not in skipped)
        for _ in range(start - 1):
            source.readline()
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
                **{"decimal": decimal, "na_values": ALWAYS_MISSING} if decimal else {"dtype": str},
            )
            cells = pd.concat(chunks)
        except pd.errors.ParserError:
            for line, row in lines:
                if len(row) > width:
                    raise InputError(f"Line {line} has more cells than the lines before it.") from None
            raise InputError("A quotation mark is left open.") from None
        index = pd.RangeIndex(start, start + len(cells) + len(skipped)).difference(list(skipped))
        if b'"' in self._data and len(counted := [line for line, _ in lines]) == len(cells):
            index = pd.Index(counted)  # a quoted cell may span lines
        return cells.set_axis(index.rename("line"))
