"""From a table to the dataset that a command fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from punn.checks import precisions
from punn.dataset import Dataset, RowNames, dataset_of, is_label
from punn.errors import InputError
from punn.formula.expression import input_names, leaves
from punn.formula.parsing import parse_form
from punn.tables.naming import is_counter
from punn.tables.table import Table

_COUNTER_NAME = re.compile(
    r"(row|sample|run|obs)?[ _]?(id|no\.?|nr\.?|#|index|number|row|obs|sample|run)|unnamed: 0", re.IGNORECASE
)
_REMARK_NAME = re.compile(r"(note|comment|remark)s?", re.IGNORECASE)
_DATE_NAME = re.compile(r"date|datum|timestamp", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """Which columns do what. By default the last is the target and the others are inputs."""

    targets: Sequence[str] = ()
    inputs: Sequence[str] = ()
    ignored: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    sigma: str | None = None
    classify: bool = False
    form: str | None = None


def select(table: Table, roles: Roles) -> Dataset:
    if roles.weights and roles.sigma:
        raise InputError("Give --weights or --sigma, not both.")
    extra = [name for name in (roles.weights, roles.sigma) if name]
    table.require([*roles.targets, *roles.inputs, *roles.ignored, *roles.categorical, *extra])
    free = [name for name in table.names if name not in (*roles.ignored, *extra)]
    targets = list(dict.fromkeys(roles.targets)) or _last_column(
        table, [name for name in free if name not in roles.inputs], roles
    )
    if overlap := [name for name in targets if name in (*roles.inputs, *extra)]:
        raise InputError(f"{overlap[0]!r} cannot be the target and have another role too.")
    names = [name for name in dict.fromkeys(roles.inputs or free) if name not in targets]
    if roles.form is not None:
        form = parse_form(roles.form, names, targets)
        alike = [name.lower() for name in leaves("parameter", form)]
        names = [name for name in names if name in input_names(form) or name.lower() in alike] or names[:1]
    frame = table.frame([*names, *targets, *extra], roles.categorical)
    if not roles.inputs and roles.form is None:
        names = [name for name in names if _is_input(name, frame[name], table.notices)]
    if not names:
        raise InputError(" ".join([f"There is no input column to predict {targets[0]!r} from.", *table.notices]))
    frame = _complete_rows(frame[[*names, *targets, *extra]], table.notices)
    classify = roles.classify or (len(targets) == 1 and frame[targets[0]].dtype == "category")
    if not classify and len(targets) == 1 and set(frame[targets[0]].unique()) == {0, 1}:
        table.notices.append(f"{targets[0]!r} is only ever 0 or 1. If those are classes, add --classify.")
    labels = frame[targets].apply(_whole) if classify else frame[targets]
    weights = precisions(frame[roles.sigma]) if roles.sigma else frame[roles.weights] if roles.weights else None
    data = dataset_of(frame[names], labels, weights, classify=classify, error_bars=bool(roles.sigma))
    columns = tuple(replace(column, place=table.places[column.name]) for column in data.columns)
    return replace(data, columns=columns, notices=(*dict.fromkeys(table.notices), *data.notices))


def _whole(cells: pd.Series) -> pd.Series:
    return cells.astype(int) if cells.dtype.kind == "f" and (cells % 1 == 0).all() else cells


def _last_column(table: Table, names: list[str], roles: Roles) -> list[str]:
    """The last column, passing over labels, dates and remarks."""
    for name in reversed(names):
        cells = table.frame([name], [name] if name in roles.categorical else [])[name]
        if not _no_measurement(name, cells) and (
            cells.dtype != "category" or (cells.nunique() > 1 and not _sparse(cells))
        ):
            return [name]
    raise InputError("No column can be the target. Name one with --target.")


def _sparse(cells: pd.Series) -> bool:
    return bool(cells.count() < len(cells) / 2)


def _no_measurement(name: str, cells: pd.Series) -> str | None:
    """Why a column is not one, if so."""
    if cells.dtype == "category" and is_label(cells.nunique(), len(cells)):
        return "it is a label, with too many different texts for a category"
    if _DATE_NAME.fullmatch(name) or (_REMARK_NAME.fullmatch(name) and (cells.dtype == "category" or _sparse(cells))):
        return "by its name it is not a measurement (--input or --target takes it anyway)"
    return "it only numbers the rows" if _COUNTER_NAME.fullmatch(name) and is_counter(cells) else None


def _is_input(name: str, cells: pd.Series, notices: list[str]) -> bool:
    if reason := "most of its cells are empty" if _sparse(cells) else _no_measurement(name, cells):
        notices.append(f"Left out {name!r}: {reason}.")
    return not reason


def _complete_rows(frame: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    gaps = frame.isna()
    if not (incomplete := gaps.any(axis=1)).any():
        return frame
    where = ", ".join(repr(name) for name in frame.columns[gaps.any()][:8])
    if (~incomplete).sum() < 3:
        raise InputError(f"Fewer than 3 rows are complete: cells are missing in {where}.")
    notices.append(f"Left out {RowNames.of(frame)(incomplete.to_numpy().nonzero()[0])}: a cell is missing in {where}.")
    return frame[~incomplete]
