"""How a formula misses its rows, and the least-squares problem about it."""

from dataclasses import replace

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_CHECK
from punn.formula.evaluation import Evaluator
from punn.inference.noise.input_errors import at_true_inputs, own_variance
from punn.kernels.blocks import Array
from punn.model.law import Draft, Law
from punn.training.losses import Loss

_SINGULAR, _HUGE = 1e-14, 1e300


def predictions_of(draft: Draft, rows: Dataset) -> Array:
    return Evaluator([draft.full], rows.columns)(rows.X)[0]


def residuals_of(predictions: Array, rows: Dataset, loss: Loss) -> Array:
    return loss.misses(predictions, rows.y, forgiving=True) * np.sqrt(rows.precisions)


def pulls_of(predictions: Array, rows: Dataset, loss: Loss) -> Array:
    """The residuals that a fit balances. For counts those are Pearson's, and not the roots of the deviances."""
    if not loss.is_counted:
        return residuals_of(predictions, rows, loss)
    return (predictions - rows.y) / loss.spread(predictions) * np.sqrt(rows.precisions)


@np.errstate(all="ignore")
def typical_miss(predictions: Array, rows: Dataset, loss: Loss) -> float | None:
    """The root mean square, in the loss's measure. None if a row has no value."""
    unit = loss.unit(rows.size)
    costs = replace(loss, knee=loss.knee / unit).weigh(residuals_of(predictions, rows, loss) / unit)[0]
    return float(np.sqrt(costs.mean()) * unit) if np.isfinite(costs.mean()) else None


def trusted_rows(law: Law, rows: Dataset) -> Array:
    if not law.distrusted:
        return np.ones(len(rows), bool)
    return ~np.isin(np.array([*map(str, rows.rows.labels.tolist())]), [*map(str, law.distrusted)])


def chi_squared(law: Law, rows: Dataset) -> float:
    """The summed squares of the misses, each in units of its error bar."""
    unit, rows = 1 / own_variance(law, rows), at_true_inputs(law, rows)
    return float(np.sum((residuals_of(predictions_of(law, rows), rows, law.loss) * np.sqrt(unit)) ** 2))


@np.errstate(all="ignore")
def least_squares(draft: Draft, rows: Dataset, loss: Loss, pulls: Array) -> tuple[Array, ...]:
    """For the weighted Jacobian J: a root R of (JᵀJ)⁻¹, the step -R·Rᵀ·Jᵀ·pulls, and the undetermined parameters.

    It goes through QR, because the normal equations lose half the digits.
    """
    evaluate, count = Evaluator([*draft.slopes, draft.full], rows.columns), len(draft.parameters)
    triangle, scales = np.zeros((count + 1, count + 1)), np.sqrt(rows.precisions)
    for start in range(0, len(rows), ROWS_TO_CHECK):
        chunk = slice(start, start + ROWS_TO_CHECK)
        values = evaluate(rows.X[chunk])
        values[:-1] *= scales[chunk] / loss.spread(values[-1])
        values[-1] = pulls[chunk]
        triangle[:] = np.linalg.qr(
            np.vstack([np.nan_to_num(values.T, posinf=0, neginf=0).clip(-_HUGE, _HUGE), triangle]), mode="r"
        )
    lengths = np.hypot.reduce(triangle[:, :count], axis=0, initial=0.0)
    lengths[lengths == 0] = 1.0
    left, sizes, right = np.linalg.svd(triangle[:count, :count] / lengths)
    solid = sizes > _SINGULAR * sizes[0]
    root = right.T * np.divide(solid, sizes, out=np.zeros(count), where=solid) / lengths[:, None]
    return root, -root @ (left.T @ triangle[:count, count]), (np.abs(right[~solid]) > 1e-6).any(axis=0)
