"""Levenberg-Marquardt (MATLAB's trainlm)."""

from dataclasses import dataclass

import numpy as np

from punn.data.checks import check_matrix_size
from punn.kernels.algebra import damped_steps
from punn.kernels.blocks import Array
from punn.training.objective import Quadratic
from punn.training.runs import Runs, StopReason
from punn.training.trainer import Steps, Trainer, inner

ROUGHLY, CLOSELY, FULLY = 1e-4, 1e-8, 1e-14  # tolerances: to rank fits, to compare them, and to report one
STEPS = 24  # that bring a formula from a fair start to its optimum
DAMPING, NEARLY_NEWTON = 1e-3, 1e-6  # μ at the start of a fit, and of one that is already near its optimum


@dataclass(frozen=True)
class LevenbergMarquardt(Trainer):
    """Solves (JᵀJ + μI)·d = -Jᵀr. A step that lowers the loss ends the epoch and lowers μ; another raises μ.

    μ starts at 0.02 per residual, which avoids a wild first step. MATLAB's constants, mu=0.001, decrease=0.1
    and increase=10, can take three times the epochs.

    `max_step` caps the change of any weight. A run has converged once an epoch lowers the loss by less than
    the share `tolerance`.
    """

    mu: float | None = None
    decrease: float = 0.2
    increase: float = 3.0
    max_mu: float = 1e10
    min_gradient: float = 1e-7
    max_step: float | None = None
    tolerance: float = 0.0

    def steps(self, runs: Runs, weights: Array) -> Steps:
        descent = Descent(self, runs, weights)
        while True:
            descent.stop_if_done()
            yield descent.weights
            runs.repeat(~descent.try_step())


def for_formulas(mu: float, tolerance: float, rows: int = 1, max_step: float | None = None) -> LevenbergMarquardt:
    """Bolder than for a network, since the weights are few. The loss is a sum over `rows`, or else a mean."""
    return LevenbergMarquardt(
        mu, decrease=0.15, increase=8.0, max_mu=1e6 * rows, min_gradient=0.0, max_step=max_step, tolerance=tolerance
    )


class Descent:
    """The state of Levenberg-Marquardt on β·SSE + α·wᵀw, where α is 0 unless a trainer sets it.

    Each call tries one step for every run, so a run that must retry holds up no other.
    """

    def __init__(self, settings: LevenbergMarquardt, runs: Runs, weights: Array) -> None:
        check_matrix_size("Levenberg-Marquardt", runs.count, runs.size)
        self.settings, self.runs, self.weights = settings, runs, weights
        self.model = Quadratic.zeros(runs.count, runs.size)
        self.first_mu = 0.02 * runs.objective.residuals if settings.mu is None else float(settings.mu)
        self.mu = np.full(runs.count, self.first_mu)
        self.alpha: Array | None = None
        self.beta = np.ones(runs.count)
        self.loss = runs.gauss_newton(weights, np.full(runs.count, np.inf), self.model)
        self.settled = np.zeros(runs.count, bool)

    def restart(self, where: Array, weights: Array) -> None:
        self.weights[where], self.mu[where] = weights[where], self.first_mu
        self.loss[where] = self.runs.gauss_newton(self.weights, np.full(len(where), np.inf), self.model, where)[where]

    def try_step(self) -> Array:
        """Returns which runs took their step."""
        runs, settings, weights = self.runs, self.settings, self.weights
        slope, below = self.model.slope, self.loss
        stiffness = runs.objective.stiffness(weights, self.model)
        damping = self.mu[:, None] * stiffness
        if self.alpha is not None:
            decay = self.alpha / self.beta
            slope, damping = slope + decay[:, None] * weights, damping / self.beta[:, None] + decay[:, None]
        if runs.bounds is not None:
            low, high = runs.bounds
            damping[((weights <= low) & (slope > 0)) | ((weights >= high) & (slope < 0))] = np.inf
        step = np.zeros(weights.shape)
        damped_steps(runs.active.nonzero()[0], self.model.curvature, slope, damping, step)
        if settings.max_step:
            longest = np.sqrt((step * step * stiffness).max(axis=1, keepdims=True))
            step /= np.maximum(1.0, longest / settings.max_step)
        trial = weights + step
        if self.alpha is not None:
            below = below + decay * (inner(weights, weights) - inner(trial, trial)) / runs.objective.divisor
        loss = runs.gauss_newton(trial, below, self.model)
        taken = loss < below
        if settings.tolerance:
            self.settled = np.abs(below - loss) <= settings.tolerance * below
        np.copyto(weights, trial, where=taken[:, None])
        np.copyto(self.loss, loss, where=taken)
        self.mu *= np.where(taken, settings.decrease, settings.increase)
        np.maximum(self.mu, 1e-20, out=self.mu)
        return taken

    def converged(self) -> Array:
        done = self.settled | (self.loss <= self.runs.objective.floor)
        if self.settings.min_gradient:
            smallest_slope = self.settings.min_gradient * self.runs.objective.divisor / 2
            done |= inner(self.model.slope, self.model.slope) < smallest_slope**2
        return done

    def stop_if_done(self) -> None:
        converged, stalled, diverged = self.converged(), self.mu > self.settings.max_mu, self.loss == np.inf
        if np.count_nonzero((converged | stalled | diverged) & self.runs.active):
            self.runs.stop(diverged, StopReason.DIVERGED)
            self.runs.stop(converged, StopReason.CONVERGED)
            self.runs.stop(stalled, StopReason.STALLED)
