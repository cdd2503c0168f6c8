"""Levenberg-Marquardt from one random start after another."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from punn.kernels.blocks import Array
from punn.trainers.marquardt import Descent, LevenbergMarquardt
from punn.training.runs import Runs, StopReason
from punn.training.trainer import Steps


@dataclass(frozen=True)
class Restarts(LevenbergMarquardt):
    """Draws new weights whenever `window` steps lower the loss by less than the share `progress`.

    They are the network's usual starting weights, stretched by up to `stretch` times.
    """

    min_gradient: float = 0.0
    window: int = 10
    progress: float = 0.01
    stretch: float = 1.0

    def steps(self, runs: Runs, weights: Array) -> Steps:
        descent = Descent(self, runs, weights)
        earlier = descent.loss.copy()
        for step in count(1):
            runs.stop(descent.loss <= runs.objective.floor, StopReason.CONVERGED)
            yield descent.weights
            moved = descent.try_step()
            if step % self.window == 0:
                stuck = runs.active & ~(descent.loss < (1 - self.progress) * earlier)
                stretch = np.array([[rng.uniform(1, self.stretch)] for rng in runs.generators])
                descent.restart(stuck, stretch * runs.draw(1, stuck)[:, 0])
                earlier, moved = descent.loss.copy(), moved | stuck
            runs.repeat(~moved)
