"""Random search."""

from dataclasses import dataclass

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer


@dataclass(frozen=True)
class RandomSearch(Trainer):
    """One uniform draw an epoch.

    By default it is made around the best weights so far, within `radius` shrunk by up to a thousand times.
    With `around_best=False` it is a fresh draw from ±`radius`, which is how we read Ismail and Engelbrecht.
    """

    radius: float = 5.0
    around_best: bool = True

    def steps(self, runs: Runs, weights: Array) -> Steps:
        while True:
            runs.loss(weights)
            yield weights
            weights = self.radius * (2 * runs.uniform(runs.size) - 1)
            if self.around_best:
                weights = runs.best_weights + weights * 1e-3 ** runs.uniform(1)
