"""The objective of a user's form. Parameters that enter linearly are solved for."""

from collections.abc import Sequence

import numpy as np

from punn.data.columns import Column
from punn.data.dataset import Dataset
from punn.formula.calculus import derivative
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, leaf, leaves
from punn.kernels.blocks import Array
from punn.kernels.losses import row_losses
from punn.trainers import LevenbergMarquardt
from punn.training.loop import Budget, Loop, Result
from punn.training.losses import SQUARED, Loss
from punn.training.objective import Objective, Quadratic
from punn.training.runs import Runs
from punn.training.watch import Watch


class Shape:
    """A form with its derivatives compiled, and which of its parameters are jointly linear."""

    def __init__(
        self, expression: Expr, names: list[str], bounds: tuple[Array, Array], columns: Sequence[Column]
    ) -> None:
        self.expression, self.names, self.bounds = expression, names, bounds
        slopes = {name: derivative(expression, leaf("parameter", name)) for name in names}
        linear: list[str] = []
        for name, slope in slopes.items():
            if not {name, *linear} & set(leaves("parameter", slope)):
                linear.append(name)
        self.linear = np.isin(names, linear)
        self.linear_parts = Evaluator([expression, *(slopes[name] for name in linear)], columns, names)
        self.jacobian = Evaluator([expression, *slopes.values()], columns, names)


class FormObjective(Objective):
    def __init__(self, shape: Shape, rows: Dataset, loss: Loss) -> None:
        self.shape, self.rows, self.loss, self.size = shape, rows, loss, len(shape.names)
        self.divisor = self.residuals = len(rows)
        self.floor = 1e-31 * (1.0 if loss.error == "relative" else rows.size**2)

    def descend(self, starts: Array, steps: int, tolerance: float, watch: Watch) -> list[Result]:
        loop = Loop(Runs(self, len(starts), bounds=self.shape.bounds), Budget(evaluations=steps), on_epoch=watch.check)
        loop.run(LevenbergMarquardt(mu=1e-3, decrease=0.2, increase=4.0, min_gradient=0.0, tolerance=tolerance), starts)
        return loop.results()

    def losses(self, weights: Array, which: Array) -> Array:
        losses, linear, trial = np.full(len(weights), np.inf), self.shape.linear, weights[which]
        with np.errstate(all="ignore"):
            parts = self.shape.linear_parts(self.rows.X, np.where(linear, 0.0, trial))
            offset, terms = parts[:, 0], parts[:, 1:]
            # Linearised at the target, which needs no start; then, for other losses, at the better of two fits.
            values = self._solved(offset, terms, np.zeros(terms.shape[:2]), np.tile(self.rows.y, (len(trial), 1)))
            if self.loss != SQUARED:
                fresh, given = (self._misses(offset + _mix(each, terms))[0] for each in (values, trial[:, linear]))
                values = np.where((given < fresh)[:, None], trial[:, linear], values)
            trial[:, linear] = values = self._solved(offset, terms, values, offset + _mix(values, terms))
            weights[which], losses[which] = (trial, self._misses(offset + _mix(values, terms))[0] / self.divisor)
        return losses

    def gauss_newton(self, weights: Array, which: Array, below: Array, out: Quadratic) -> Array:
        losses = self.losses(weights, which)
        better = (losses < below).nonzero()[0]
        if len(better):
            parts = self.shape.jacobian(self.rows.X, weights[better])
            _, rho, root = self._misses(np.ascontiguousarray(parts[:, 0]))
            out.slope[better], out.curvature[better] = _normal_equations(np.nan_to_num(parts[:, 1:]), root, rho)
        return losses

    def stiffness(self, weights: Array, model: Quadratic) -> Array:
        return model.diagonal * ~self.shape.linear

    def _misses(self, predictions: Array) -> tuple[Array, Array, Array]:
        rho, root = np.empty((2, *predictions.shape))
        return (
            row_losses(self.loss.code, predictions, self.rows.y, np.sqrt(self.rows.precisions), rho, root),
            rho,
            root,
        )

    def _solved(self, offset: Array, terms: Array, values: Array, around: Array) -> Array:
        """One Gauss-Newton step of the linear parameters. Those that it takes past a bound stay there."""
        _, rho, root = self._misses(around)
        model = Quadratic(*_normal_equations(terms, root, rho + root * (offset + _mix(values, terms) - around)))
        low, high = (end[self.shape.linear] for end in self.shape.bounds)
        return model.lowest(values, np.ones(len(low), bool), (low, high))


def _mix(values: Array, rows: Array) -> Array:
    return np.einsum("bk,bkr->br", values, rows)


def _normal_equations(slopes: Array, root: Array, rho: Array) -> tuple[Array, Array]:
    weighted = slopes * root[:, None]
    return np.einsum("bkr,br->bk", weighted, rho, order="C"), np.einsum("bkr,bjr->bkj", weighted, weighted, order="C")
