"""Weighing patterns of variance by their restricted likelihood, against a variance that is even.

A pattern may run along the rows, as uneven scatter does, or along their frequencies, as drift does. Averaging over
the patterns, and not taking the best, is what keeps intervals honest when few rows leave the pattern in doubt.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from punn.evidence.noise import EXACT
from punn.kernels.blocks import Array


class Weighed(NamedTuple):
    evidence: float  # 2 ln of the Bayes factor, for these patterns against an even variance
    weights: Array  # each pattern's probability times its scale, so that their mix is the expected variance


def weighed(grams: Array, counts: Array, variances: Array, priors: Array) -> Weighed:
    """For each bin of so many rows, `grams` has CᵀC of a basis and its residuals. `variances` has a row a pattern."""
    size = grams.shape[1]
    variances, dof = np.vstack([np.ones(len(counts)), variances]), counts.sum() - (size - 1)
    weighted = ((1 / variances) @ grams.reshape(len(grams), -1)).reshape(-1, size, size)
    diagonals = np.diagonal(weighted, axis1=1, axis2=2)[:, None]
    pivots = (
        np.diagonal(np.linalg.cholesky(weighted + EXACT * np.eye(size) * (diagonals + EXACT)), axis1=1, axis2=2) ** 2
    )
    squares = pivots[:, -1]
    misfits = np.log(variances) @ counts + np.log(pivots[:, :-1]).sum(axis=1) + dof * np.log(squares)
    logs = (misfits[0] - misfits[1:]) / 2 + np.log(priors / priors.sum())
    return Weighed(2 * float(logsumexp(logs)), softmax(logs) * squares[1:] / dof)
