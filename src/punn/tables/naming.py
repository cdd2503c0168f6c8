"""Which of a grid's columns are the table's, and what they are called."""

import numpy as np
import pandas as pd

from punn.errors import InputError
from punn.tables.delimited import TextGrid
from punn.tables.layout import Grid


def named_places(cells: pd.DataFrame, header: list[str] | None, grid: Grid) -> tuple[dict[str, int], list[str]]:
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
