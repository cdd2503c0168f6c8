"""Rows of words below the header that the file shows not to be data: notes, a repeated header, another table."""

import pandas as pd

from punn.data.tables.cells import is_missing, is_qualified_number, text_of
from punn.errors import InputError, listed


def wordy_rows(cells: pd.DataFrame, values: pd.DataFrame, header: list[str] | None) -> dict[str, list[int]]:
    """The lines without numbers that are not rows with missing cells, by kind. A second table is refused."""
    found: dict[str, list[int]] = {"a repeated header": [], "a note": []}
    bare = values.isna().all(axis=1)
    last_numbers = bare.index[~bare].max()
    # A whole row under the last numbers is data if the table has words in other rows too.
    has_words = len(values.columns) < len(cells.columns) or bool(bare.loc[:last_numbers].any())
    for line, row in zip(cells.index[bare], cells[bare].to_numpy(object, na_value=None), strict=True):
        texts = [text_of(cell) for cell in row if cell is not None and not is_missing(cell)]
        words = [cell for cell in row[values.columns] if cell is not None and not is_missing(cell)]
        if header and texts == [name for name in header if not is_missing(name)]:
            found["a repeated header"].append(line)
        elif any(map(is_qualified_number, words)) or (has_words and len(words) == 1 and len(texts) == len(row)):
            continue
        elif line > last_numbers and (words or row[values.columns[-1]] is None):
            found["a note"].append(line)
        elif len(words) > 1:
            raise InputError(
                f"A second table starts at line {line}: {listed(texts)}. "
                f"Keep one table to a file or sheet, or leave the line out with --skip-line {line}."
            )
    return found
