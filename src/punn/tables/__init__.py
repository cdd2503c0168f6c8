"""Reading tables as people save them. What is left out is said, and what is ambiguous is refused."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from punn.errors import FitWarning
from punn.files import PathLike
from punn.tables.options import ReadOptions
from punn.tables.table import Table

__all__ = ["ReadOptions", "Table", "read_table"]


def read_table(path: PathLike, categorical: Sequence[str] = (), **options: Any) -> pd.DataFrame:
    """Read a file as `punn fit` does, into a DataFrame indexed by line number. Missing cells are NaN.

    The options are `encoding`, `separator`, `decimal`, `header_row` (from 1, or 0 for none), `sheet`
    and `keep_totals`.
    """
    table = Table.read(path, ReadOptions(**options))
    frame = table.frame(table.names, categorical)
    for notice in table.notices:
        warnings.warn(notice, FitWarning, stacklevel=2)
    return frame
