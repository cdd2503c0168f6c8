"""Which of many inputs matter, by whether a random forest prefers them to shuffled copies."""

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import seed_from

_ROWS, _TREES, _MOST_COPIES = 1500, 30, 50


def relevant(X: Array, Y: Array, rng: np.random.Generator, threads: int) -> Array:
    """The places of the columns that beat every shuffled copy."""
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import, and wanted only for wide tables

    X, Y = X[:_ROWS], Y[:_ROWS]
    copies = rng.permuted(X[:, rng.permutation(X.shape[1])[:_MOST_COPIES]], axis=0)
    seed = seed_from(rng)
    forest = ExtraTreesRegressor(_TREES, max_features=0.5, min_samples_leaf=3, random_state=seed, n_jobs=threads)
    importances = forest.fit(np.hstack([X, copies]), Y.squeeze()).feature_importances_
    return (importances[: X.shape[1]] > importances[X.shape[1] :].max()).nonzero()[0]
