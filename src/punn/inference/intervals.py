"""From fitted values to a law with standard errors and intervals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from punn.data.dataset import Dataset
from punn.evidence.noise import ROUNDING, robust_deviation
from punn.evidence.score import Score
from punn.evidence.significance import UNLIKELY, reach
from punn.inference.digits import digits_needed
from punn.inference.noise.counts import dispersion, off_the_wall
from punn.inference.noise.describing import allowance, as_given
from punn.inference.noise.input_errors import at_true_inputs
from punn.inference.noise.linearised import FEWEST_DOF, Linearised
from punn.inference.noise.uneven import unevenness
from punn.inference.residuals import least_squares, predictions_of, pulls_of, residuals_of
from punn.kernels.blocks import Array
from punn.model.law import Draft, Law, Parameter
from punn.training.losses import STUDENT_DOF, Loss

_AS_GOOD_AS_KNOWN = 10**9  # degrees of freedom, at which Student's t is the normal distribution


def infer(draft: Draft, given: Dataset, loss: Loss, *, adapts: bool = False) -> Law:
    """Wald intervals, which allow for the noise that is given, and if it `adapts` for what the residuals show."""
    rows, unit = at_true_inputs(draft, given), loss.unit(given.size)
    predictions = predictions_of(draft, rows)
    rows = off_the_wall(predictions, rows, loss)
    residuals, dof = pulls_of(predictions, rows, loss) / unit, max(1, len(rows) - len(draft.parameters))
    pulls, deviation, scatter, far = _measured(residuals, replace(loss, knee=loss.knee / unit), dof)
    precisions = rows.precisions.copy()
    precisions[far] = 0.0  # an outlier far out along an input would seem to pin the constants down
    root, step, undetermined = least_squares(draft, replace(rows, precisions=precisions), loss, pulls * unit)

    kept = precisions.nonzero()[0] if len(far) else slice(None)
    fit, trusted = Linearised.of(draft, rows.take(kept), loss, root, residuals[kept]), given.take(kept)
    noise = as_given(draft, trusted, fit, dispersion(predictions[kept], trusted, loss, fit))
    if noise.is_known:
        deviation = scatter = given.precision_unit**-0.5 / unit
        dof = _AS_GOOD_AS_KNOWN
    elif noise.dispersion:
        deviation = scatter = np.sqrt(noise.dispersion.ratio / given.precision_unit)
    allowed = allowance(noise, fit, trusted, deviation, adapts=adapts)

    with_dofs = [replace(each, dof=own) for each, own in zip(draft.parameters, allowed.dofs(root), strict=True)]
    root = np.nan_to_num(allowed.applied_to(root) * deviation * unit)
    undetermined |= len(rows) <= len(step) and not noise.is_known
    parameters = _with_intervals(with_dofs, root, step, undetermined, dof)
    typical, labels = float(np.median(given.precisions)), rows.rows.labels[far].tolist()
    return Law(
        draft.expression,
        parameters,
        digits=digits_needed(Draft(draft.expression, parameters), rows, loss),
        loss=loss,
        scatter=float(scatter * unit * allowed.scatter / np.sqrt(typical)),
        typical_weight=typical * rows.precision_unit,
        dof=float(dof),
        covariance_root=tuple(map(tuple, root.tolist())),
        distrusted=tuple(label if isinstance(label, int | float) else str(label) for label in labels),
        noise=allowed.noise,
    )


class _Measured(NamedTuple):
    pulls: Array  # the residuals, as far as the loss heeds them
    deviation: float  # that the covariance has in the place of σ
    scatter: float
    outliers: Array  # the worst first


def _measured(residuals: Array, loss: Loss, dof: int) -> _Measured:
    """For a robust loss, the deviation is the root of Huber's variance E[ψ²] / E[ψ′]²."""
    inflation, robust = np.sqrt(len(residuals) / dof), robust_deviation(residuals)
    pulls, firmness = _influence(residuals, loss, robust)
    deviation = float(np.sqrt(np.mean(pulls**2)) * inflation / firmness)
    if loss.tails == "squared":
        return _Measured(pulls, deviation, deviation, np.empty(0, int))
    far = _outliers(residuals, max(robust * inflation, ROUNDING))
    scatter = inflation * (robust if loss.tails == "huber" else loss.knee / STUDENT_DOF**0.5)
    return _Measured(pulls / firmness, deviation, scatter, far[np.argsort(-np.abs(residuals[far]), kind="stable")])


@np.errstate(all="ignore")
def is_only_uneven(draft: Draft, rows: Dataset, score: Score) -> bool:
    """Whether uneven scatter explains the rows that look like outliers better than calling them so does."""
    if not score.outliers or len(rows) - len(draft.parameters) < FEWEST_DOF:
        return False
    loss = Loss(score.loss.error)
    residuals = residuals_of(predictions_of(draft, rows), rows, loss) / loss.unit(rows.size)
    root = least_squares(draft, rows, loss, residuals)[0]
    fit = Linearised.of(draft, rows, loss, root, residuals)
    return bool(np.isfinite(fit.residuals @ fit.residuals) and unevenness(fit).evidence > score.saved_by_outliers)


def _outliers(residuals: Array, scale: float) -> Array:
    """The rows that normal noise would put this far out in under one table in a hundred."""
    dof = max(3.0, 0.37 * len(residuals))  # the median's efficiency
    return (2 * len(residuals) * stdtr(dof, -np.abs(residuals) / scale) < UNLIKELY).nonzero()[0]


def _influence(residuals: Array, loss: Loss, scale: float) -> tuple[Array, float]:
    """ψ, half the derivative of the loss, and the mean of ψ′."""
    if loss.tails == "squared":
        return residuals, 1.0

    def pulls(shift: float) -> Array:
        return (residuals + shift) * loss.weigh(residuals + shift)[1]

    window = 0.25 * scale or loss.knee  # a narrow knee holds few rows, so the slope is taken across more
    return pulls(0.0), max(
        float(np.mean(pulls(window) - pulls(-window))) / (2 * window), 0.1 * min(1.0, loss.knee / window)
    )


def _with_intervals(
    parameters: list[Parameter], root: Array, step: Array, undetermined: Array, dof: float
) -> tuple[Parameter, ...]:
    errors = np.where(undetermined, np.nan, np.hypot.reduce(root, axis=1, initial=0.0))
    is_rounded = np.array([parameter.rounded for parameter in parameters])
    figures = zip(step * is_rounded.any(), errors, _errors_given(root, is_rounded), strict=True)
    return tuple(
        _with_interval(each, *own, reach(each.dof or dof)) for each, own in zip(parameters, figures, strict=True)
    )


def _errors_given(root: Array, is_known: Array) -> Array:
    """The standard errors if some parameters are known, from a root of the covariance."""
    known = np.linalg.qr(root[is_known].T)[0]
    return np.hypot.reduce(root - root @ known @ known.T, axis=1, initial=0.0) * ~is_known


def _with_interval(parameter: Parameter, step: float, error: float, error_if_round: float, errors: float) -> Parameter:
    """It holds whether the roundings are wrong or right. Setting them free would move the value by `step`."""
    value = parameter.value
    with np.errstate(all="ignore"):
        if_wrong, if_right = step + errors * np.array([-error, error]), errors * error_if_round
        ends = np.array([step, np.minimum(if_wrong[0], -if_right), np.maximum(if_wrong[1], if_right)])
        ends = value * np.exp(ends / value) if parameter.scales and value else value + ends
    estimate, low, high, spread = (float(x) if np.isfinite(x) else None for x in (*ends, error))
    return replace(parameter, estimate=estimate, std_error=spread, low=low, high=high)
