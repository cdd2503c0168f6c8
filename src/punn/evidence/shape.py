"""The price of shape that the rows do not show, between them or just beyond."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from punn.data.columns import Column
from punn.data.dataset import Dataset
from punn.evidence import prices
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, input_names
from punn.kernels.blocks import Array

_LINES = 5  # along each input, through rows from a low target to a high one
_INSIDE, _BEYOND = 48, 12  # steps among the rows, and on each side of them
_MOST_INPUTS = 12  # of one formula, that it is followed along
_VISIBLE = 0.1  # of the target's range, for a turn
_POINTS = 96  # of each kind, at which formulas are compared
_TEMPERING = 3.0  # of the scores, for what formulas say together: no pool holds all that is plausible


class Surroundings:
    """Lines along each input to half a span beyond the rows, and points where a new row may lie."""

    def __init__(self, rows: Dataset) -> None:
        self.rows, self.low, self.high = rows, float(rows.y.min()), float(rows.y.max())
        self.span = self.high - self.low or 1.0
        self._starts = rows.X[np.argsort(rows.y)[np.linspace(0, len(rows) - 1, _LINES + 2).astype(int)[1:-1]]]
        self._lows, self._highs = rows.X.min(axis=0), rows.X.max(axis=0)
        self._reach = np.array([_reach(*ends) for ends in zip(self._lows, self._highs, strict=True)]).T
        self._numbers = {each.name: place for place, each in enumerate(rows.columns) if not each.is_level}
        self.points = self._new_rows()

    def price(self, formula: Expr, evaluate: Evaluator) -> float:
        """For having no value, the wrong sign, a turn beyond the rows, or a spike between them."""
        places = [self._numbers[name] for name in input_names(formula) if name in self._numbers][:_MOST_INPUTS]
        if not places:
            return 0.0
        curves = evaluate(np.vstack([self._lines(place) for place in places]))[0].reshape(-1, _INSIDE + 2 * _BEYOND)
        has_values = np.isfinite(curves).all()
        curves = np.where(np.isfinite(curves), curves, np.nan)
        inside = curves[:, _BEYOND:-_BEYOND]
        least, most = (extreme.reduce(inside, axis=None, initial=self.low) for extreme in (np.fmin, np.fmax))
        changes_sign = (self.low > 0 and (curves < 0).any()) or (self.high < 0 and (curves > 0).any())
        turns = (_way_back(curves) - _way_back(inside)).max() > _VISIBLE * self.span
        overshoot = max(0.0, most - self.high, self.low - least) / self.span
        flags = prices.NO_VALUE * (not has_values) + prices.CHANGE_OF_SIGN * changes_sign + prices.TURN * turns
        return float(flags + prices.SPIKE * np.log1p(overshoot))

    def departures(self, totals: Array, at_points: Array, variances: Array) -> Array:
        """What each formula pays for leaving what the plausible ones say together, at the `points`.

        `variances` are the formulas' mean squared misses in the rows.
        """
        weights = softmax(-totals / (2 * _TEMPERING))
        ends = self.low - self.span, self.high + self.span
        values = np.ma.masked_invalid(at_points.clip(*ends) / self.span)  # having no value has its own price
        distances = ((values - np.ma.average(values, axis=0, weights=weights)) ** 2).filled(0.0).mean(axis=1)
        doubt = weights @ (variances / self.span**2 + distances) + 1e-30
        return prices.DEPARTURE * np.log1p(distances / doubt)

    def _lines(self, place: int) -> Array:
        (first, last), low, high = self._reach[:, place], self._lows[place], self._highs[place]
        shares = np.linspace(0, 1, _INSIDE // 2)
        inside = np.sort([*(low + shares * (high - low)), *np.quantile(self.rows.X[:, place], shares)])
        steps = [*np.linspace(first, low, _BEYOND + 1)[:-1], *inside, *np.linspace(high, last, _BEYOND + 1)[1:]]
        lines = self._starts.repeat(len(steps), axis=0)
        lines[:, place] = np.tile(steps, _LINES)
        return lines

    def _new_rows(self) -> Array:
        """Rows moved towards or away from others, and rows with one input anywhere in or near its range."""
        rng, X, places = np.random.default_rng(0), self.rows.X, list(self._numbers.values())
        own, others = X[rng.integers(len(X), size=(2, _POINTS))]
        if not places:
            return own
        moved, changed, which = own.copy(), own.copy(), rng.choice(places, _POINTS)
        moved[:, places] += (own - others)[:, places] * rng.uniform(-0.5, 0.5, (_POINTS, 1))
        shares = rng.uniform(-0.25, 1.25, _POINTS)
        changed[np.arange(_POINTS), which] = self._lows[which] + shares * (self._highs - self._lows)[which]
        return np.vstack([moved, changed]).clip(*self._reach)


def _reach(low: float, high: float) -> Sequence[float]:
    """Half a span beyond, but only half way to a zero that the rows keep to one side of."""
    first, last = Column("", low, high).reach
    return first or low / 2, last or high / 2


def _way_back(curves: Array) -> Array:
    """How far each goes against its main direction."""
    steps = np.nan_to_num(np.diff(curves, axis=1))
    return np.minimum(np.maximum(steps, 0).sum(axis=1), np.maximum(-steps, 0).sum(axis=1))
