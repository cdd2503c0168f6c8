"""Reading tables as people save them. Only what the file proves is left out, and what is ambiguous is refused."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from punn.data.files import PathLike
from punn.data.tables.options import ReadOptions
from punn.data.tables.table import Table
from punn.errors import FitWarning

__all__ = ["ReadOptions", "Table", "read_table"]


def read_table(
    path: PathLike, categorical: Sequence[str] = (), dates: Sequence[str] = (), **options: Any
) -> pd.DataFrame:
    """Read a file as `punn fit` does, into a DataFrame indexed by line number. Missing cells are NaN.

    The columns in `dates` are read as dates or times. The options are `encoding`, `separator`, `decimal`,
    `header_row` (from 1, or 0 for none), `sheet`, `keep_totals`, `skip_lines`, `comment` and `date_format`.
    """
    table = Table.read(path, ReadOptions(**options))
    table.require(*categorical, *dates)
    # A fit may never use these, and if it does, the estimator names the cell that is not a number.
    mixed = [name for name in table.names if name not in categorical and table[name].mixes_words_and_numbers]
    frame = table.frame(table.names, [*categorical, *mixed], dates).astype(dict.fromkeys(mixed, object))
    for notice in [*table.notices, *(f"Kept {name!r} as text: it has both numbers and words." for name in mixed)]:
        warnings.warn(notice, FitWarning, stacklevel=2)
    return frame
