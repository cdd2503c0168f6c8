"""A model on new rows: matching their columns, and saying where it cannot or should not predict."""

import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from punn.data.columns import Column
from punn.data.dataset import RowNames, level_names
from punn.data.dates import as_times
from punn.data.times import MIDNIGHT, elapsed, without_periods
from punn.errors import InputError, counted, listed, unknown
from punn.formula.evaluation import Columns, Evaluator
from punn.formula.expression import input_names, walk
from punn.kernels.blocks import Array
from punn.model.model import Model


def require_columns(model: Model, names: Collection[str]) -> None:
    for name in model.used:
        if name not in names:
            raise InputError(f"The model needs a column that is missing. {unknown('column', name, names)}")


def matched(model: Model, frame: pd.DataFrame, unused_too: bool = False) -> tuple[Array, list[str]]:
    """`matched_columns` as one table."""
    columns, notices = matched_columns(model, frame, unused_too)
    return np.array(columns).T, notices


def matched_columns(model: Model, frame: pd.DataFrame, unused_too: bool = False) -> tuple[list[Array], list[str]]:
    """The columns that the model uses, found by name. A level that it never saw becomes NaN, with a notice."""
    labels = {str(label): label for label in frame.columns.tolist()}
    require_columns(model, labels)
    columns, notices = [np.broadcast_to(0.0, len(frame))] * len(model.columns), []
    for place, column in enumerate(model.columns):
        if column.name not in (labels if unused_too else model.used):
            continue
        if (cells := frame[labels[column.name]]).ndim > 1:
            raise InputError(f"Two columns are named {column.name!r}.")
        if not column.levels:
            columns[place] = _numbers(column, cells)
            continue
        texts = level_names(cells)
        codes = {_plainly(level): k for k, level in enumerate(column.levels)}
        codes |= {level: k for k, level in enumerate(column.levels)}
        found = {text: codes.get(text, codes.get(_plainly(text), np.nan)) for text in texts.dropna().unique()}
        columns[place] = texts.map(found).to_numpy(float)
        if strange := [text for text, code in found.items() if np.isnan(code)]:
            count = counted(len(strange), "level")
            notices.append(f"{column.name!r} has {count} not seen in training: {listed(strange)}.")
    return columns, notices


def _plainly(level: str) -> str:
    """Without what programs write differently: spaces, the form of accents, and the case of true and false."""
    text = " ".join(unicodedata.normalize("NFC", level).split())
    return text.capitalize() if text.lower() in ("true", "false") else text


def _numbers(column: Column, cells: pd.Series) -> Array:
    if cells.dtype == np.float64 and not column.origin:
        return cells.to_numpy()
    cells = without_periods(cells)
    kind = cells.dtype.kind
    if column.origin and kind not in "iufmM" and cells.count():
        cells = times_for(column, level_names(cells))
        kind = "O" if cells is None else cells.dtype.kind
    wanted = "m" if column.origin == MIDNIGHT else "M" if column.origin else ""
    if kind != wanted and (kind in "mM" or cells is None):
        content = {"m": "times of day or durations", "M": "dates", "": "numbers"}[wanted]
        raise InputError(f"{column.name!r} must hold {content}, as it did in the fit.")
    try:
        return elapsed(cells, column.origin) if kind == wanted else cells.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{column.name!r} must hold numbers: {error}.") from None


def times_for(column: Column, texts: pd.Series, date_format: str | None = None) -> pd.Series | None:
    """The texts as they were read in the fit, unless they are written in another way or a format is given."""
    year = None if column.origin == MIDNIGHT else int(column.origin[:4]) + round(column.high / 2 / 365.25)
    times = as_times(column.name, texts, date_format or column.date_format, year=year)
    return times.values if times else None


def checked_outputs(
    model: Model, columns: Columns, rows: RowNames, threads: int = 1, *, refuse_missing: bool = False
) -> tuple[Array, list[str]]:
    """The outputs, NaN where there is none, and what to tell the user about particular rows."""
    outputs, outside = model.evaluator.with_outside(columns, threads=threads)
    if np.isfinite(outputs).all() and not outside.any():
        return outputs.T, []
    suspects, notices = (outside | ~np.isfinite(outputs).all(axis=0)).nonzero()[0], []
    used = [(columns[k][suspects], column) for k, column in enumerate(model.columns) if column.name in model.used]
    missing = np.zeros(len(suspects), bool)
    for values, column in used:
        if (empty := ~np.isfinite(values)).any():
            if refuse_missing:
                raise InputError(f"{column.name!r} is NaN or infinite in {rows(suspects[empty])}.")
            notices.append(f"No prediction for {rows(suspects[empty])}: {column.name!r} has no usable value.")
            missing |= empty
    undefined = ~missing & ~np.isfinite(outputs[:, suspects]).all(axis=0)
    outputs[:, suspects[missing]] = outputs[np.isinf(outputs)] = np.nan
    if undefined.any():
        first = suspects[undefined][:1]
        row = np.array([each[first] for each in columns]).T
        cause = f"the formula is undefined in {rows(first)}, at {_culprits(model, row)}"
        notices.append(f"No prediction for {rows(suspects[undefined])}: {cause}.")
    if (beyond := outside[suspects] & ~missing & ~undefined).any():
        ranges = [
            f"{column.name!r} was {column.low:g} to {column.high:g}"
            for values, column in used
            if ((values < column.low) | (values > column.high))[beyond].any()
        ]
        count = counted(int(beyond.sum()), "prediction")
        notices.append(f"{count} outside the training range, for {rows(suspects[beyond])}: {listed(ranges)}.")
    return outputs.T, notices


def _culprits(model: Model, row: Array) -> str:
    """The inputs of the smallest part of the formula that has no value in this row."""
    parts = [part for law in model.laws for part in walk(law.full)]
    values = Evaluator(parts, model.columns)(row)[:, 0]
    broken = [input_names(part) for part, value in zip(parts, values, strict=True) if not np.isfinite(value)]
    names = min(broken, key=len, default=model.used)
    return listed([f"{c.name!r} = {x:g}" for c, x in zip(model.columns, row[0], strict=True) if c.name in names])
