"""CMA-ES (Hansen and Ostermeier, 2001), through the `cmaes` library."""

from dataclasses import dataclass

import numpy as np

from punn.data.checks import check_matrix_size, whole_number
from punn.kernels.blocks import Array
from punn.training.runs import Runs, StopReason, seed_from
from punn.training.trainer import Steps, Trainer


@dataclass(frozen=True)
class CMAES(Trainer):
    """Samples each generation from a Gaussian whose mean, size and shape follow the better samples.

    The default population is the library's, 4 + 3·ln(weights).
    """

    sigma: float = 0.5
    population: int | None = None

    def steps(self, runs: Runs, weights: Array) -> Steps:
        from cmaes import CMA

        check_matrix_size("CMA-ES", runs.count, runs.size)
        members = None if self.population is None else whole_number("population", self.population, least=2)
        strategies = [
            CMA(mean.copy(), self.sigma, seed=seed_from(rng), population_size=members)
            for mean, rng in zip(weights, runs.generators, strict=True)
        ]
        samples = np.zeros((runs.count, strategies[0].population_size, runs.size))
        runs.loss(weights)
        while True:
            yield runs.best_weights
            going, finished = runs.active.nonzero()[0], np.zeros(runs.count, bool)
            for run in going:
                samples[run] = [strategies[run].ask() for _ in samples[run]]
            loss = runs.loss(samples.copy())  # the library must get its own samples back, unclipped
            for run in going:
                strategies[run].tell(list(zip(samples[run], loss[run], strict=True)))
                finished[run] = strategies[run].should_stop()
            runs.stop(finished, StopReason.CONVERGED)
