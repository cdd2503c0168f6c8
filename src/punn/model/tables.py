"""A table with a model's predictions added."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from punn.data.dataset import RowNames
from punn.data.tables.table import Table
from punn.data.tables.writing import with_decimal_points
from punn.errors import InputError, unknown
from punn.kernels.blocks import Array
from punn.kernels.threads import thread_count
from punn.model.bands import Weights, intervals
from punn.model.model import Model
from punn.model.predicting import checked_outputs, matched, matched_columns, require_columns, times_for
from punn.model.solving import place_to_solve, solve


def with_predictions(
    model: Model, table: Table, interval: bool, sigma: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Every row and column as it was typed, with a blank wherever there is no prediction. And the notices."""
    table = _named_for(model, table)
    frame = inputs_for(model, table)
    columns, notices = matched_columns(model, frame)
    outputs, doubts = checked_outputs(model, columns, RowNames.of(frame), thread_count(-1))
    bounds = intervals(model, columns, outputs, weights=_weights(model, table, sigma)) if interval else ()
    added: dict[str, Any] = {}
    if model.signature.trials:
        notices.append(f"The predictions are shares: {model.output_labels[0]}.")
    if model.classes:
        chances = model.probabilities(outputs)
        labels = np.array(model.classes, object)[np.nan_to_num(chances).argmax(axis=1)]
        added[f"{model.targets[0]}_predicted"] = np.where(np.isnan(chances[:, 0]), None, labels)
        added |= {f"probability_{label}": chance for label, chance in zip(model.classes, chances.T, strict=True)}
    for k, target in enumerate(() if model.classes else model.targets):
        added[f"{target}_predicted"] = outputs[:, k]
        added |= {f"{target}_{side}": ends[:, k] for side, ends in zip(("low", "high"), bounds, strict=False)}
    return _beside(table, frame.index, added), [*table.notices, *notices, *doubts]


def with_solutions(model: Model, table: Table, name: str, sigma: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """The table with the value of the input `name` that gives each row's target. And the notices."""
    place = place_to_solve(model, name)
    if (target := model.targets[0]) not in table.places:
        raise InputError(f"Solving for {name!r} needs the readings. {unknown('column', target, table.places)}")
    frame = inputs_for(model, table, unknown_input=name)
    X, notices = matched(model, frame.assign(**{name: 0.0}))
    at_the_ends = np.vstack([X, X])
    at_the_ends[:, place] = np.repeat([model.columns[place].low, model.columns[place].high], len(X))
    reached = pd.Series(model.outputs(at_the_ends)[:, 0])
    readings = _in_unit(table, target, model.signature.target_unit, (reached.min(), reached.max()))
    if (trials := _trials(model, table)) is not None:
        readings = readings / trials
    found = solve(model, X, readings.to_numpy(float), name, weights=_weights(model, table, sigma))
    added = {f"{name}_{suffix}": each for suffix, each in zip(("solved", "low", "high", "remark"), found, strict=True)}
    for remark in filter(None, dict.fromkeys(found.remark.tolist())):
        notices.append(f"{remark.capitalize()}: {RowNames.of(frame)((found.remark == remark).nonzero()[0])}.")
    return _beside(table, frame.index, added), [*table.notices, *notices]


def _trials(model: Model, table: Table) -> Array | None:
    """If the model is of a share: the rows' own, or the number that all had in the fit."""
    name = model.signature.trials
    if name.isdecimal() and name not in table.places:
        return np.full(len(table.frame([])), float(name))
    return _above_zero(table, name) if name and name in table.places else None


def _weights(model: Model, table: Table, sigma: str | None) -> Weights | None:
    if sigma:
        table.require(sigma)
        return Weights(_above_zero(table, sigma) ** -2.0, are_error_bars=True)
    trials = _trials(model, table)
    return None if trials is None else Weights(trials)


def _above_zero(table: Table, name: str) -> Array:
    """A row with any other cell gets no interval."""
    numbers = table[name].numbers(words_are_gaps=True)
    if (lacking := ~(numbers > 0)).any():
        rows = RowNames.of(numbers)(lacking.to_numpy().nonzero()[0])
        table.notices.append(f"No interval for {rows}: {name!r} is not a number above zero.")
    return numbers.mask(lacking).to_numpy(float)


def _beside(table: Table, rows: pd.Index, added: dict[str, Any]) -> pd.DataFrame:
    result = with_decimal_points(table.cells) if table.notation.decimal == "," else table.cells.copy(deep=False)
    for name, values in added.items():
        while name in result.columns:
            name += "_new"
        result[name] = pd.Series(values, rows)
    return result


def inputs_for(model: Model, table: Table, unknown_input: str | None = None) -> pd.DataFrame:
    """The columns that the model uses, each read as the model says, whatever its other rows hold."""
    require_columns(model, [*table.places, *filter(None, [unknown_input])])
    frame = table.frame([])
    for column in (column for column in model.columns if column.name in model.used and column.name != unknown_input):
        cells = table[column.name]
        if column.levels:
            frame[column.name] = cells.levels()
        elif column.origin:
            texts = cells.levels().astype(object)
            times = times_for(column, texts, table.notation.date_format)
            frame[column.name] = texts if times is None else times
        else:
            frame[column.name] = _in_unit(table, column.name, column.unit, (column.low, column.high))
    return frame


def _in_unit(table: Table, name: str, unit: str | None, ends: tuple[float, float]) -> pd.Series:
    """A column's numbers in the unit of the fit, where they lay between `ends`. A sheet keeps 10% as 0.1."""
    cells = table[name]
    numbers = cells.numbers(words_are_gaps=True)
    if unit is not None and cells.unit not in ("", unit) and (unit or cells.unit == "%"):
        fitted = repr(unit) if unit else "plain numbers"
        raise InputError(f"{name!r} is given in {cells.unit!r}, but the model was fitted on {fitted}.")
    if unit != "%" or cells.unit:
        return numbers
    shown_in_percent = numbers.index.isin(table.percentages(table.places[name]))
    plain = numbers[~shown_in_percent & (numbers != 0)]
    as_fractions, as_given = (100 * plain).between(*ends).sum(), plain.between(*ends).sum()
    if as_fractions >= max(1, as_given) and 100 * plain.abs().max() <= 2 * np.abs(ends).max():
        raise InputError(
            f"{name!r} was fitted in percent, from {ends[0]:g}% to {ends[1]:g}%, and these numbers could be percent "
            "or fractions. Give each its % sign, in a CSV or .xlsx file."
        )
    return numbers.mask(shown_in_percent, (100 * numbers).round(12))


def _named_for(model: Model, table: Table) -> Table:
    """A file with no header and no target has an input in its last column."""
    last = f"x{len(table.places) - 1}"
    if table.has_header or last not in model.signature.inputs:
        return table
    places = {last if name == "y" else name: place for name, place in table.places.items()}
    return replace(table, cells=table.cells.rename(columns={"y": last}), places=places)
