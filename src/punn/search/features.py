"""What a term may take powers of: the inputs, and a few visible functions of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import ceil, floor, log, log10, pi

import numpy as np

from punn.data.columns import Column
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, add, call, leaf, mul, negative, number
from punn.kernels.blocks import Array
from punn.kernels.elementary import LOG_OF_ZERO
from punn.kernels.screening import ANY, WHOLE_ONLY, ZERO_ONLY
from punn.networks.product import log_magnitudes

_LARGEST_LOG = 120.0
_MOST_ANGLES, _MOST_PAIRED_ANGLES = 10, 6
_IN_DEGREES = re.compile(r"deg(?!\s*[CFK]\b)(rees?)?\b|°(?!\s*[CFK])|angle|theta|θ", re.IGNORECASE)


@dataclass(frozen=True)
class Feature:
    """A term takes |expression|^v, with or without its sign, or for an indicator e^(v·expression)."""

    expression: Expr
    kind: str  # "input", "shifted", "indicator" or "wave"
    cost: float = 0.0  # in description length, beyond that of an input
    low: float = 1.0
    high: float = 1.0

    @property
    def signed(self) -> bool:
        return self.low < 0 < self.high

    @property
    def vanishes(self) -> bool:
        """Whether it reaches zero within the range of the inputs, so that a negative power has a pole."""
        return self.kind != "indicator" and self.low <= 0 <= self.high

    @property
    def smooth(self) -> bool:
        """Whether a term can take it up gradually, from an exponent of zero."""
        return self.kind != "wave" and not self.vanishes

    @property
    def rounding(self) -> int:
        return {"indicator": ZERO_ONLY, "wave": WHOLE_ONLY}.get(self.kind, ANY)


class Features:
    """The features of a table. Their logarithms are centred, so units of measurement drop out."""

    def __init__(self, items: Sequence[Feature], columns: Sequence[Column]) -> None:
        self.items, self.columns = list(items), columns
        self._evaluate = Evaluator([item.expression for item in items], columns)
        self.indicator, self.smooth, self.signed, self.vanishes, self.wave = (
            np.array([test(item) for item in items], bool)
            for test in (
                lambda item: item.kind == "indicator",
                lambda item: item.smooth,
                lambda item: item.signed,
                lambda item: item.vanishes,
                lambda item: item.kind == "wave",
            )
        )
        self.inputs = np.array([item.kind == "input" for item in items])
        shifted_signed = np.roll(self.signed & self.inputs, 1) & ~self.inputs & ~self.indicator & ~self.wave
        self.bare = self.smooth & ~shifted_signed | self.signed & self.inputs  # signed inputs, and not their shifts
        self.costs = np.array([item.cost for item in items])
        self.roundings = np.array([item.rounding for item in items], int)
        self.centres = np.zeros(len(items))

    def __len__(self) -> int:
        return len(self.items)

    def only(self, kept: Array) -> "Features":
        result = Features([self.items[f] for f in kept.nonzero()[0]], self.columns)
        result.centres = self.centres[kept]
        return result

    def centre_on(self, X: Array) -> None:
        logs = self.logs_and_signs(X)[0]
        present = logs > LOG_OF_ZERO
        self.centres += np.where(present, logs, 0.0).sum(axis=0) / np.maximum(1, present.sum(axis=0))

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


def in_safe_units(base: Expr, log_size: float, exponent: float) -> tuple[Expr, float]:
    """The base and the logarithm of its size, divided by a power of ten if this power of it could overflow."""
    tens = round(log_size / log(10)) if abs(exponent * log_size) > _LARGEST_LOG else 0
    return mul(number(float(f"1e{-tens}")), base), log_size - tens * log(10)


def features_of(
    X: Array,
    columns: Sequence[Column],
    usable: Sequence[int],
    *,
    waves: bool,
    shifts: bool,
    units: Mapping[str, str] | None = None,
) -> Features:
    items, angles = [], []
    for place in usable:
        column, values = columns[place], X[:, place]
        x, distinct = leaf("input", column.name), np.unique(values)
        if column.levels:
            commonest = np.bincount(values.astype(int)).argmax()
            levels = [level for code, level in enumerate(column.levels) if code != commonest]
            items += [Feature(leaf("level", (column.name, level)), "indicator") for level in levels]
        elif (column.low, column.high) == (0, 1) and set(distinct) <= {0, 1}:
            items.append(Feature(x, "indicator"))
        else:
            items.append(Feature(x, "input", 0.0, column.low, column.high))
            if items[-1].vanishes and shifts:
                items.append(Feature(add(x, number(_shift(column.low, distinct, values))), "shifted", 3.0))
            if waves and len(distinct) >= max(20, len(values) // 4):
                angles += _as_angle(x, column, (units or {}).get(column.name, column.name))
    if len(angles) <= _MOST_ANGLES:
        items += _waves(angles, columns, X)
    features = Features(items, columns)
    features.centre_on(X)
    return features


def _shift(low: float, distinct: Array, values: Array) -> float:
    """A round number that lifts the column clear of zero, by about its typical distance from its lowest value."""
    gap = float(np.median(values[values > distinct[0]] - low)) if len(distinct) > 1 else abs(low) or 1.0
    unit = floor(log10(gap) + 1e-9)
    return float(f"{ceil((gap - low) / 10.0**unit - 0.5 + 1e-9)}e{unit}")


def _as_angle(x: Expr, column: Column, label: str) -> list[Expr]:
    """The column in radians, if its range suits an angle. `label` is its unit, or else its name."""
    span, reach = column.high - column.low, max(-column.low, column.high)
    if _IN_DEGREES.search(label) and 25 < span <= 720 and reach <= 720:
        return [mul(number(pi / 180), x)]
    return [x] if span > 0.5 and reach <= 4 * pi + 1 else []


def _waves(angles: Sequence[Expr], columns: Sequence[Column], X: Array) -> list[Feature]:
    waves = [(call(name, x), 9.0) for x in angles for name in ("sin", "cos")]
    waves += [(call(name, mul(number(2), x)), 14.0) for x in angles for name in ("sin", "cos")]
    for a, b in combinations(angles if len(angles) <= _MOST_PAIRED_ANGLES else (), 2):
        waves += [(call("cos", add(a, negative(b))), 20.0), (call("cos", mul(a, b)), 20.0)]
    values = Evaluator([wave for wave, _ in waves], columns)(X)
    return [Feature(wave, "wave", cost, row.min(), row.max()) for (wave, cost), row in zip(waves, values, strict=True)]
