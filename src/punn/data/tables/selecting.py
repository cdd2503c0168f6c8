"""From a table to the dataset that a command fits."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from punn.data.checks import precisions_of
from punn.data.columns import Column
from punn.data.dataset import Dataset, RowNames, dataset_of, is_label
from punn.data.tables.columns import Cells
from punn.data.tables.table import AGAIN, Table, counts_rows
from punn.errors import InputError

_COUNTER_NAME = re.compile(
    r"(row|sample|run|obs)?[ _]?(id|no\.?|nr\.?|#|index|number|row|obs|sample|run|names)|unnamed: 0", re.IGNORECASE
)
_REMARK_NAME = re.compile(r"(note|comment|remark)s?", re.IGNORECASE)
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_EMPTY = "it is empty"
_COUNTER = "it only numbers the rows (--input takes it anyway)"
_TIMES = "it holds dates or times (--input takes it anyway)"
_RARE_SPELLING = 0.1  # of a level's rows; a spelling as rare may be a slip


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
    picks: Callable[[list[str], list[str]], list[str]] | None = None  # the inputs, given the choices and the targets
    group: str | None = None
    trials: str | None = None  # a column, or one number for all rows
    input_sigma: Mapping[str, str] = field(default_factory=dict)  # likewise, by input


def select(table: Table, roles: Roles) -> Dataset:
    if roles.weights and roles.sigma:
        raise InputError("Give --weights or --sigma, not both.")
    columns_or_numbers = [text for text in (roles.trials, *roles.input_sigma.values()) if text]
    extra = [name for name in (roles.weights, roles.sigma, roles.group) if name]
    extra += [text for text in columns_or_numbers if text in table.places or not _NUMBER.fullmatch(text)]
    table.require(*roles.input_sigma, *roles.targets, *roles.inputs, *roles.ignored, *roles.categorical, *extra)
    free = [name for name in table.names if name.replace(AGAIN, "") not in (*roles.ignored, *extra)]
    targets = list(dict.fromkeys(roles.targets)) or [_default_target(table, free, roles)]
    if overlap := [name for name in targets if name in (*roles.inputs, *extra)]:
        raise InputError(f"{overlap[0]!r} cannot be the target and have another role too.")
    names = _inputs(
        table, [name for name in dict.fromkeys(roles.inputs or free) if name not in targets], targets, roles
    )
    if not (roles.targets or roles.inputs) and names and table.places[names[0]] > table.places[targets[0]]:
        raise InputError(f"{names[0]!r} could be the target, or the input for {targets[0]!r}. Say which with --target.")
    if not names:
        raise InputError(" ".join([f"There is no input column to predict {targets[0]!r} from.", *table.notices]))
    frame = _complete_rows(
        table,
        table.frame(
            [*dict.fromkeys([*names, *targets, *extra])],
            [*roles.categorical, *filter(None, [roles.group])],
            [*names, *(() if roles.classify else targets)],
        ),
    )
    for name in frame.columns[frame.dtypes == "category"].difference([*roles.categorical, *extra]):
        _check_spellings(frame[name])
    classify = roles.classify or (len(targets) == 1 and frame[targets[0]].dtype == "category")
    if not (classify or roles.trials) and len(targets) == 1 and set(frame[targets[0]].unique()) == {0, 1}:
        table.notices.append(f"{targets[0]!r} is only ever 0 or 1. If those are classes, add --classify.")
    labels = frame[targets].apply(_whole) if classify else frame[targets]
    weights = precisions_of(frame[roles.sigma]) if roles.sigma else frame[roles.weights] if roles.weights else None
    groups = frame[roles.group] if roles.group else None
    given = {
        text: frame[text] if text in extra else pd.Series(float(text), frame.index, name=text)
        for text in columns_or_numbers
    }
    data = dataset_of(
        frame[names],
        labels,
        weights,
        classify=classify,
        error_bars=bool(roles.sigma),
        groups=groups,
        trials=given.get(roles.trials or ""),
        input_bars={name: given[text] for name, text in roles.input_sigma.items()},
    )
    return replace(
        data,
        columns=tuple(_as_in(table, each) for each in data.columns),
        target_unit=table[targets[0]].unit if frame[targets[0]].dtype.kind == "f" else "",
        width=table.width,
        notices=(*dict.fromkeys(table.notices), *data.notices),
    )


def _as_in(table: Table, column: Column) -> Column:
    """With what it takes to read the column in the same way again."""
    unit = "" if column.levels or column.origin else table[column.name].unit
    return replace(
        column, place=table.places[column.name], unit=unit, date_format=table.date_formats.get(column.name, "")
    )


def _whole(cells: pd.Series) -> pd.Series:
    return cells.astype(int) if cells.dtype.kind == "f" and (cells % 1 == 0).all() else cells


def _default_target(table: Table, names: list[str], roles: Roles) -> str:
    """The last column that can be predicted."""
    for name in reversed(names):
        reason = None if name in roles.categorical else _no_measurement(table[name])
        if reason == _EMPTY and not _REMARK_NAME.fullmatch(name):
            raise InputError(f"The last column, {name!r}, is empty. Fill it in, or name another with --target.")
        if name not in roles.inputs and not reason:
            return name
    raise InputError("No column can be the target. Name one with --target.")


def _inputs(table: Table, names: list[str], targets: list[str], roles: Roles) -> list[str]:
    if roles.picks:
        picked = roles.picks(names, targets)
        pooled = [name for name in names if name not in picked and _is_category(table[name])]
        table.notices += [
            f"The form pools the groups of {name!r}. A parameter such as a[{name}] would differ by group."
            for name in pooled
        ]
        names = picked
    if roles.inputs or roles.picks:
        return names
    reasons = {name: _no_measurement(table[name]) for name in names if name not in roles.categorical}
    kept = [name for name in names if not reasons.get(name)]
    # With nothing else, dates or a column that counts are what the target depends on.
    kept = (
        kept
        or [name for name in names if reasons[name] == _TIMES]
        or [name for name in names if reasons[name] == _COUNTER]
    )
    table.notices += [f"Left out {name!r}: {reasons[name]}." for name in names if name not in kept]
    for name in (name for name in kept if name in reasons and table[name].holds_numbers):
        values = table[name].numbers()
        if values.count() < len(values) / 2:
            raise InputError(
                f"{name!r} has a number in only {values.count():,} of {len(values):,} rows. Leave it out with "
                "--ignore, or list the inputs with --input to fit the rows that have it."
            )
    return kept


def _is_category(column: Cells) -> bool:
    return not column.holds_numbers and not _no_measurement(column)


def _no_measurement(column: Cells) -> str | None:
    """What shows that a column is none, if anything."""
    if column.holds_numbers:
        if np.isnan(column.values).all() and column.levels().isna().all():
            return _EMPTY
        counter = _COUNTER_NAME.fullmatch(column.name) and counts_rows(column.values)
        return _COUNTER if counter else None
    levels = column.levels()
    if levels.count() < len(levels) / 2:
        return "most of its cells are empty"
    if levels.nunique() == 1:
        return "it is constant" + ", or missing (as NA is)" * levels.hasnans
    if _REMARK_NAME.fullmatch(column.name):
        return "it holds remarks (--input takes it anyway)"
    if not is_label(levels.nunique(), len(levels)):
        return None
    if column.times(strict=False) is not None:
        return _TIMES
    return "it is a label, with too many different texts for a category"


def _complete_rows(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    last = table.cells.iloc[:, -1].loc[frame.index]
    # In a line with too few cells, any one may be the missing one. Text would show up among the numbers.
    if (
        frame.index.name == "line"
        and 0 < last.isna().mean() < 0.5
        and np.isfinite(Cells(last, table.notation).values).any()
    ):
        table.notices.append(f"Left out {RowNames.of(frame)(last.isna().to_numpy().nonzero()[0])}: too few cells.")
        frame = frame[last.notna()]
    gaps = frame.isna()
    if not (incomplete := gaps.any(axis=1)).any():
        return frame
    where = ", ".join(repr(name) for name in frame.columns[gaps.any()][:8])
    if (~incomplete).sum() < 3:
        raise InputError(f"Fewer than 3 rows are complete: cells are missing in {where}.")
    rows = RowNames.of(frame)(incomplete.to_numpy().nonzero()[0])
    table.notices.append(f"Left out {rows}: a cell is missing in {where}.")
    return frame[~incomplete]


def _check_spellings(levels: pd.Series) -> None:
    """Refuse a rare level that differs from another only in its case, its width or a closing full stop."""
    usual: dict[str, tuple[str, int]] = {}
    for level, count in levels.value_counts().items():
        common, times = usual.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), (level, count))
        if level != common and 0 < count < times and (count == 1 or count <= _RARE_SPELLING * times):
            where = RowNames.of(levels)((levels == level).to_numpy().nonzero()[0])
            raise InputError(
                f"{levels.name!r} has {level!r} in {where}, and {common!r} in {times:,} others. If they are one level, "
                f"spell them alike. If they are two, add --categorical {levels.name!r}."
            )
