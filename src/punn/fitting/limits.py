"""Writing into a formula what keeps it to a given range and direction beyond the rows, as in min(9.46*hours, 100)."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import TypeVar

import numpy as np

from punn.data.columns import Column
from punn.data.dataset import Dataset
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, call, input_names, leaf, number, substitute
from punn.model.law import Draft
from punn.search.directions import Box, Directions, along, box_of, spread_over

Formula = TypeVar("Formula", bound=Draft)

_NEAR_ZERO = 1e-6  # of the nearest value, where a box ends at a zero that the data never reach
_SPANS = np.geomspace(0.01, 1000, 60)  # beyond the rows, at which a range is checked
_SHARES = np.linspace(1, 0, 21)  # of the way to an input's reach, where it may be held


def with_limits(formula: Formula, data: Dataset, monotone: Mapping[str, int], ends: tuple[float, float]) -> Formula:
    """It has the same values in the rows, unless those were out of range."""
    if monotone:
        formula = replace(formula, expression=_held_at_its_turns(formula, data, monotone))
    if np.isfinite(ends).any():
        formula = replace(formula, expression=_cut_off(formula, data, *ends))
    return formula


def _held_at_its_turns(formula: Draft, data: Dataset, monotone: Mapping[str, int]) -> Expr:
    """Each end of the rows' box moves out as far as the directions hold. If that is short, the input stops there."""
    evaluate, box, reach = Evaluator([formula.full], data.columns), box_of(data), _reach(data)
    used, held = input_names(formula.expression), dict[Expr, Expr]()

    def holds(box: Box) -> bool:
        directions = Directions.of(data, monotone, box)
        return directions.hold_for(evaluate(directions.points)[0])

    if holds(reach):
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


def _cut_off(formula: Draft, data: Dataset, low: float, high: float) -> Expr:
    evaluate, used = Evaluator([formula.full], data.columns), input_names(formula.expression)
    starts = np.vstack([spread_over(data, box_of(data)), spread_over(data, _reach(data))])
    lines = [
        along(starts, place, _far_and_wide(column))
        for place, column in enumerate(data.columns)
        if column.name in used and not column.levels
    ]
    values, expression = (
        np.concatenate([evaluate(points)[0] for points in (data.X, starts, *lines)]),
        formula.expression,
    )
    if (values < low).any():
        expression = call("max", expression, number(low))
    if (values > high).any():
        expression = call("min", expression, number(high))
    return expression


def _far_and_wide(column: Column) -> np.ndarray:
    """But not across a zero that the rows keep to one side of."""
    span = column.high - column.low
    steps = np.concatenate(
        [column.low - span * _SPANS, np.linspace(column.low, column.high, 200), column.high + span * _SPANS]
    )
    return steps.clip(0.0 if column.low >= 0 else -np.inf, 0.0 if column.high <= 0 else np.inf)
