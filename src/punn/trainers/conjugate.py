"""Scaled conjugate gradient (Møller, 1993; MATLAB's trainscg)."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs, StopReason
from punn.training.trainer import Steps, Trainer, inner, stop_if_flat


@dataclass(frozen=True)
class ScaledConjugateGradient(Trainer):
    """Conjugate directions with no line search: a finite difference gives the curvature, and λ damps it."""

    sigma: float = 5e-5
    damping: float = 5e-7
    min_gradient: float = 1e-6

    def steps(self, runs: Runs, weights: Array) -> Steps:
        loss, gradient = runs.gradient(weights)
        direction, success = -gradient, np.ones(runs.count, bool)
        damping, included, delta = (np.full(runs.count, self.damping), np.zeros(runs.count), np.zeros(runs.count))
        for epoch in count():
            stop_if_flat(runs, loss, gradient, self.min_gradient)
            runs.stop(~(damping < 1e100), StopReason.STALLED)
            yield weights
            square = inner(direction, direction)
            probe = self.sigma / np.sqrt(square)
            _, nearby = runs.gradient(weights + probe[:, None] * direction, success)
            delta = np.where(success, inner(direction, nearby - gradient) / probe, delta)
            delta = delta + (damping - included) * square
            concave = delta <= 0
            raised = 2 * (damping - delta / square)
            delta, damping = (np.where(concave, damping * square - delta, delta), np.where(concave, raised, damping))

            mu = -inner(direction, gradient)
            trial = weights + (mu / delta)[:, None] * direction
            new_loss, new_gradient = runs.gradient(trial)
            agreement = np.nan_to_num(2 * delta * (loss - new_loss) / mu**2, nan=-1.0, neginf=-1.0)
            success = agreement >= 0
            beta = inner(new_gradient, new_gradient - gradient) / mu * (epoch % runs.size != 0)
            moved = success[:, None]
            direction = np.where(moved, beta[:, None] * direction - new_gradient, direction)
            weights, gradient = np.where(moved, trial, weights), np.where(moved, new_gradient, gradient)
            loss, included = np.where(success, new_loss, loss), np.where(success, 0.0, damping)

            square = inner(direction, direction)
            damping = np.where(agreement >= 0.75, damping / 4, damping)
            damping += np.where((agreement < 0.25) & (square > 0), delta * (1 - agreement) / square, 0.0)
