"""Gradient descent with a constant rate, with or without momentum (MATLAB's traingd and traingdm)."""

from dataclasses import dataclass

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer, stop_if_flat


@dataclass(frozen=True)
class GradientDescent(Trainer):
    """d ← momentum·d - (1 - momentum)·rate·g, from d = -rate·g; then w ← w + d."""

    rate: float = 0.01
    momentum: float = 0.0
    min_gradient: float = 1e-5

    def steps(self, runs: Runs, weights: Array) -> Steps:
        loss, gradient = runs.gradient(weights)
        step = -self.rate * gradient
        while True:
            stop_if_flat(runs, loss, gradient, self.min_gradient)
            yield weights
            step = self.momentum * step - (1 - self.momentum) * self.rate * gradient
            weights = weights + step
            loss, gradient = runs.gradient(weights)
