"""Fitting many wirings at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from punn.data.splits import ROWS_TO_SKETCH
from punn.kernels.blocks import Array, unblocked
from punn.kernels.compiling import GAUSS_NEWTON, JACOBIAN, LOSS, OUTPUTS
from punn.kernels.threads import WORTH_A_THREAD, spread
from punn.networks.base import NO_CURVATURES, NO_PREDICTIONS, NO_SLOPES
from punn.networks.deep import PackedWirings, Wiring
from punn.search.sample import Sample
from punn.trainers.marquardt import DAMPING, FULLY, NEARLY_NEWTON, ROUGHLY, for_formulas
from punn.training.loop import Budget, Loop
from punn.training.losses import SQUARED, Loss
from punn.training.objective import Objective, Quadratic
from punn.training.runs import Runs
from punn.training.watch import Watch

if TYPE_CHECKING:
    from punn.search.dimensions import Dimensions

# Standard deviations of the priors: on an exponent, on a coefficient in a hidden sum, and on a term's
# variation as a multiple of the target's. They weigh as much as one row, so they matter only where data are few.
EXPONENT_PRIOR, INNER_PRIOR, TERM_PRIOR = 2.5, 30.0, 3.0
_A_VALUE, A_STEP = 1.4e-9, 6e-5  # seconds of work: for a term in a row, and for a step in Python
_MOST_CURVATURES = 5_000_000  # numbers, 40 MB, past which a batch is fitted in parts


@dataclass
class BatchFitter:
    """Fits wirings under one search's time limit and units, and counts its work."""

    watch: Watch = field(default_factory=Watch)
    threads: int = 1
    dimensions: "Dimensions | None" = None
    evaluations: int = 0
    work: float = 0.0  # about a second's worth each, but counted and not timed, so that a seed repeats

    def fit(
        self,
        sample: Sample,
        wirings: Sequence[Wiring],
        loss: Loss,
        steps: int,
        *,
        tolerance: float = ROUGHLY,
        mu: float = DAMPING,
        priors: bool = True,
    ) -> "Fits":
        """Levenberg-Marquardt on each wiring's free weights, with the output coefficients solved for."""
        objective = WiringObjective(self, sample, PackedWirings.of(wirings), loss, priors)
        if len(wirings) > 1 and len(wirings) * objective.size**2 > _MOST_CURVATURES:
            halves = wirings[: len(wirings) // 2], wirings[len(wirings) // 2 :]
            parts = [self.fit(sample, half, loss, steps, tolerance=tolerance, mu=mu, priors=priors) for half in halves]
            fitted = PackedWirings.of([part.wiring(run) for part in parts for run in range(len(part.losses))])
            return Fits(wirings, fitted.weights, np.concatenate([part.losses for part in parts]), objective)
        runs = Runs(objective, len(wirings))
        trainer = for_formulas(mu, tolerance, len(sample), max_step=1.0)
        Loop(runs, Budget(evaluations=steps), on_epoch=self.watch.check).run(trainer, objective.packed.weights)
        return Fits(wirings, runs.best_weights, runs.best_loss, objective)

    def polish(self, sample: Sample, wiring: Wiring, loss: Loss, steps: int, *, priors: bool = True) -> Wiring:
        """To the last digits, from nearby."""
        return self.fit(sample, [wiring], loss, steps, tolerance=FULLY, mu=NEARLY_NEWTON, priors=priors).wiring(0)


def outputs(sample: Sample, wirings: Sequence[Wiring], *, hidden: bool = False) -> Array:
    """Shape (wirings, rows), or with `hidden` (wirings, rows, 1 + sums) with each hidden sum's function."""
    height = 1 + len(wirings[0].kinds) * hidden
    values = WiringObjective(BatchFitter(), sample, PackedWirings.of(wirings), SQUARED).rows(OUTPUTS, height)
    return values if hidden else values[..., 0]


def jacobian(sample: Sample, wiring: Wiring, loss: Loss) -> Array:
    """A row per free weight, then the residuals, all weighted as the loss weighs them."""
    objective = WiringObjective(BatchFitter(), sample, PackedWirings.of([wiring]), loss)
    return np.ascontiguousarray(objective.rows(JACOBIAN, objective.size + 1)[0].T)


class WiringObjective(Objective):
    """The summed loss of a batch in which each run has its own wiring, or all share one."""

    def __init__(
        self, fitter: BatchFitter, sample: Sample, packed: PackedWirings, loss: Loss, priors: bool = True
    ) -> None:
        self.sample, self.packed, self.loss, self.fitter = sample, packed, loss, fitter
        self.size, self.residuals, self.floor = packed.slots.shape[1], len(sample), 1e-6 * sample.floor
        coefficients, searched = packed.coefficients, packed.used & ~packed.linear
        precisions = priors * searched * np.where(coefficients, INNER_PRIOR**-2, EXPONENT_PRIOR**-2)
        self._searched, self._reach = searched, np.where(coefficients, 1.0, 0.25)
        self._least_step = np.where(coefficients, 0.2, 1.0)
        self._kernel = packed.kernel(precisions, TERM_PRIOR if priors else np.inf)
        self._constraints = self.fitter.dimensions and self.fitter.dimensions.constraints(packed)
        terms, sizes = packed.counts[:, 0].mean(), packed.counts[:, 2].astype(float)
        self._cost = _A_VALUE * (len(sample) + ROWS_TO_SKETCH) * (1 + terms + np.mean((sizes / 10) ** 2))
        self.fitter.work += A_STEP * (2 + len(sizes) / 2)

    def losses(self, weights: Array, which: Array) -> Array:
        return self._call(LOSS, True, np.empty(0), weights, which, NO_SLOPES, NO_CURVATURES, NO_PREDICTIONS)

    def gauss_newton(self, weights: Array, which: Array, below: Array, out: Quadratic) -> Array:
        losses = self._call(GAUSS_NEWTON, True, below, weights, which, out.slope, out.curvature, NO_PREDICTIONS)
        if self._constraints:
            self._constraints.confine(out, (losses < below).nonzero()[0])
        return losses

    def stiffness(self, weights: Array, model: Quadratic) -> Array:
        return self._searched / np.maximum(self._least_step, np.abs(weights) * self._reach) ** 2

    def rows(self, mode: int, height: int) -> Array:
        """What the kernel gives row by row at the wirings' own weights, of shape (wirings, rows, height)."""
        weights, (blocks, _, width) = self.packed.weights, self.sample.blocks[2].shape
        results = np.zeros((len(weights), blocks, height, width))
        self._call(mode, False, np.empty(0), weights, np.arange(len(weights)), NO_SLOPES, NO_CURVATURES, results)
        return unblocked(results, len(self.sample))

    def _call(self, mode: int, solve: bool, below: Array, weights: Array, which: Array, *outputs: Array) -> Array:
        losses, blocks, fitter = np.full(len(weights), np.inf), self.sample.blocks, self.fitter
        if self._constraints and solve:
            which = self._constraints.project(weights, which)
        before = (solve, below, *blocks, self.loss.code, mode, weights)
        after, work = (0, len(blocks[0]), losses, *outputs), self._cost * len(which)
        fitter.work += work + A_STEP
        fitter.evaluations += len(which)
        if fitter.threads > 1 and work * 1e10 > WORTH_A_THREAD:
            groups = [which[k :: fitter.threads].copy() for k in range(min(fitter.threads, len(which)))]
            spread(lambda group: self._kernel(*before, group, *after), groups, fitter.threads)
        else:
            self._kernel(*before, which, *after)
        return losses


@dataclass(frozen=True)
class Fits:
    """A batch of wirings after fitting. The losses include the priors."""

    starts: Sequence[Wiring]
    weights: Array
    losses: Array
    objective: WiringObjective

    def wiring(self, run: int) -> Wiring:
        return self.starts[run].with_weights(self.weights[run])

    @cached_property
    def model(self) -> Quadratic:
        runs = len(self.weights)
        model = Quadratic.zeros(*self.weights.shape)
        self.objective.gauss_newton(self.weights.copy(), np.arange(runs), np.full(runs, np.inf), model)
        return model

    @property
    def variances(self) -> Array:
        """Of the noise, allowing for the weights that were fitted."""
        sample = self.objective.sample
        spare_rows = np.maximum(1, len(sample) - self.objective.packed.counts[:, 2])
        return self.objective.loss.variance(self.losses / spare_rows) + sample.floor / spare_rows
