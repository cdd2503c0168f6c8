"""Whether counts scatter as counting alone would make them."""

import numpy as np
from scipy.special import chdtrc

from punn.data.dataset import Dataset
from punn.evidence.score import counting_variance
from punn.evidence.significance import OUTSIDE, UNLIKELY
from punn.fitting.noise.linearised import FEWEST_DOF, Linearised
from punn.kernels.blocks import Array
from punn.model.noise import Dispersion
from punn.training.losses import Loss


def dispersion(predictions: Array, rows: Dataset, loss: Loss, fit: Linearised) -> Dispersion | None:
    """None unless the rows are whole counts. Pearson's χ² holds only for the rows whose variance is at least 1."""
    if not (loss.is_counted and counting_variance(rows)):
        return None
    weights, variances = rows.precisions * rows.precision_unit, loss.spread(predictions) ** 2
    deviance = float(weights @ loss.misses(predictions, rows.y) ** 2)
    telling = weights * variances >= 1
    pearson = np.sum((weights * (predictions - rows.y) ** 2 / variances)[telling])
    dof = telling.sum() - np.sum(fit.basis[telling] ** 2)
    if dof < 0.5:
        return Dispersion(deviance, 1.0, None, False)
    chance = float(chdtrc(dof, pearson))
    # A ratio from very few rows would cost most of the intervals' precision, and so must be clearer.
    return Dispersion(deviance, float(pearson / dof), chance, chance < (OUTSIDE if dof >= FEWEST_DOF else UNLIKELY))
