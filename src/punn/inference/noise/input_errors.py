"""Errors in the inputs: each row's distance from the curve is measured in all its error bars at once."""

from dataclasses import replace

import numpy as np

from punn.data.dataset import Dataset
from punn.formula.calculus import derivative
from punn.formula.evaluation import Evaluator
from punn.formula.expression import input_names, leaf, with_values
from punn.kernels.blocks import TINY, Array
from punn.model.law import Draft

_MOST_STEPS, _SETTLED = 60, 1e-12  # for each row's nearest point on the curve, and for the parameters
_MOST_TURNS = 5  # of fitting, and of estimating the target's own scatter
_SHARES = np.geomspace(0.01, 1, 100)  # of the misses' variance, that may be the target's own


def inputs_with_errors(draft: Draft, rows: Dataset) -> list[int]:
    """The places of those that the formula uses."""
    if rows.input_bars is None:
        return []
    used = input_names(draft.expression)
    return [k for k, column in enumerate(rows.columns) if column.name in used and rows.input_bars[:, k].any()]


class _Distances:
    def __init__(self, draft: Draft, rows: Dataset) -> None:
        assert rows.input_bars is not None
        self.rows, self.places = rows, inputs_with_errors(draft, rows)
        self.bars = rows.input_bars[:, self.places]
        fixed = with_values(draft.expression, {each.name: each.value for each in draft.parameters if each.rounded})
        self.names = [each.name for each in draft.parameters if not each.rounded]
        self.start = np.array([draft.values[name] for name in self.names])
        by_inputs = [derivative(fixed, leaf("input", rows.columns[k].name)) for k in self.places]
        by_parameters = [derivative(fixed, leaf("parameter", name)) for name in self.names]
        self.curve = Evaluator([fixed, *by_inputs], rows.columns, self.names)
        self.slopes = Evaluator(by_parameters, rows.columns, self.names)

    def _at(self, values: Array, moves: Array) -> tuple[Array, Array, Array]:
        """The inputs moved by so many bars, the curve there, and its change for one bar more of each."""
        X = self.rows.X.copy()
        X[:, self.places] += moves * self.bars
        curve, *slopes = self.curve(X, values[None])[0]
        return X, curve, np.nan_to_num(np.transpose(slopes) * self.bars, posinf=0, neginf=0)

    @np.errstate(all="ignore")
    def nearest(self, values: Array, variance: float) -> tuple[Dataset, Array]:
        """The rows as `at_true_inputs` gives them, and their weighted misses. Each row has its own line search."""
        y, own = self.rows.y, variance / self.rows.precisions
        moves, strides = np.zeros(self.bars.shape), np.ones(len(y))
        X, curve, changes = self._at(values, moves)
        squares = (y - curve) ** 2 / own
        for _ in range(_MOST_STEPS):
            misses = y - curve + np.sum(changes * moves, axis=1)
            aims = changes * (misses / (own + np.sum(changes**2, axis=1)))[:, None]
            steps = strides[:, None] * (aims - moves)
            if not np.nanmax(np.sum(steps**2, axis=1), initial=0.0) > _SETTLED:
                break
            trial = np.sum((moves + steps) ** 2, axis=1) + (y - self._at(values, moves + steps)[1]) ** 2 / own
            is_nearer = trial <= squares
            moves[is_nearer], squares[is_nearer] = (moves + steps)[is_nearer], trial[is_nearer]
            strides = np.where(is_nearer, np.minimum(1.0, 2 * strides), strides / 4)
            X, curve, changes = self._at(values, moves)
        precisions = variance / (own + np.sum(changes**2, axis=1))
        misses = np.sign(curve - y - np.sum(changes * moves, axis=1)) * np.sqrt(variance * squares)
        target = curve - misses / np.sqrt(precisions)
        return replace(self.rows, X=X, Y=target[:, None], precisions=precisions, input_bars=None), misses

    @np.errstate(all="ignore")
    def own_variance(self, values: Array) -> float:
        """Of the target in a row of precision 1. Without bars, it is what the inputs' errors leave unexplained."""
        rows = self.rows
        if rows.error_bars:
            return 1 / rows.precision_unit
        _, curve, changes = self._at(values, np.zeros(self.bars.shape))
        squares, dof = np.nan_to_num(rows.y - curve) ** 2, max(1, len(rows) - len(values))
        trials, from_inputs = _SHARES * (rows.precisions @ squares / dof + TINY), np.sum(changes**2, axis=1)
        totals = [np.sum(squares / (each / rows.precisions + from_inputs)) for each in trials]
        return float(np.interp(-dof, np.negative(totals), trials))


def own_variance(draft: Draft, rows: Dataset) -> float:
    """Of the target in a row of precision 1, by its bars or else by what the inputs' errors leave."""
    if rows.input_bars is None:
        return 1 / rows.precision_unit
    distances = _Distances(draft, rows)
    return distances.own_variance(distances.start)


def at_true_inputs(draft: Draft, rows: Dataset, variance: float | None = None) -> Dataset:
    """Rows with exact inputs on which this curve has the same χ² and covariance.

    Each has the inputs of its nearest point on the curve, and a target and a precision that keep its distance.
    """
    if not inputs_with_errors(draft, rows):
        return rows
    distances = _Distances(draft, rows)
    return distances.nearest(distances.start, variance or distances.own_variance(distances.start))[0]


def fitted_orthogonally(draft: Draft, rows: Dataset, bounds: tuple[Array, Array] | None = None) -> Draft:
    """With the least summed squares of those distances, from nearby."""
    if not inputs_with_errors(draft, rows):
        return draft
    distances = _Distances(draft, rows)
    values = distances.start
    for _ in range(1 if rows.error_bars else _MOST_TURNS):
        values = _descended(distances, values, bounds or (-np.inf, np.inf))
    found = dict(zip(distances.names, values.tolist(), strict=True))
    return replace(draft, parameters=tuple(replace(p, value=found.get(p.name, p.value)) for p in draft.parameters))


def _descended(distances: _Distances, start: Array, bounds: tuple[Array | float, Array | float]) -> Array:
    from scipy.optimize import least_squares  # slow to load

    variance = distances.own_variance(start)

    def misses(values: Array) -> Array:
        return distances.nearest(values, variance)[1] / np.sqrt(variance)

    def jacobian(values: Array) -> Array:
        rows = distances.nearest(values, variance)[0]
        slopes = distances.slopes(rows.X, values[None])[0] * np.sqrt(rows.precisions / variance)
        return np.nan_to_num(slopes.T, posinf=0, neginf=0)

    if not np.isfinite(misses(start)).all():
        return start
    return least_squares(
        misses, start, jacobian, bounds, x_scale="jac", ftol=_SETTLED, xtol=_SETTLED, gtol=None, max_nfev=_MOST_STEPS
    ).x
