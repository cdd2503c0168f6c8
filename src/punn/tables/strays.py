"""Rows below the header that are not data: totals, notes, a repeated header, or another table."""

import re

import numpy as np
import pandas as pd

from punn.errors import InputError, listed
from punn.tables.cells import is_missing, looks_numeric, number_in, text_of

_TOTAL = re.compile(
    r"\W*((grand|sub)[- ]?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*)\b.{0,20}", re.IGNORECASE
)
_STATISTIC = re.compile(
    r"\W*(mean|average|avg|median|std|st\.? ?dev\w*|sd|min|max|minimum|maximum|count|mittelwert)\W*", re.IGNORECASE
)
_TOTALS = "totals (--keep-totals keeps such rows)"
_TAIL_ROWS, _SAMPLE_ROWS = 12, 200


def stray_rows(
    cells: pd.DataFrame, header: list[str] | None, decimal: str, keep_totals: bool
) -> tuple[list[int], list[str]]:
    """Their lines, and what to tell the user. A second table is refused."""
    sample = cells.head(_SAMPLE_ROWS)
    numeric = [
        k
        for k, column in sample.items()
        if column.count() and (column.dtype.kind in "iuf" or column.dropna().map(looks_numeric).mean() > 0.5)
    ]
    if not numeric or len(cells) < 3:
        return [], []
    values = pd.DataFrame({k: _values(cells[k], decimal) for k in numeric}, copy=False)
    found = {"a repeated header": [], "a note": [], _TOTALS: [] if keep_totals else _totals(cells, values)}
    wordy = cells.index[values.isna().all(axis=1)]
    last_numbers = values.dropna(how="all").index.difference(found[_TOTALS]).max() if len(wordy) else 0
    for line in wordy:
        texts = [text_of(cell) for cell in cells.loc[line] if not is_missing(cell)]
        words = [cell for cell in cells.loc[line, numeric] if not is_missing(cell)]
        if header and texts == [name for name in header if not is_missing(name)]:
            found["a repeated header"].append(line)
        elif line > last_numbers and (words or len(texts) == 1):
            found["a note"].append(line)
        elif len(words) > 1:
            raise InputError(
                f"A second table starts at line {line}: {listed(texts)}. Keep one table to a file or sheet."
            )
    notices = [f"Left out line {listed(lines)}, as {kind}." for kind, lines in found.items() if lines]
    return sorted({line for lines in found.values() for line in lines}), notices


def _values(cells: pd.Series, decimal: str) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells
    numbers = {cell: number_in(cell, decimal) for cell in cells.dropna().unique().tolist()}
    return cells.astype(object).map({cell: number.value for cell, number in numbers.items() if number}).astype(float)


def _totals(cells: pd.DataFrame, values: pd.DataFrame) -> list[int]:
    """Rows labelled as totals, statistics under the last row, and a last row that is the sum of the others."""
    lines = set()
    for _, column in cells.items():
        if column.dtype.kind not in "iufb":
            texts = [text for text in column.dropna().unique().tolist() if isinstance(text, str)]
            totals = column.isin([text for text in texts if _TOTAL.fullmatch(text)])
            labelled = totals | column.isin([text for text in texts if _STATISTIC.fullmatch(text)])
            present = values.notna().any(axis=1)
            at_the_end = (labelled | ~present)[::-1].cummin()[::-1] & labelled & ~column.duplicated(keep=False)
            at_the_end &= (
                at_the_end.sum() > 1 or not column[at_the_end].astype(str).str.contains("m[ia][nx]", case=False).any()
            )  # a setting
            lines |= {*cells.index[at_the_end][-_TAIL_ROWS:], *(cells.index[totals] if totals.mean() < 0.25 else ())}
    rest = (values.drop(list(lines)) if lines else values).dropna(how="all")
    if len(rest) > 3:
        last, sums = rest.iloc[-1].dropna(), rest.iloc[:-1].sum()
        larger = last.abs() > 1.5 * rest.iloc[:-1].abs().max()[last.index]
        whole = (rest[last.index].fillna(0) % 1 == 0).all()  # other sums may have been rounded
        summed = np.isclose(last, sums[last.index], rtol=np.where(whole, 1e-12, 5e-4), atol=0) & larger
        if summed.sum() >= min(2, len(last)) and (summed.sum() > 1 or len(last) < values.shape[1]):
            lines.add(rest.index[-1])
    return sorted(lines)
