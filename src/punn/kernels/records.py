"""The bookkeeping after each evaluation, which in NumPy would cost more than a small network does."""

import numpy as np

from punn.kernels.blocks import Array
from punn.kernels.compiling import kernel


@kernel
def record(
    runs: Array, counts: Array, losses: Array, weights: Array, best: Array, best_weights: Array, evaluations: Array
) -> None:
    """Count the members evaluated in each run, keep its best, and rank a loss that is not a number last."""
    members = losses.size // best.size
    for k in range(runs.size):
        run = runs[k]
        evaluations[run] += counts[k]
        for m in range(run * members, run * members + counts[k]):
            if not losses[m] < np.inf:
                losses[m] = np.inf
            elif losses[m] < best[run]:
                best[run] = losses[m]
                for i in range(weights.shape[1]):
                    best_weights[run, i] = weights[m, i]
