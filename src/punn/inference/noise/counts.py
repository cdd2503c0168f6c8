"""Counts and shares: whether they scatter as counting alone would make them, and fits that touch 0 or 1."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from punn.data.dataset import Dataset
from punn.evidence.score import counting_variance
from punn.evidence.significance import OUTSIDE, UNLIKELY
from punn.inference.noise.linearised import FEWEST_DOF, Linearised
from punn.kernels.blocks import TINY, Array
from punn.model.noise import Dispersion
from punn.training.losses import Loss

_AT_THE_WALL = 1e-4  # a count's variance, under which the fit says that it is certain
_LEAST_VARIANCE = 0.25  # that a squared miss is divided by, so that one stray count cannot decide the test


def off_the_wall(predictions: Array, rows: Dataset, loss: Loss) -> Dataset:
    """A row that the fit takes for certain would pin the curve down for ever. It gets the variance of one count."""
    if not loss.is_counted:
        return rows
    variances = _variances(predictions, rows, loss)
    return replace(rows, precisions=rows.precisions * np.where(variances < _AT_THE_WALL, variances, 1.0))


def dispersion(predictions: Array, rows: Dataset, loss: Loss, fit: Linearised) -> Dispersion | None:
    """Pearson's test, with the degrees of freedom that small counts leave it. None unless the counts are whole."""
    if not (loss.is_counted and counting_variance(rows)):
        return None
    weights, variances = rows.precisions * rows.precision_unit, _variances(predictions, rows, loss)
    deviance = float(weights @ loss.misses(predictions, rows.y) ** 2)
    left, divisors = 1 - np.sum(fit.basis**2, axis=1), np.maximum(variances, _LEAST_VARIANCE)
    expected = left @ (variances / divisors)
    if expected < 0.5 or (loss.error == "shares" and weights.max() < 2):
        return Dispersion(deviance, 1.0, None, False)
    ratio = float(np.sum((weights * (predictions - rows.y)) ** 2 / divisors) / expected)
    cumulants = variances * (1 - 6 * variances / weights) if loss.error == "shares" else variances  # the fourth
    long_tails = np.where(variances < 1, cumulants, 0.0)
    dof = 2 * expected**2 / (left @ ((2 * variances**2 + long_tails) / divisors**2) + TINY)
    chance = float(chdtrc(dof, dof * ratio))
    # A ratio from very few rows would cost most of the intervals' precision, and so must be clearer.
    return Dispersion(deviance, ratio, chance, chance < (OUTSIDE if fit.dof >= FEWEST_DOF else UNLIKELY))


def _variances(predictions: Array, rows: Dataset, loss: Loss) -> Array:
    """Of each row's count."""
    return rows.precisions * rows.precision_unit * loss.spread(predictions) ** 2
