"""Tables as CSV that a spreadsheet will not run."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from punn.data.files import PathLike, write_atomically
from punn.data.tables.cells import number_in
from punn.data.tables.grid import numbers_or_text
from punn.kernels.threads import thread_count

_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,]+([eE][-+]?\d+)?\s*%?$|-*$))")
_COULD_BE_A_FORMULA = r"^[\s\pZ\pC]*([=@]|[-+].*[^\d.])"
_NEEDS_QUOTES = r'[",\r\n]'
_BATCH_CELLS = 200_000


def as_text(cell: Any) -> Any:
    """A text that starts like a formula gets the apostrophe that marks it as text."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def with_decimal_points(texts: pd.DataFrame) -> pd.DataFrame:
    def converted(cell: Any) -> Any:
        number = number_in(cell, ",") if isinstance(cell, str) else None
        return cell.replace(".", "").replace(",", ".") if number and not number.unit and "," in cell else cell

    return texts.astype(object).map(converted)


def csv_pieces(frame: pd.DataFrame) -> Iterator[bytes]:
    """The header, and then the rows a batch at a time."""
    yield (",".join(_escaped(str(name)) for name in frame.columns) + "\n").encode()
    columns = [pa.chunked_array(pa.array(numbers_or_text(cells), from_pandas=True)) for _, cells in frame.items()]
    threads = thread_count(-1)
    rows = max(1, _BATCH_CELLS // max(1, len(columns)))
    batches = [[column[start : start + rows] for column in columns] for start in range(0, len(frame), rows)]
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(batches), threads):
            yield from pool.map(_lines, batches[first : first + threads])


def save_csv(frame: pd.DataFrame, path: PathLike) -> None:
    write_atomically(path, csv_pieces(frame))


def _escaped(text: str) -> str:
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if re.search(_NEEDS_QUOTES, text) else text


def _lines(columns: list[pa.ChunkedArray]) -> bytes:
    *cells, last = (_written(column.combine_chunks()) for column in columns)
    ended = pc.binary_join_element_wise(last, "\n", "", null_handling="replace")
    lines = pc.binary_join_element_wise(*cells, ended, ",", null_handling="replace")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()


def _written(cells: pa.Array) -> pa.Array:
    if cells.type != pa.string():
        return cells.cast(pa.string())
    with suppress(pa.ArrowInvalid):  # numbers are read faster than they are searched
        if all(pc.all(pc.is_finite(some.cast(pa.float64()))).as_py() for some in (cells[:10], cells)):
            return cells
    suspects = pc.match_substring_regex(cells, f"{_NEEDS_QUOTES}|{_COULD_BE_A_FORMULA}").fill_null(False)
    escaped = [_escaped(text) for text in cells.filter(suspects).to_pylist()]
    return pc.replace_with_mask(cells, suspects, pa.array(escaped, pa.string()))
