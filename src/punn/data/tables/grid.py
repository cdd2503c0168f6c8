"""A file's rows of cells, before any is known to be a header or data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest

import pandas as pd
import pyarrow as pa

from punn.data.tables.cells import Row

TEXT = pd.ArrowDtype(pa.string())
_BATCH_ROWS = 20_000  # held as Python strings at one time


def numbers_or_text(cells: pd.Series) -> pd.Series:
    """A column that does not hold numbers, as Arrow's text."""
    return cells if cells.dtype == TEXT or cells.dtype.kind in "iuf" else cells.astype("string").astype(TEXT)


class Grid(ABC):
    separator = ""  # of a text file; " " stands for any run of blanks

    @abstractmethod
    def rows(self) -> Iterator[Row]: ...

    def names(self, row: Row, width: int) -> list[object]:
        """The cells of a row that is read as the header of a table of this width."""
        return row.cells

    def body(self, start: int, decimal: str, is_data: Callable[[Row], bool]) -> pd.DataFrame:
        """The rows from line `start` on, as text and indexed by line. A line that ends early has nulls."""

        def text(cell: object) -> str:
            return cell if isinstance(cell, str) else repr(cell).removesuffix(".0").replace(".", decimal)

        rows, batches = (row for row in self.rows() if row.line >= start and is_data(row)), []
        while batch := list(islice(rows, _BATCH_ROWS)):
            columns = zip_longest(*(row.cells if self.separator else map(text, row.cells) for row in batch))
            lines = pd.Index([row.line for row in batch], name="line")
            batches.append(pd.DataFrame({k: pd.array(cells, TEXT) for k, cells in enumerate(columns)}, lines))
        return pd.concat(batches) if batches else pd.DataFrame()
