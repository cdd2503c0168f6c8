"""A table with a model's predictions added."""

from typing import Any

import numpy as np
import pandas as pd

from punn.dataset import RowNames
from punn.model import Model
from punn.predicting import checked_outputs, intervals, matched, require_columns
from punn.tables.table import Table
from punn.tables.writing import with_decimal_points
from punn.threads import thread_count


def with_predictions(model: Model, table: Table, interval: bool) -> tuple[pd.DataFrame, list[str]]:
    """Every row and column as it was typed, with a blank wherever there is no prediction. And the notices."""
    if "y" in table.places and "y" not in model.used and (last := f"x{len(table.places) - 1}") in model.used:
        table.rename("y", last)  # a file with no header and no target
    require_columns(model, table.places)
    frame = table.frame(model.used, [c.name for c in model.columns if c.levels and c.name in model.used])
    X, notices = matched(model, frame)
    outputs, doubts = checked_outputs(model, X, RowNames.of(frame), thread_count(-1))
    bounds = intervals(model, X, outputs) if interval else ()
    added: dict[str, Any] = {}
    if model.classes:
        chances = model.probabilities(outputs)
        labels = np.array(model.classes, object)[np.nan_to_num(chances).argmax(axis=1)]
        added[f"{model.targets[0]}_predicted"] = np.where(np.isnan(chances[:, 0]), None, labels)
        added |= {f"probability_{label}": chance for label, chance in zip(model.classes, chances.T, strict=True)}
    for k, target in enumerate(() if model.classes else model.targets):
        added[f"{target}_predicted"] = outputs[:, k]
        added |= {f"{target}_{side}": ends[:, k] for side, ends in zip(("low", "high"), bounds, strict=False)}
    result = with_decimal_points(table.texts) if table.decimal == "," else table.texts.copy(deep=False)
    for name, values in added.items():
        while name in result.columns:
            name += "_new"
        result[name] = pd.Series(values, frame.index)
    return result, [*table.notices, *notices, *doubts]
