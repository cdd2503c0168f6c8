"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983)."""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer


@dataclass(frozen=True)
class Annealing(Trainer):
    """A Gaussian step is accepted with chance (E / E′)^(1/T), so T does not depend on the loss's units.

    T is multiplied by `cooling` each epoch. The step adapts so that about one proposal in five is accepted.
    """

    temperature: float = 0.2
    cooling: float = 0.99
    step: float = 0.5

    def steps(self, runs: Runs, weights: Array) -> Steps:
        loss, temperature, step = runs.loss(weights), self.temperature, np.full(runs.count, float(self.step))
        while True:
            yield weights
            trial = weights + step[:, None] * runs.normal(runs.size)
            new_loss = runs.loss(trial)
            accepted = new_loss * runs.uniform() ** temperature <= loss
            weights, loss = np.where(accepted[:, None], trial, weights), np.where(accepted, new_loss, loss)
            step = np.minimum(step * np.where(accepted, 1.2, 1.2**-0.25), 4 * self.step)
            temperature *= self.cooling
