"""Weighing patterns of variance by their restricted likelihood, against a variance that is even.

A pattern may run along the rows, as uneven scatter does, or along their frequencies, as drift does. Averaging over
the patterns, and not taking the best, is what keeps intervals honest when few rows leave the pattern in doubt.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax

from punn.evidence.noise import EXACT
from punn.evidence.significance import OUTSIDE
from punn.kernels.blocks import Array

_HALVINGS = 12


class Weighed(NamedTuple):
    evidence: float  # 2 ln of the odds, for these patterns against an even variance
    weights: Array  # the probability of an even variance, and then of each pattern
    scales: Array  # of their variances

    def pooled(self, variances: Array) -> Array:
        """For each column, the one variance whose 95% interval holds as much as the mix of all the patterns does."""
        deviations = np.sqrt(self.scales[:, None] * np.vstack([np.ones(variances.shape[1]), variances]))
        low, high = deviations.min(axis=0), deviations.max(axis=0)
        for _ in range(_HALVINGS):
            middle = np.sqrt(low * high)
            is_enough = 2 * self.weights @ ndtr(ndtri(OUTSIDE / 2) * middle / deviations) < OUTSIDE
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return low * high


def weighed(grams: Array, counts: Array, variances: Array, priors: Array, price: float) -> Weighed:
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
    logs = (misfits[0] - misfits[1:]) / 2 + np.log(priors / priors.sum()) - price / 2
    return Weighed(2 * float(logsumexp(logs)), softmax([0.0, *logs]), squares / dof)


def either(evidences: list[float]) -> float:
    """For one of several families of patterns, each as likely as another."""
    return 2 * float(logsumexp(np.divide(evidences, 2)) - np.log(len(evidences))) if evidences else -np.inf
