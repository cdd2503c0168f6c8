"""Rows below the header that the file shows not to be data: totals, notes, a repeated header, another table."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from punn.data.tables.cells import is_missing, is_qualified_number, text_of
from punn.errors import InputError, listed
from punn.kernels.blocks import Array

Statistic = Callable[[Array], Any]

_TOTAL = r"(.{0,20}[- ]|grand|sub)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*)\b.{0,20}"
_STATISTICS: dict[str, tuple[Statistic, ...]] = {
    _TOTAL: (np.sum, np.mean),  # a row of totals gives the mean where a sum would be senseless
    r"mean|average|avg|mittelwert": (np.mean,),
    r"median": (np.median,),
    r"std|st(an)?d?(ard)?\.? ?dev\w*|sd": (np.std, partial(np.std, ddof=1)),
    r"var|variance": (np.var, partial(np.var, ddof=1)),
    r"min|minimum": (np.min,),
    r"max|maximum": (np.max,),
    r"count": (len,),
}
_FEWEST_ROWS = 3  # with fewer, a row is too easily the sum or mean of the others by chance
_ROUNDED_ENTRIES = 5e-4  # how far a sum of fractions may be from that of their rounded values


def wordy_rows(cells: pd.DataFrame, values: pd.DataFrame, header: list[str] | None) -> dict[str, list[int]]:
    """The lines without numbers that are not rows with missing cells, by kind. A second table is refused."""
    found: dict[str, list[int]] = {"a repeated header": [], "a note": []}
    bare = values.isna().all(axis=1)
    last_numbers = bare.index[~bare].max()
    for line, row in zip(cells.index[bare], cells[bare].to_numpy(object, na_value=None), strict=True):
        texts = [text_of(cell) for cell in row if cell is not None and not is_missing(cell)]
        words = [cell for cell in row[values.columns] if cell is not None and not is_missing(cell)]
        if header and texts == [name for name in header if not is_missing(name)]:
            found["a repeated header"].append(line)
        elif any(map(is_qualified_number, words)):
            continue
        elif line > last_numbers and (words or row[values.columns[-1]] is None):
            found["a note"].append(line)
        elif len(words) > 1:
            raise InputError(
                f"A second table starts at line {line}: {listed(texts)}. "
                f"Keep one table to a file or sheet, or leave the line out with --skip-line {line}."
            )
    return found


def totals(labels: pd.DataFrame, values: pd.DataFrame) -> list[int]:
    """The lines that are labelled as a sum or a statistic of other rows, and are that."""
    claims: dict[int, str] = {}
    for _, cells in labels.items():
        texts = cells.drop_duplicates()
        texts = texts[texts.str.match(rf"(?i)\W*({'|'.join(_STATISTICS)})\W*$", na=False)]
        for line, text in cells[cells.isin(texts.tolist())].items() if len(texts) else ():
            claims[line] = next((p for p in _STATISTICS if re.match(rf"(?i)\W*({p})\W*$", text)), _TOTAL)
    if 2 * len(claims) > len(values) + len(_STATISTICS):  # a level of a category
        claims = {}
    plain, proven, previous = values.drop(list(claims)) if claims else values, [], 0
    for line in sorted(claims):
        parts = [plain, plain.loc[:line], plain.loc[previous:line]]  # all the rows, those above, or its own group
        explained = max((_explained(values.loc[line], part, _STATISTICS[claims[line]]) for part in parts), key=sum)
        if explained and all(explained):
            proven.append(line)
        elif any(explained) and claims[line] == _TOTAL and line > plain.index[-1]:
            raise _could_be_a_total(line, "is labelled a total, but only some of its cells are sums")
        previous = line
    summary = values.loc[proven[0] :].drop(proven) if proven else values[:0]
    if 0 < len(summary) < _FEWEST_ROWS and claims[proven[0]] != _TOTAL:
        raise _could_be_a_total(summary.index[0], f"follows the statistic in line {proven[0]}")
    if len(values) > _FEWEST_ROWS and not proven:
        last, others = values.iloc[-1], values.iloc[:-1]
        summed = _explained(last, others, (np.sum,)) if (last.dropna() != 0).all() else []
        if sum(summed) >= max(len(summed) - 1, min(2, len(last) - 1), 1) and (all(summed) or sum(summed) > 1):
            raise _could_be_a_total(values.index[-1], "is the sum of the rows above")
    return proven


def _could_be_a_total(line: int, reason: str) -> InputError:
    return InputError(
        f"Line {line} {reason}. If it is a summary, add --skip-line {line}. If it is data, --keep-totals."
    )


def _explained(row: pd.Series, others: pd.DataFrame, statistics: tuple[Statistic, ...]) -> list[bool]:
    """For each number in the row, whether it is one of the statistics of its column, as far as its digits tell."""
    results = []
    for column, value in row.dropna().items():
        values = others[column].to_numpy()
        values = values if np.isfinite(values).all() else values[np.isfinite(values)]
        decimals = next((count for count in range(12) if round(value, count) == value), 12)
        whole = decimals == 0 and (values == np.rint(values)).all()
        slack = 0.0 if whole else max(min(0.5 * 10.0**-decimals, 0.01 * abs(value)), _ROUNDED_ENTRIES * abs(value))
        enough = len(values) >= (_FEWEST_ROWS if np.sum not in statistics else 2)
        results.append(enough and any(abs(statistic(values) - value) <= slack for statistic in statistics))
    return results
