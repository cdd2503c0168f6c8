"""Intervals about a model's predictions: for the true curve, and for a new measurement."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from punn.data.columns import names_of
from punn.errors import InputError, unknown
from punn.formula.evaluation import Columns, Evaluator
from punn.kernels.blocks import Array
from punn.model.law import Law
from punn.model.model import Model
from punn.model.noise import PREDICTION
from punn.training.losses import STUDENT_DOF, Loss

_SKEW_OF_COUNTS = 1 / 8  # Cornish and Fisher's (z² - 1) / 6z², at 95%


class Weights(NamedTuple):
    """Of new rows."""

    precisions: Array
    are_error_bars: bool = False  # they are 1 / σ², for σ in the target's units

    def take(self, rows: Array | slice) -> "Weights":
        return self._replace(precisions=self.precisions[rows])


def intervals(
    model: Model,
    columns: Columns,
    outputs: Array,
    level: float = 0.95,
    weights: Weights | None = None,
    kind: str = "measurement",
) -> tuple[Array, Array]:
    """Bounds for the "curve", from the parameters' uncertainty. For a "measurement" they add its noise."""
    if kind not in ("measurement", "curve"):
        raise unknown("kind of interval", kind, ("measurement", "curve"))
    low, high = unbounded_intervals(model, columns, outputs, level, weights, with_noise=kind == "measurement")
    for k, (law, centre) in enumerate(zip(model.laws, outputs.T, strict=True)):
        least, most = _range_of(law)
        is_inside = (least <= centre) & (centre <= most)  # a range that only the rows suggest ends with them
        for ends in (low[:, k], high[:, k]):
            np.clip(ends, least, most, out=ends, where=is_inside)
    return low, high


@np.errstate(all="ignore")
def unbounded_intervals(
    model: Model, columns: Columns, outputs: Array, level: float, weights: Weights | None, *, with_noise: bool = True
) -> tuple[Array, Array]:
    """Before they are cut to the target's range."""
    if model.network or model.classes:
        raise InputError("Only a regression formula has prediction intervals.")
    if not 0 < level < 1:
        raise InputError(f"The level of an interval is between 0 and 1, such as 0.95, not {level!r}.")
    low, high = np.empty((2, *outputs.shape))
    inputs = dict(zip(names_of(model.columns), columns, strict=False))
    for k, (law, centre) in enumerate(zip(model.laws, outputs.T, strict=True)):
        jacobian = np.nan_to_num(Evaluator(law.slopes, model.columns).with_outside(columns)[0])
        doubts = np.transpose(law.covariance_root) @ (jacobian / law.loss.spread(centre))
        doubt = stdtrit(law.curve_dof, (1 + level) / 2) * np.hypot.reduce(doubts, axis=0, initial=0.0)
        noise = np.zeros(len(centre))
        if with_noise:
            noise += stdtrit(_scatter_dof(law), (1 + level) / 2) * _scatter(law, centre, inputs, weights)
        ends = _ends(law.loss, centre, doubt, noise)
        low[:, k], high[:, k] = np.minimum(*ends), np.maximum(*ends)
    return low, high


def _scatter(law: Law, centre: Array, inputs: dict[str, Array], weights: Weights | None) -> Array:
    """Of a new row, in the loss's measure. Without a weight it has the one that the fit expects there."""
    places, noise = inputs | {PREDICTION: np.abs(centre)}, law.noise
    scatter = law.scatter * (noise.uneven.at(places[noise.uneven.along]) if noise.uneven else np.ones(len(centre)))
    if weights is None:
        return scatter * noise.bars.at(places[noise.bars.along]) if noise.bars else scatter
    bars = weights.precisions**-0.5
    if weights.are_error_bars:
        bars = bars / np.abs(law.loss.spread(centre))
        if noise.is_unweighted or law.loss.is_counted:  # the fit had no bars whose size it could correct
            return bars
    return scatter * bars * np.sqrt(law.typical_weight)


def _scatter_dof(law: Law) -> float:
    dof = law.noise.groups.scatter_dof if law.noise.groups else law.dof
    return min(dof, STUDENT_DOF) if law.loss.tails == "student" else dof


def _ends(loss: Loss, centre: Array, doubt: Array, noise: Array) -> tuple[Array, Array]:
    half = np.hypot(doubt, noise)
    if loss.error == "relative":
        return centre * np.exp(-half), centre * np.exp(half)
    reach = half * loss.spread(centre)
    if loss.is_counted:  # it reaches further on the side where the variance is larger
        rise = 1 - 2 * centre if loss.error == "shares" else 1.0
        centre = centre + np.clip(rise * (doubt**2 / 2 + _SKEW_OF_COUNTS * noise**2), -reach / 2, reach / 2)
    return centre - reach, centre + reach


def _range_of(law: Law) -> tuple[float, float]:
    least, most = law.target_range
    if least is None:
        least = 0.0 if law.loss.is_counted else -np.inf
    if most is None:
        most = 1.0 if law.loss.error == "shares" else np.inf
    return least, most
