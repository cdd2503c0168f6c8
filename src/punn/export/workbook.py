"""An Excel workbook: rows of data, and beside them the model as live formulas."""

import io
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from punn.data.columns import Column
from punn.data.dataset import RowNames
from punn.data.tables import Table
from punn.data.times import MIDNIGHT
from punn.errors import InputError
from punn.export import excel
from punn.model.model import Model
from punn.model.predicting import checked_outputs, matched
from punn.model.tables import inputs_for

MAX_ROWS = 1_048_575  # under the header
_ROW = "\0"  # stands for the row's number in a formula, and can be in no text of one


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The table has {rows:,} rows, and a workbook holds {MAX_ROWS:,}.")


def of_table(model: Model, table: Table) -> bytes:
    inputs = inputs_for(model, table)
    shown = {}
    for name in table.names:
        cells = table[name]
        texts, plain = cells.levels().astype(object), cells.holds_numbers and not cells.unit
        shown[name] = texts.mask(np.isfinite(cells.values), cells.values) if plain else texts
    return write(model, pd.DataFrame(shown).assign(**dict(inputs.items())))


def write(model: Model, frame: pd.DataFrame | None = None) -> bytes:
    """Without rows of data, there is one in the middle of the inputs' ranges."""
    frame = _example(model) if frame is None else frame.rename(columns=str)
    check_rows(len(frame))
    X, buffer = matched(model, frame)[0], io.BytesIO()
    places, first = {name: k for k, name in enumerate(frame.columns)}, len(frame.columns)
    written = excel.formulas(model, places, first, _ROW)
    steps = len(written) - len(model.output_names)
    results = [*model.output_names] if model.classes else [f"{name}_predicted" for name in model.targets]
    titles = [*frame.columns, *(f"step {k + 1}" for k in range(steps)), *results]
    outputs = checked_outputs(model, X.T, RowNames(None))[0]
    known = [[None] * len(frame)] * steps + outputs.T.tolist()
    if model.classes:
        written.append(_class_formula(model, first + steps))
        titles.append(f"{model.targets[0]}_predicted")
        labels = np.array([*map(str, model.classes)], object)[model.probabilities(outputs).argmax(axis=1)]
        known.append(np.where(np.isfinite(outputs).all(axis=1), labels, np.nan).tolist())
    with Workbook(buffer, {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}) as book:
        sheet = book.add_worksheet("model")
        for place, title in enumerate(titles):
            sheet.write_string(0, place, title, book.add_format({"bold": True}))
            sheet.set_column(place, place, min(40, max(12, len(title) + 2)))
        sheet.freeze_panes(1, 0)
        inputs = {column.name: (column, X[:, k]) for k, column in enumerate(model.columns) if column.name in model.used}
        for name, cells in frame.items():
            values, style = _as_kept(*inputs[name], cells) if name in inputs else (cells.tolist(), None)
            _write_column(sheet, places[name], values, style and book.add_format({"num_format": style}))
        for place, (formula, values) in enumerate(zip(written, known, strict=True), first):
            for row, value in enumerate(values, 1):
                shown = "" if value is None else value if isinstance(value, str) or np.isfinite(value) else "#N/A"
                sheet.write_formula(row, place, formula.replace(_ROW, str(row + 1)), None, shown)
    return buffer.getvalue()


def _example(model: Model) -> pd.DataFrame:
    return pd.DataFrame({c.name: [c.levels[0] if c.levels else (c.low + c.high) / 2] for c in model.columns})


def _as_kept(column: Column, values: np.ndarray, cells: pd.Series) -> tuple[list[Any], str | None]:
    """An input as a spreadsheet keeps it, and its number format."""
    if column.levels:
        return [
            cell if np.isnan(code) else column.levels[int(code)] for code, cell in zip(values, cells, strict=True)
        ], None
    if column.origin == MIDNIGHT:
        return (values / 24).tolist(), "[h]:mm:ss"
    if column.origin:
        return (values + excel.serial(column.origin)).tolist(), "yyyy-mm-dd" + " hh:mm" * bool(np.nansum(values % 1))
    return ((values / 100).tolist(), "0.0%") if column.unit == "%" else (values.tolist(), None)


def _write_column(sheet: Any, place: int, values: list[Any], style: Any) -> None:
    for row, value in enumerate(values, 1):
        if isinstance(value, int | float) and np.isfinite(value):
            sheet.write(row, place, value, style)
        elif not pd.isna(value):
            sheet.write_string(row, place, str(value))


def _class_formula(model: Model, first: int) -> str:
    labels = [excel.literal(str(label)) for label in model.classes]
    if len(labels) == 2:
        return f"=IF({excel.cell_at(first, _ROW)}>0,{labels[1]},{labels[0]})"
    scores = f"{excel.cell_at(first, _ROW)}:{excel.cell_at(first + len(labels) - 1, _ROW)}"
    return f"=CHOOSE(MATCH(MAX({scores}),{scores},0),{','.join(labels)})"
