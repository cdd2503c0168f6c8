"""Spectral backpropagation.

Abbo and Yaseen (2011), "Minimization algorithm for training feed forward neural network".
"""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs, StopReason
from punn.training.trainer import Steps, Trainer, inner, norm, stop_if_flat

_MEMORY, _HALVINGS, _SUFFICIENT_FALL = 10, 30, 1e-4


@dataclass(frozen=True)
class Spectral(Trainer):
    """w ← w - α·g, where α = sᵀs / (sᵀs + γ·yᵀy) for the last step s and the change y in g; first 1/‖g‖.

    The paper accepts every step, which can diverge for γ ≤ 1/16. The `safeguard` halves α until the loss is
    below the highest of the last ten. `barzilai_borwein` takes α = sᵀy / yᵀy instead, which is often faster.
    """

    gamma: float = 0.1
    safeguard: bool = True
    barzilai_borwein: bool = False
    min_gradient: float = 1e-10

    def steps(self, runs: Runs, weights: Array) -> Steps:
        loss, gradient = runs.gradient(weights)
        rate, recent = 1 / norm(gradient), [loss]
        while True:
            stop_if_flat(runs, loss, gradient, self.min_gradient)
            yield weights
            trial = weights - rate[:, None] * gradient
            loss, new_gradient = runs.gradient(trial)
            if self.safeguard:
                ceiling, fall = np.max(recent, axis=0), _SUFFICIENT_FALL * inner(gradient, gradient)
                for halvings in range(_HALVINGS + 1):
                    retry = runs.active & (loss > ceiling - rate * fall)
                    if halvings == _HALVINGS or not retry.any():
                        break
                    rate[retry] /= 2
                    trial = np.where(retry[:, None], weights - rate[:, None] * gradient, trial)
                    shorter_loss, shorter_gradient = runs.gradient(trial, retry)
                    loss[retry], new_gradient[retry] = shorter_loss[retry], shorter_gradient[retry]
                runs.stop(retry, StopReason.STALLED)
                recent = [*recent[1 - _MEMORY :], loss]
            rate = self._rate(trial - weights, new_gradient - gradient)
            runs.stop(np.isnan(rate) & (loss < np.inf), StopReason.STALLED)
            weights, gradient = trial, new_gradient

    def _rate(self, s: Array, y: Array) -> Array:
        ss, yy = inner(s, s), inner(y, y)
        if not self.barzilai_borwein:
            return ss / (ss + self.gamma * yy)
        sy = inner(s, y)
        return np.where(sy > 0, sy / yy, np.sqrt(ss / yy))
