"""Gradient descent with an adaptive rate, with or without momentum (MATLAB's traingda and traingdx)."""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer, stop_if_flat


@dataclass(frozen=True)
class AdaptiveDescent(Trainer):
    """Proposes the step of `GradientDescent`, and rejects it if the loss grows more than `max_rise` times.

    A rejection shrinks the rate, clears the momentum and still counts as an epoch. A fall grows the rate.
    The gradient's factor is 1 - momentum, as in MATLAB's toolbox; its manual prints the momentum itself.
    """

    rate: float = 0.01
    momentum: float = 0.0
    grow: float = 1.05
    shrink: float = 0.7
    max_rise: float = 1.04
    min_gradient: float = 1e-5

    def steps(self, runs: Runs, weights: Array) -> Steps:
        loss, gradient = runs.gradient(weights)
        rate = np.full((runs.count, 1), float(self.rate))
        step = -rate * gradient
        while True:
            stop_if_flat(runs, loss, gradient, self.min_gradient)
            yield weights
            step = self.momentum * step - (1 - self.momentum) * rate * gradient
            trial = weights + step
            new_loss, new_gradient = runs.gradient(trial)
            accepted = new_loss <= self.max_rise * loss
            rate *= np.where(new_loss < loss, self.grow, np.where(accepted, 1.0, self.shrink))[:, None]
            loss = np.where(accepted, new_loss, loss)
            weights = np.where(accepted[:, None], trial, weights)
            gradient = np.where(accepted[:, None], new_gradient, gradient)
            step = np.where(accepted[:, None], step, -rate * gradient)
