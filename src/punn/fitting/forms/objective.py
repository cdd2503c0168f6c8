"""The objective of a form. Parameters that enter linearly are solved for."""

from collections.abc import Sequence

import numpy as np

from punn.data.columns import Column
from punn.data.dataset import Dataset
from punn.formula.calculus import derivative, linear_parameters
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, leaf
from punn.kernels.algebra import eliminate
from punn.kernels.blocks import Array
from punn.kernels.losses import LEAST_COUNT, row_losses
from punn.trainers.marquardt import CLOSELY, DAMPING, STEPS, for_formulas
from punn.training.loop import Budget, Loop
from punn.training.losses import SQUARED, Loss
from punn.training.objective import Objective, Quadratic
from punn.training.runs import Runs
from punn.training.watch import Watch

Bounds = tuple[Array, Array]

MOST_STEPS = 2000  # of a last descent
_STRIDES = np.array([0.0, 0.1, 0.5, 1.0, 3.0])  # that a step of Fisher's scoring is tried at
_SCREENING = 100  # runs, from which a batch is only being ranked
_IN_A_DESCENT = 0.01  # of the loss: the least gain that is worth a pass, where the next step goes on from there


class Shape:
    """A form with its derivatives compiled, and which of its parameters are jointly linear."""

    def __init__(self, expression: Expr, names: list[str], bounds: Bounds, columns: Sequence[Column]) -> None:
        self.names, self.bounds = names, bounds
        self.linear = np.isin(names, linear_parameters(expression))
        self.order = np.argsort(~self.linear, kind="stable")  # of the derivatives: the linear ones first
        slopes = [derivative(expression, leaf("parameter", names[k])) for k in self.order]
        self.linear_parts = Evaluator([*slopes[: self.linear.sum()], expression], columns, names)
        self.jacobian = Evaluator([*slopes, expression], columns, names)


class FormObjective(Objective):
    """The mean loss. With `fixed`, each run of a batch keeps the parameters that its row marks."""

    def __init__(self, shape: Shape, rows: Dataset, loss: Loss, fixed: Array | None = None) -> None:
        self.shape, self.rows, self.loss, self.fixed, self.size = shape, rows, loss, fixed, len(shape.names)
        self.divisor = self.residuals = len(rows)
        self.floor = (np.finfo(float).eps * loss.unit(rows.size)) ** 2
        self._y, self._roots = np.ascontiguousarray(rows.y), np.sqrt(rows.precisions)
        self._latest: Array | None = None

    def descend(self, starts: Array, steps: int, tolerance: float, watch: Watch, mu: float = DAMPING) -> Loop:
        trainer = for_formulas(mu, tolerance)
        loop = Loop(Runs(self, len(starts), bounds=self.shape.bounds), Budget(evaluations=steps), on_epoch=watch.check)
        loop.run(trainer, starts.copy())
        return loop

    def predictions(self, values: Array) -> Array:
        return self.shape.linear_parts(self.rows.X, values)[:, -1]

    @np.errstate(all="ignore")
    def losses(self, weights: Array, which: Array) -> Array:
        losses, linear, trial = np.full(len(weights), np.inf), self.shape.linear, weights[which]
        solved = linear & ~self.fixed[which] if self.fixed is not None else linear[None]
        parts = self.shape.linear_parts(self.rows.X, np.where(solved, 0.0, trial))
        if self.fixed is not None:
            parts[:, :-1] *= solved[:, linear, None]
        # Another loss than the squared one is linearised at the run's last predictions, or else in two passes.
        if self.loss.is_counted:
            values = self._reweighted(parts, np.where(solved[:, linear], trial[:, linear], 0.0))
        elif self._latest is not None:
            values = self._solved(parts, self._latest[which])
        else:
            values = self._solved(parts, self._y[None])
            if self.loss != SQUARED:
                fresh, given = (self._misses(_mix(each, parts))[0] for each in (values, trial[:, linear]))
                values = self._solved(parts, _mix(np.where((given < fresh)[:, None], trial[:, linear], values), parts))
        trial[:, linear] = np.where(solved[:, linear], values, trial[:, linear])
        weights[which], losses[which] = trial, self._misses(_mix(values, parts))[0] / self.divisor
        return np.where(losses < np.inf, losses, np.inf)

    @np.errstate(all="ignore")
    def gauss_newton(self, weights: Array, which: Array, below: Array, out: Quadratic) -> Array:
        """Kaufman's variable projection: the model is of what the linear parameters cannot make up for."""
        losses, shape = self.losses(weights, which), self.shape
        better = (losses < below).nonzero()[0]
        if len(better):
            rows, count = shape.jacobian(self.rows.X, weights[better]), int(shape.linear.sum())
            if self.loss != SQUARED:
                self._latest = np.tile(self._y, (len(weights), 1)) if self._latest is None else self._latest
                self._latest[better] = rows[:, -1]
            _, rho, root = self._misses(np.ascontiguousarray(rows[:, -1]))
            rows *= root[:, None]
            rows[~np.isfinite(rows)], rows[:, -1] = 0.0, rho
            held = shape.linear & ((weights[better] <= shape.bounds[0]) | (weights[better] >= shape.bounds[1]))
            rows[:, :-1][(held if self.fixed is None else held | self.fixed[better])[:, shape.order]] = 0.0
            grams, searched = _eliminated(rows, count)[1], shape.order[count:]
            out.slope[better[:, None], searched] = grams[:, -1, :-1]
            out.curvature[better[:, None, None], searched[:, None], searched] = grams[:, :-1, :-1]
        return losses

    def stiffness(self, weights: Array, model: Quadratic) -> Array:
        return model.diagonal

    def _misses(self, predictions: Array) -> tuple[Array, Array, Array]:
        rho, root = np.empty((2, *predictions.shape))
        return row_losses(self.loss.code, predictions, self._y, self._roots, rho, root), rho, root

    def _reweighted(self, parts: Array, given: Array) -> Array:
        """The best linear parameters for counts, by Fisher's scoring with a line search.

        A fit that strays past 0 or 1 is slow to come back, so it may also start from the level of the mean.
        """
        level = np.full((1, len(self._y)), self._y.mean())
        starts = np.stack([given, self._solved(parts, self._y[None]), self._solved(parts, level, level)], axis=1)
        values, losses = self._lowest(parts, starts)
        going = np.isfinite(losses).nonzero()[0] if values.size else np.empty(0, int)
        for _ in range(2 * STEPS if len(parts) < _SCREENING else 1):
            if not len(going):
                break
            own, now = parts[going], values[going]
            around = _mix(now, own)
            aims = [self._solved(own, around)]
            if ((pinned := self._pinned(around, _mix(aims[0], own))) != around).any():
                aims.append(self._solved(own, pinned))
            steps = np.hstack([_STRIDES[:, None] * (aim - now)[:, None] for aim in aims])
            values[going], reached = self._lowest(own, now[:, None] + steps)
            has_gained = reached < losses[going] * (1 - (CLOSELY if self._latest is None else _IN_A_DESCENT))
            losses[going], going = reached, going[has_gained]
        return values

    def _pinned(self, predictions: Array, aims: Array) -> Array:
        """With the rows that a step would take furthest past 0 and 1 just past them, where the loss holds them fast."""
        top = 1.0 if self.loss.error == "shares" else np.inf
        predictions = np.where(aims == np.minimum(aims.min(axis=1, keepdims=True), 0), -LEAST_COUNT, predictions)
        return np.where(aims == np.maximum(aims.max(axis=1, keepdims=True), top), top + LEAST_COUNT, predictions)

    def _lowest(self, parts: Array, trials: Array) -> tuple[Array, Array]:
        """Of each run's trials of its linear parameters, the best within the bounds, and its loss."""
        trials = trials.clip(*(end[self.shape.linear] for end in self.shape.bounds))
        predictions = (parts[:, -1:] + trials @ parts[:, :-1]).reshape(-1, len(self._y))
        losses = np.fmin(self._misses(predictions)[0], np.inf).reshape(trials.shape[:2])
        return trials[np.arange(len(trials)), losses.argmin(axis=1)], losses.min(axis=1)

    def _solved(self, parts: Array, around: Array, aim: Array | None = None) -> Array:
        """The best linear parameters, for the loss as it is near the predictions `around`. Or those nearest `aim`."""
        _, rho, root = self._misses(around)
        rho = rho if aim is None else root * (around - aim)

        def system() -> Array:
            rows = parts * root[:, None]
            rows[:, -1] = root * around - rho - rows[:, -1]
            return rows

        values, (low, high) = (
            _eliminated(system(), parts.shape[1] - 1)[0],
            (end[self.shape.linear] for end in self.shape.bounds),
        )
        if (outside := ((values < low) | (values > high)).any(axis=1)).any():
            grams = _eliminated(system()[outside], 0)[1]
            model = Quadratic(np.ascontiguousarray(-grams[:, -1, :-1]), np.ascontiguousarray(grams[:, :-1, :-1]))
            values[outside] = model.lowest(np.zeros(model.slope.shape), np.ones(len(low), bool), (low, high))
        return values


def _eliminated(rows: Array, count: int) -> tuple[Array, Array]:
    rest = rows.shape[1] - count
    mixes, grams = np.empty((len(rows), count)), np.empty((len(rows), rest, rest))
    eliminate(rows, count, mixes, grams)
    return mixes, grams


def _mix(values: Array, parts: Array) -> Array:
    return parts[:, -1] + np.einsum("bk,bkr->br", values, parts[:, :-1])
