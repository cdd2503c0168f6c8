"""Bayesian regularisation (MacKay, 1992; Foresee and Hagan, 1997; MATLAB's trainbr)."""

from dataclasses import dataclass

import numpy as np

from punn.kernels.algebra import inverse_traces
from punn.kernels.blocks import Array
from punn.trainers.marquardt import Descent, LevenbergMarquardt
from punn.training.runs import Runs
from punn.training.trainer import Steps, inner


@dataclass(frozen=True)
class BayesianRegularisation(LevenbergMarquardt):
    """Levenberg-Marquardt on β·SSE + α·wᵀw, with α and β estimated again after each step.

    γ = weights - α·trace((βJᵀJ + αI)⁻¹) counts the weights that the data determine. Then α = γ/(2wᵀw) and
    β = (N - γ)/(2·SSE). The regularised weights are the run's `final_weights`.
    """

    mu: float | None = 0.005
    decrease: float = 0.1
    increase: float = 10.0

    def steps(self, runs: Runs, weights: Array) -> Steps:
        descent = Descent(self, runs, weights)
        determined, traces = np.full(runs.count, float(runs.size)), np.zeros(runs.count)
        while True:
            sse = descent.loss * runs.objective.divisor
            descent.alpha = _positive(determined / (2 * inner(descent.weights, descent.weights)))
            descent.beta = _positive((runs.objective.residuals - determined) / (2 * sse))
            descent.stop_if_done()
            yield descent.weights
            taken = descent.try_step()
            runs.repeat(~taken)
            decay = descent.alpha / descent.beta
            inverse_traces(taken.nonzero()[0], descent.model.curvature, decay, traces)
            determined = np.where(taken & np.isfinite(traces), runs.size - decay * traces, determined)


def _positive(values: Array) -> Array:
    return np.where((values > 0) & (values < np.inf), values, 1.0)
