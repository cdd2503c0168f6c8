"""Inverse prediction: the value of one input that gives each row's target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from punn.data.columns import Column, names_of
from punn.errors import InputError, unknown
from punn.kernels.blocks import Array
from punn.model.bands import Weights, unbounded_intervals
from punn.model.model import Model

_GRID, _HALVINGS, _CHUNK_ROWS = 200, 60, 1000


class Solutions(NamedTuple):
    """NaN where there is no single solution. An end is infinite if the interval does not close within reach."""

    value: Array
    low: Array
    high: Array
    remark: Array


def place_to_solve(model: Model, name: str) -> int:
    if len(model.laws) != 1 or model.classes:
        raise InputError("Only a regression formula of one target can be solved for an input.")
    if name not in (names := names_of(model.columns)):
        raise unknown("column", name, names)
    if name not in model.used or model.columns[names.index(name)].levels:
        raise InputError(f"The formula cannot be solved for {name!r}: it is not a number that the formula depends on.")
    return names.index(name)


def solve(
    model: Model, X: Array, targets: Array, name: str, level: float = 0.95, weights: Weights | None = None
) -> Solutions:
    """`X` has the other inputs. The interval is of the values whose prediction intervals hold the target."""
    place = place_to_solve(model, name)
    model.require_shares(targets)
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, max(1, len(X)), _CHUNK_ROWS)]
    parts = [_solve(model, X[own], targets[own], place, level, weights and weights.take(own)) for own in chunks]
    return Solutions(*map(np.concatenate, zip(*parts, strict=True)))


@np.errstate(all="ignore")
def _solve(model: Model, X: Array, targets: Array, place: int, level: float, weights: Weights | None) -> Solutions:
    def inputs(rows: Array, x: Array) -> Array:
        points = X[rows]
        points[:, place] = x
        return points

    def misses(rows: Array, x: Array) -> Array:
        return model.outputs(inputs(rows, x))[:, 0] - targets[rows]

    def excluded(rows: Array, x: Array) -> Array:
        points = inputs(rows, x)
        low, high = unbounded_intervals(model, points.T, model.outputs(points), level, weights and weights.take(rows))
        return np.maximum(low[:, 0] - targets[rows], targets[rows] - high[:, 0])

    column, count = model.columns[place], len(X)
    grid = _grid(column)
    everywhere = np.arange(count).repeat(len(grid)), np.tile(grid, count)
    heights = misses(*everywhere).reshape(count, len(grid))
    rows, cells = ((heights[:, :-1] > 0) != (heights[:, 1:] > 0)).nonzero()
    roots = _bisected(misses, rows, grid[cells], grid[cells + 1])
    real = np.abs(misses(rows, roots)) <= 1e-6 * np.abs(heights[rows, cells] - heights[rows, cells + 1])  # not a pole
    inside = real & (column.low <= roots) & (roots <= column.high)
    counted = np.where(np.bincount(rows, inside, count)[rows] > 0, inside, real)
    found, value = np.bincount(rows, counted, count), np.full(count, np.nan)
    single = counted & (found[rows] == 1)
    value[rows[single]] = roots[single]
    beyond, ends = excluded(*everywhere).reshape(heights.shape) > 0, []
    for side in (-1, 1):
        distances = np.where(beyond & (side * (grid - value[:, None]) > 0), side * grid, np.inf)
        closes, end = np.isfinite(distances.min(axis=1, initial=np.inf)).nonzero()[0], side * np.inf + 0 * value
        end[closes] = _bisected(excluded, closes, side * distances[closes].min(axis=1), value[closes])
        ends.append(end if weights is None else np.where(np.isnan(weights.precisions), np.nan, end))
    cases = [np.isnan(heights).all(axis=1), found == 0, found > 1, (value < column.low) | (value > column.high)]
    remarks = ["a value is missing", "no solution", "several solutions", "outside the fitted range"]
    return Solutions(value, ends[0], ends[1], np.select(cases, remarks, ""))


def _grid(column: Column) -> Array:
    """The fitted range and half as much again on each side, but not across zero. Finer towards zero."""
    low, high = column.reach
    towards_zero = np.geomspace(1e-9, 1, _GRID) * (high if low >= 0 else low) if low * high == 0 else np.empty(0)
    return np.unique([*np.linspace(low, high, _GRID), *towards_zero, column.low, column.high])


def _bisected(function: Callable[[Array, Array], Array], rows: Array, start: Array, end: Array) -> Array:
    above = function(rows, start) > 0
    for _ in range(_HALVINGS):
        middle = (start + end) / 2
        alike = (function(rows, middle) > 0) == above
        start, end = np.where(alike, middle, start), np.where(alike, end, middle)
    return (start + end) / 2
