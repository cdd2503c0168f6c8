"""What a term may take powers of: the inputs, and the same counted from another origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log, log10

import numpy as np

from punn.data.columns import Column
from punn.evidence.noise import EXACT
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, add, leaf, mul, number
from punn.kernels.blocks import Array
from punn.kernels.elementary import LOG_OF_ZERO
from punn.kernels.screening import ANY, WHOLE_ONLY, ZERO_ONLY
from punn.networks.product import log_magnitudes

_LARGEST_LOG = 120.0


@dataclass(frozen=True)
class Feature:
    """A term takes |expression|^v, with or without its sign, or for an indicator e^(v·expression).

    An input that reaches zero also comes "shifted" clear of it. One far from zero also comes "centred", since a
    line in it would otherwise be the small difference of two large terms.
    """

    expression: Expr
    kind: str  # "input", "shifted", "centred" or "indicator"
    low: float = 1.0
    high: float = 1.0
    origin: float = 0.0  # what has been taken from the input


class Features:
    """The features of a table. Their logarithms are centred, so units of measurement drop out."""

    def __init__(self, items: Sequence[Feature], columns: Sequence[Column], centres: Array) -> None:
        self.items, self.columns, self.centres = list(items), columns, centres
        self._evaluate = Evaluator([item.expression for item in items], columns)
        kinds, low, high = (np.array([getattr(item, name) for item in items]) for name in ("kind", "low", "high"))
        self.inputs, self.centred, self.indicator = kinds == "input", kinds == "centred", kinds == "indicator"
        self.moved = ~self.inputs & ~self.indicator
        self.signed = (low < 0) & (high > 0)
        self.vanishes = (low <= 0) & (high >= 0)  # so a negative power has a pole
        self.smooth = ~self.vanishes  # a term can take it up gradually, from an exponent of zero
        self.bare = self.signed & self.inputs | self.smooth & ~(self.moved & np.roll(self.signed, 1))
        self.source = np.arange(len(items)) - self.moved  # the input that each comes from
        self.kin = self.source[:, None] == self.source
        self.axes = (self.centred | self.inputs & ~np.roll(self.centred, -1)).nonzero()[0]  # to be linear in
        self.roundings = np.where(self.indicator, ZERO_ONLY, np.where(self.centred, WHOLE_ONLY, ANY))

    def __len__(self) -> int:
        return len(self.items)

    def only(self, kept: Array) -> "Features":
        return Features([self.items[f] for f in kept.nonzero()[0]], self.columns, self.centres[kept])

    def values(self, X: Array) -> Array:
        """What a product unit takes powers of, of shape (rows, features)."""
        logs, signs = self.logs_and_signs(X)
        return np.exp(logs) * np.where(self.signed, signs, 1.0)

    def logs_and_signs(self, X: Array) -> tuple[Array, Array]:
        """Arrays of shape (rows, features). Only features that change sign have signs that mean anything."""
        values = self._evaluate(X)
        logs = log_magnitudes(values)
        logs[self.indicator] = values[self.indicator]
        logs -= self.centres[:, None]
        return logs.T, np.sign(values, out=values).T

    def line(self, f: int) -> tuple[float, float]:
        """The slope and origin with which the first power of a feature is slope·(input − origin)."""
        item = self.items[f]
        return float(np.exp(-self.centres[f])) * (-1 if item.high <= 0 else 1), item.origin


def in_safe_units(base: Expr, log_size: float, exponent: float) -> tuple[Expr, float]:
    """The base and the logarithm of its size, divided by a power of ten if this power of it could overflow."""
    tens = round(log_size / log(10)) if abs(exponent * log_size) > _LARGEST_LOG else 0
    return mul(number(float(f"1e{-tens}")), base), log_size - tens * log(10)


def features_of(X: Array, columns: Sequence[Column], usable: Sequence[int], *, origins: bool) -> Features:
    """Without `origins`, every input counts from its own zero."""
    items = []
    for place in usable:
        column, values = columns[place], X[:, place]
        x, low, high = leaf("input", column.name), column.low, column.high
        if column.levels:
            commonest = np.bincount(values.astype(int)).argmax()
            levels = [level for code, level in enumerate(column.levels) if code != commonest]
            items += [Feature(leaf("level", (column.name, level)), "indicator") for level in levels]
        elif column.is_flag:
            items.append(Feature(x, "indicator"))
        else:
            items.append(Feature(x, "input", low, high))
            if origins and (moved := _other_origin(low, high, values)):
                kind, origin = moved
                items.append(Feature(add(x, number(-origin)), kind, low - origin, high - origin, origin))
    logs = Features(items, columns, np.zeros(len(items))).logs_and_signs(X)[0]
    present = logs > LOG_OF_ZERO
    return Features(items, columns, np.where(present, logs, 0.0).sum(axis=0) / np.maximum(1, present.sum(axis=0)))


def _other_origin(low: float, high: float, values: Array) -> tuple[str, float] | None:
    """A round number: below a column that reaches zero by its typical height, or amid one that is far from zero."""
    if low <= 0 <= high:
        above = values[values > values.min()] - low
        gap = float(np.median(above)) if len(above) else abs(low) or 1.0
        unit = floor(log10(gap) + EXACT)
        return "shifted", -float(f"{ceil((gap - low) / 10.0**unit - 0.5 + EXACT)}e{unit}")
    if abs(low + high) / 2 > high - low > 0:
        unit = floor(log10((high - low) / 2) + EXACT)
        return "centred", float(f"{round((low + high) / 2 / 10.0**unit + EXACT)}e{unit}")
    return None
