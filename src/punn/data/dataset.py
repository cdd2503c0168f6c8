"""From a table of named columns to the arrays that are fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punn.data import checks
from punn.data.columns import MAX_COLUMNS, MAX_LEVELS, Column
from punn.data.times import counted_in, elapsed, origin_of, without_periods
from punn.errors import InputError, listed, unknown
from punn.kernels.blocks import Array

LARGEST = 1e100  # so that squares and their sums stay finite
DAMAGED_SHARE = 0.25  # of numbers among words, from which the words are faults and not levels

Label = bool | int | float | str


@dataclass(frozen=True)
class RowNames:
    """How messages refer to rows: by the table's index, which for a file is the line number."""

    labels: Any  # anything that an array of positions can index
    noun: str = "row"

    @classmethod
    def of(cls, frame: pd.DataFrame | pd.Series) -> "RowNames":
        return cls(frame.index, "line" if frame.index.name == "line" else "row")

    def __call__(self, positions: Array) -> str:
        labels = positions if self.labels is None else self.labels[positions]
        return f"{self.noun}{'s' * (len(positions) > 1)} {listed(labels.tolist())}"


@dataclass(frozen=True)
class Dataset:
    """`Y` has a column per target. With `classes` it has one per class, and is 1 in that of the row's label."""

    X: Array
    columns: tuple[Column, ...]
    Y: Array
    targets: tuple[str, ...]
    classes: tuple[Label, ...]
    precisions: Array  # each row's weight: 1 / variance, up to a common factor
    rows: RowNames
    notices: tuple[str, ...] = ()
    error_bars: bool = False  # the precisions are 1 / σ², for σ in the target's units
    width: int = 0  # the number of columns in the table that it came from
    precision_unit: float = 1.0  # what the precisions have been divided by
    groups: Array | None = None  # a number for each row, which those of one subject or batch share
    absolute_bars: bool = False  # the error bars' size is known, and not only their ratios
    target_unit: str = ""  # what the first target's cells show beside each number
    input_bars: Array | None = None  # shaped like X, with zeros for an input that is exact
    trials: str = ""  # their name, if the target is a share of those and the precisions are their numbers

    @classmethod
    def of_arrays(cls, X: Array, Y: Array) -> "Dataset":
        """Rows whose columns need no names."""
        return cls(X, (), Y, (), (), np.ones(len(X)), RowNames(np.arange(len(X))))

    def __len__(self) -> int:
        return len(self.X)

    def varying(self) -> tuple[list[int], list[str]]:
        """The places of the columns that are not constant, and a notice for each of the others."""
        notices = [f"Left out {column.name!r}: it is constant." for column in self.columns if column.low == column.high]
        if len(notices) == len(self.columns):
            raise InputError("No input varies, so there is nothing to fit.")
        return [place for place, column in enumerate(self.columns) if column.low < column.high], notices

    def take(self, rows: Array | slice) -> "Dataset":
        names = replace(self.rows, labels=self.rows.labels[rows])
        groups, bars = (None if each is None else each[rows] for each in (self.groups, self.input_bars))
        X, Y, precisions = self.X[rows], self.Y[rows], self.precisions[rows]
        return replace(self, X=X, Y=Y, precisions=precisions, rows=names, groups=groups, input_bars=bars)

    def for_target(self, place: int, *, in_logs: bool = False) -> "Dataset":
        """With one target, and precisions of mean 1. If it is fitted `in_logs`, a bar σ on y is σ / y on ln y."""
        Y = np.ascontiguousarray(self.Y[:, [place]])
        precisions = self.precisions * (Y[:, 0] ** 2 if in_logs and self.error_bars else 1.0)
        unit = float(precisions.mean())
        return replace(self, Y=Y, targets=(self.targets[place],), precisions=precisions / unit, precision_unit=unit)

    @property
    def y(self) -> Array:
        """The first target."""
        return self.Y[:, 0]

    @cached_property
    def size(self) -> float:
        """The first target's root mean square, safe from overflow."""
        largest = float(np.abs(self.y).max())
        return largest * float(np.sqrt(np.mean((self.y / largest) ** 2))) if largest else 1.0


def as_pandas(table: Any) -> Any:
    """A Polars or Arrow table as a DataFrame. Anything else stays as it is."""
    if isinstance(table, pd.DataFrame) or not (hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns")):
        return table
    import pyarrow

    try:
        arrow = pyarrow.table(table)
    except pyarrow.ArrowException as error:
        raise InputError(f"The table has a type that Arrow cannot take. Cast that column to float: {error}.") from None
    # Polars numbers its categories without a sign, which pyarrow before 22 cannot give to pandas.
    fields = [
        field.with_type(pyarrow.dictionary(pyarrow.int32(), field.type.value_type))
        if pyarrow.types.is_dictionary(field.type)
        else field
        for field in arrow.schema
    ]
    return arrow.cast(pyarrow.schema(fields, arrow.schema.metadata)).to_pandas(date_as_object=False)


def dataset_of(
    inputs: pd.DataFrame,
    targets: pd.DataFrame,
    weights: ArrayLike | None = None,
    *,
    classify: bool = False,
    error_bars: bool = False,
    groups: ArrayLike | None = None,
    trials: pd.Series | None = None,
    input_bars: Mapping[str, ArrayLike] | None = None,
) -> Dataset:
    """Text and categorical inputs become categories. One that names nearly every row is a label, and left out.

    With `trials`, the targets count successes, and become shares.
    """
    if trials is not None:
        if weights is not None or classify:
            raise InputError("trials (--trials) cannot go with weights, error bars or classes.")
        targets, weights = _shares(targets, trials, RowNames.of(inputs)), trials
    if len(inputs.columns) + len(targets.columns) > MAX_COLUMNS:
        raise InputError(f"The table has {len(inputs.columns):,} inputs, and the limit is {MAX_COLUMNS:,} columns.")
    names = [str(name) for name in inputs.columns]
    for repeated in pd.Index(names)[pd.Index(names).duplicated()]:
        raise InputError(f"Two columns are named {repeated!r}.")
    precisions = checks.checked_precisions(weights, len(inputs))
    codes = None if groups is None else _group_codes(groups, len(inputs))[precisions > 0]
    bars = {
        name: checks.checked_input_bars(name, each, len(inputs))[precisions > 0]
        for name, each in (input_bars or {}).items()
    }
    if not precisions.all():
        inputs, targets, precisions = (part[precisions > 0] for part in (inputs, targets, precisions))
    if len(inputs) < 3:
        raise InputError(f"A fit needs at least 3 rows, and there are {len(inputs)} (n_samples={len(inputs)}).")
    rows, columns, notices = RowNames.of(inputs), list[Column](), []
    X = np.empty(inputs.shape, order="F")
    for place, (name, (_, cells)) in enumerate(zip(names, inputs.items(), strict=True)):
        cells = without_periods(cells)
        origin = origin_of(cells) if cells.dtype.kind in "mM" and not cells.hasnans else ""
        if origin:
            notices.append(f"Read {name!r} in {counted_in(origin)}.")
        values, levels = _encoded(name, pd.Series(elapsed(cells, origin)) if origin else cells, rows)
        if is_label(len(levels), len(inputs)):
            notices.append(f"Left out {name!r}: with {len(levels):,} different texts it is a label, not a category.")
            continue
        X[:, len(columns)] = values
        low, high = float(values.min()), float(values.max())
        is_flag = not levels and (low, high) == (0, 1) and bool(np.isin(values, (0, 1)).all())
        columns.append(Column(name, low, high, levels, place, origin=origin, is_flag=is_flag))
    if not columns:
        raise InputError(" ".join(["There is no input column to fit on.", *notices]))
    target_names = tuple(str(name) for name in targets.columns)
    Y, classes = _classes(targets, rows) if classify else (_numeric_targets(targets, rows), ())
    X, width = X[:, : len(columns)], len(names) + len(target_names)
    data = Dataset(
        X, tuple(columns), Y, target_names, classes, precisions, rows, tuple(notices), error_bars, width, groups=codes
    )
    return replace(data, input_bars=_beside_the_inputs(bars, data), trials="" if trials is None else str(trials.name))


def _shares(successes: pd.DataFrame, trials: pd.Series, rows: RowNames) -> pd.DataFrame:
    counts, totals = _numeric_targets(successes, rows), checks.finite_matrix("trials", trials, 1, len(successes))
    if (broken := (totals[:, 0] < 0) | (totals[:, 0] % 1 != 0)).any():
        raise InputError(
            f"{trials.name!r} must count trials, and is no whole number from 0 in {rows(broken.nonzero()[0])}."
        )
    for name, own in zip(successes.columns, counts.T, strict=True):
        if (outside := (own < 0) | (own > totals[:, 0])).any():
            raise InputError(
                f"{name!r} must lie from 0 to {trials.name!r}, and does not in {rows(outside.nonzero()[0])}."
            )
        if 0 < own.max() <= 1 < totals.max() and (own % 1).any():
            raise InputError(
                f"{name!r} holds shares, but with trials it must count successes. Or give the trials as weights."
            )
    return pd.DataFrame(counts / np.maximum(totals, 1), successes.index, successes.columns)


def _beside_the_inputs(bars: Mapping[str, Array], data: Dataset) -> Array | None:
    if not bars:
        return None
    places = {column.name: place for place, column in enumerate(data.columns) if not column.levels}
    result = np.zeros(data.X.shape)
    for name, each in bars.items():
        if name not in places:
            raise unknown("numeric input", name, places)
        result[:, places[name]] = each
    return result


def _group_codes(groups: ArrayLike, rows: int) -> Array:
    labels = np.asarray(groups, object)
    if labels.shape != (rows,):
        raise InputError(f"groups needs one label for each of the {rows:,} rows, and has the shape {labels.shape}.")
    if (codes := pd.factorize(labels)[0]).min(initial=0) < 0:
        raise InputError(f"groups has no label for row {codes.argmin()}.")
    return codes


def is_label(levels: int, rows: int) -> bool:
    return levels > min(MAX_LEVELS, max(2, rows // 2))


def level_names(cells: pd.Series) -> pd.Series:
    """Categories as text, where 2 and 2.0 are the same one."""
    names = {v: str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in cells.dropna().unique().tolist()}
    return cells.astype(object).map(names)


def _encoded(name: str, cells: pd.Series, rows: RowNames) -> tuple[Array, tuple[str, ...]]:
    if cells.hasnans:
        raise InputError(f"{name!r} has a missing value (NaN) in {rows(cells.isna().to_numpy().nonzero()[0])}.")
    if cells.dtype.kind in "cmM" or isinstance(cells.dtype, pd.PeriodDtype):
        raise InputError(f"{name!r} holds {cells.dtype} values. Complex data not supported, nor a time as target.")
    if cells.dtype.kind not in "biuf" and not isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
        if not pd.api.types.is_hashable(cells.iloc[0]):
            raise InputError(f"{name!r} holds lists or records. Give each of their numbers a column.")
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        numbers = cells if cells.dtype.kind in "biuf" else pd.to_numeric(cells, errors="coerce")
        if not numbers.hasnans:
            values = cells.to_numpy(float)
            if not np.isfinite(values).all():
                raise InputError(f"{name!r} is infinite in {rows(np.isinf(values).nonzero()[0])}.")
            if (size := np.abs(values).max()) and not 1 / LARGEST <= size <= LARGEST:
                raise InputError(f"{name!r} has values of size {size:.1g}. Rescale it to between 1e-100 and 1e100.")
            return values, ()
        if numbers.notna().mean() >= DAMAGED_SHARE:
            odd = numbers.isna().to_numpy().nonzero()[0][:1]
            raise InputError(
                f"{name!r} holds numbers, but {rows(odd)} has {cells.iloc[odd[0]]!r}. "
                "Correct it, or make the column categorical."
            )
    codes, levels = pd.factorize(level_names(cells), sort=True)
    return codes.astype(float), tuple(levels)


def _numeric_targets(targets: pd.DataFrame, rows: RowNames) -> Array:
    encoded = [(str(name), *_encoded(str(name), cells, rows)) for name, cells in targets.items()]
    for name, _, levels in encoded:
        if levels:
            raise InputError(f"The target {name!r} holds categories, not numbers. Classify it, on its own.")
    return np.column_stack([values for _, values, _ in encoded])


def _classes(targets: pd.DataFrame, rows: RowNames) -> tuple[Array, tuple[Label, ...]]:
    if len(targets.columns) > 1:
        raise InputError("Only one target at a time can be classified.")
    name, cells = str(targets.columns[0]), targets.iloc[:, 0]
    _encoded(name, cells.astype("category"), rows)
    codes, classes = pd.factorize(cells.astype(object), sort=True)
    if len(classes) < 2:
        raise InputError(f"{name!r} has only one class, so there is nothing to tell apart.")
    if len(classes) > MAX_LEVELS:
        raise InputError(f"{name!r} has {len(classes):,} different labels, and the limit is {MAX_LEVELS} classes.")
    return np.eye(len(classes))[codes], tuple(classes.tolist())
