"""Writing into a formula what keeps it to a given range and direction beyond the rows, as in min(9.46*hours, 100)."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TypeVar

import numpy as np

from punn.data.columns import Column
from punn.data.dataset import Dataset
from punn.fitting.settings import Settings
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, call, input_names, leaf, number, substitute
from punn.kernels.blocks import Array
from punn.model.law import Draft, Law
from punn.search.directions import Box, Lines, along, box_of, spread_over

Formula = TypeVar("Formula", bound=Draft)

_DECADES = 100.0  # the ratio of a target's ends
_NEAR_ZERO = 1e-6  # of the nearest value, where a box ends at a zero that the data never reach
_SPANS = np.geomspace(0.01, 1000, 60)  # beyond the rows, at which a range is checked
_SHARES = np.linspace(1, 0, 21)  # of the way to an input's reach, where it may be held


@dataclass(frozen=True)
class Limits:
    data: Dataset
    monotone: Mapping[str, int]
    ends: tuple[float, float]
    is_given: bool  # the range. One that only the rows suggest holds only within their box

    @classmethod
    def of(cls, data: Dataset, settings: Settings) -> "Limits":
        """Counts cannot be negative, nor can a positive target that spans decades. Shares end at 1."""
        if settings.target_range:
            return cls(data, settings.monotone or {}, settings.ends, True)
        is_positive = settings.loss in ("poisson", "binomial") or spans_decades(data.y)
        ends = 0.0 if is_positive else -np.inf, 1.0 if settings.loss == "binomial" else np.inf
        return cls(data, settings.monotone or {}, ends, False)

    def written_into(self, formula: Formula) -> Formula:
        """It has the same values in the rows, unless those were out of range."""
        if self.monotone:
            formula = replace(formula, expression=_held_at_its_turns(formula, self.data, self.monotone))
        if np.isfinite(self.ends).any():
            formula = replace(formula, expression=_cut_off(formula, self._points(formula), self.data, *self.ends))
        if isinstance(formula, Law):
            low, high = (float(end) if np.isfinite(end) else None for end in self.ends)
            return replace(formula, target_range=(low, high))
        return formula

    def warnings(self, formula: Draft) -> list[str]:
        if not self.monotone or _holds(formula, box_of(self.data), self.data, self.monotone):
            return []
        return ["The given directions hold at the rows, but not for some combinations of inputs that no row has."]

    def _points(self, formula: Draft) -> Iterator[Array]:
        data, used = self.data, input_names(formula.expression)
        starts = np.vstack([spread_over(data, box) for box in [box_of(data), *[_reach(data)] * self.is_given]])
        yield from (data.X, starts)
        for place, column in enumerate(data.columns):
            if column.name in used and not column.is_level:
                yield along(starts, place, _far_and_wide(column, _SPANS if self.is_given else _SPANS[:0]))


def spans_decades(target: Array) -> bool:
    return bool(0 < _DECADES * target.min() < target.max())


def _holds(formula: Draft, box: Box, data: Dataset, monotone: Mapping[str, int]) -> bool:
    lines = Lines.through(box, data, monotone)
    return lines.hold_for(Evaluator([formula.full], data.columns)(lines.points)[0])


def _held_at_its_turns(formula: Draft, data: Dataset, monotone: Mapping[str, int]) -> Expr:
    """Each end of the rows' box moves out as far as the directions hold. If that is short, the input stops there."""
    box, reach, holds = box_of(data), _reach(data), partial(_holds, formula, data=data, monotone=monotone)
    used, held = input_names(formula.expression), dict[Expr, Expr]()
    if holds(reach) or not holds(box):
        return formula.expression
    for (place, column), side in product(enumerate(data.columns), (0, 1)):
        if column.levels or column.name not in used:
            continue
        edge, x = box[side, place], leaf("input", column.name)
        for share in _SHARES:
            box[side, place] = _between(edge, reach[side, place], share)
            if holds(box):
                break
        if share < 1:
            held[x] = call("min" if side else "max", held.get(x, x), number(box[side, place]))
    return substitute(formula.expression, held)


def _between(start: float, end: float, share: float) -> float:
    """With no more digits than the steps need."""
    if share in (0, 1) or start == end:
        return float(end if share else start)
    return round(float(start + share * (end - start)), 2 - int(np.floor(np.log10(abs(end - start)))))


def _reach(data: Dataset) -> Box:
    ends = [(low or _NEAR_ZERO * c.low, high or _NEAR_ZERO * c.high) for c in data.columns for low, high in [c.reach]]
    return np.array(ends).T


def _cut_off(formula: Draft, points: Iterable[Array], data: Dataset, low: float, high: float) -> Expr:
    evaluate, expression = Evaluator([formula.full], data.columns), formula.expression
    values = np.concatenate([evaluate(each)[0] for each in points])
    if (values < low).any():
        expression = call("max", expression, number(low))
    if (values > high).any():
        expression = call("min", expression, number(high))
    return expression


def _far_and_wide(column: Column, spans: Array) -> Array:
    """But not across a zero that the rows keep to one side of."""
    beyond, inside = (column.high - column.low) * spans, np.linspace(column.low, column.high, len(_SPANS))
    steps = np.concatenate([column.low - beyond, inside, column.high + beyond])
    return steps.clip(0.0 if column.low >= 0 else -np.inf, 0.0 if column.high <= 0 else np.inf)
