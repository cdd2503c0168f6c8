"""Resilient backpropagation (Riedmiller and Braun, 1993; MATLAB's trainrp)."""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer, stop_if_flat


@dataclass(frozen=True)
class Rprop(Trainer):
    """Each weight has its own step, which grows while its gradient keeps its sign and shrinks when it flips."""

    step: float = 0.07
    grow: float = 1.2
    shrink: float = 0.5
    max_step: float = 50.0
    min_gradient: float = 1e-5

    def steps(self, runs: Runs, weights: Array) -> Steps:
        loss, gradient = runs.gradient(weights)
        step, previous = np.full(weights.shape, float(self.step)), np.sign(gradient)
        while True:
            stop_if_flat(runs, loss, gradient, self.min_gradient)
            yield weights
            sign = np.sign(gradient)
            factor = np.where(sign * previous > 0, self.grow, np.where(sign * previous < 0, self.shrink, 1.0))
            step, previous = np.minimum(step * factor, self.max_step), sign
            weights = weights - step * sign
            loss, gradient = runs.gradient(weights)
