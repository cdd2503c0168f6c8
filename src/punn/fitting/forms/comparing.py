"""Rival forms side by side: information criteria, Akaike weights, and tests where one form holds another."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, gammaln, softmax, xlogy

from punn.data.dataset import Dataset
from punn.evidence.noise import EXACT
from punn.fitting.scoring import finite
from punn.inference.noise.counts import off_the_wall
from punn.inference.noise.input_errors import at_true_inputs, own_variance
from punn.inference.noise.linearised import Linearised
from punn.inference.residuals import least_squares, predictions_of, residuals_of
from punn.kernels.blocks import TINY, Array
from punn.model.law import Draft, Law, RivalForm
from punn.training.losses import Loss

_CLEAR = 0.9  # an Akaike weight


class Criteria(NamedTuple):
    rss: Array
    aic: Array
    aicc: Array
    bic: Array

    def deciding(self, is_known: bool) -> Array:
        """AICc corrects for a scatter that is estimated."""
        return np.nan_to_num(self.aic if is_known else self.aicc, nan=np.inf)


@np.errstate(all="ignore")
def criteria(drafts: Sequence[Draft], rows: Dataset, loss: Loss, is_known: bool) -> Criteria:
    """As R has them: the scatter counts as a parameter, unless error bars or counting give it."""
    count, variance = len(rows), None if rows.input_bars is None else min(own_variance(each, rows) for each in drafts)
    tables = [at_true_inputs(each, rows, variance) for each in drafts]
    misses = [residuals_of(predictions_of(each, own), own, loss) for each, own in zip(drafts, tables, strict=True)]
    rss = rows.precision_unit * np.array([loss.weigh(each)[0].sum() for each in misses])
    sizes = np.array([len(each.parameters) for each in drafts]) + (not is_known)
    deviance = rss if is_known else count * (np.log(np.maximum(rss / count, _floor(rows, loss))) + 1)
    deviance = deviance + _shared_misfit(rows, loss, is_known)
    # With too few rows for the correction in some form, it is left out of all.
    correction = 2 * sizes * (sizes + 1) / (count - sizes - 1) if sizes.max() + 1 < count else 0.0
    return Criteria(rss, deviance + 2 * sizes, deviance + 2 * sizes + correction, deviance + np.log(count) * sizes)


def _shared_misfit(rows: Dataset, loss: Loss, is_known: bool) -> float:
    """The part of -2 ln likelihood that is the same for all forms."""
    weights = rows.precisions * rows.precision_unit

    def of_exact_means(counts: Array) -> float:
        return float(2 * np.sum(counts + gammaln(counts + 1) - xlogy(counts, counts)))

    if not (loss.is_counted and is_known):
        return float(np.log(2 * np.pi / weights).sum())
    if loss.error == "counts":
        return of_exact_means(weights * rows.y)
    return of_exact_means(weights * rows.y) + of_exact_means(weights * (1 - rows.y)) - of_exact_means(weights)


def _floor(rows: Dataset, loss: Loss) -> float:
    return rows.precision_unit * (EXACT * loss.unit(rows.size)) ** 2 + TINY


def compared(
    texts: Sequence[str], laws: Sequence[Law], rows: Dataset, holds: Callable[[int, int], bool]
) -> tuple[RivalForm, ...]:
    """`holds(a, b)` says whether form a can take every shape that form b was fitted with."""
    loss, sizes = laws[0].loss, np.array([len(each.parameters) for each in laws])
    is_known = any(each.noise.is_known for each in laws)
    found = criteria(laws, rows, loss, is_known)
    scores, closest = found.deciding(is_known), int(np.nanargmin(found.rss))
    if not laws[closest].noise.is_plain:  # a gain then counts for as much less as chance could give more
        chances = np.array([_chance_gain(laws[closest], each, rows) for each in laws])
        scores = np.nan_to_num((found.rss - found.rss[closest]) / chances + 2 * sizes, nan=np.inf)

    def tested(outer: int) -> dict[str, Any]:
        """Against the largest of the smaller forms that it holds."""
        has_a_scale = is_known or (sizes[outer] < len(rows) and found.rss[outer] > 0)
        if has_a_scale and loss.tails == "squared":
            for inner in np.argsort(-sizes, kind="stable").tolist():
                if sizes[inner] < sizes[outer] and holds(outer, inner):
                    return {"against": texts[inner], **_test(laws[outer], laws[inner], found.rss[[outer, inner]], rows)}
        return {}

    results = []
    for k, weight in enumerate(softmax(-scores / 2)):
        test = tested(k)
        rss, aic, aicc, bic = (finite(each[k]) for each in found)
        is_chosen = k == int(scores.argmin())
        results.append(RivalForm(texts[k], int(sizes[k]), is_chosen, rss, aicc, bic, finite(weight), aic=aic, **test))
    return tuple(results)


def _test(outer: Law, inner: Law, rss: Array, rows: Dataset) -> dict[str, Any]:
    """By χ² if the noise has a known size, and otherwise by F."""
    gain, extra = max(0.0, rss[1] - rss[0]), len(outer.parameters) - len(inner.parameters)
    if outer.noise.is_known and outer.noise.is_plain:
        return {"chi2": finite(gain), "p": finite(chdtrc(extra, gain))}
    if outer.noise.is_plain and not outer.loss.is_counted:
        ratio = gain / extra / (rss[0] / outer.dof)
    else:
        ratio = gain / extra / _chance_gain(outer, inner, rows)
    added = [each.dof for each in outer.parameters if each.dof and each.name not in inner.values]
    dof = min([outer.curve_dof, *added])
    return {"f": finite(ratio), "p": finite(fdtrc(extra, dof, ratio))}


@np.errstate(all="ignore")
def _chance_gain(law: Law, other: Law, rows: Dataset) -> float:
    """What RSS would gain from the law's noise alone, by a parameter that moves the other curve towards its own."""
    own = predictions_of(law, rows)
    rows = off_the_wall(own, rows, law.loss)
    difference = law.loss.misses(predictions_of(other, rows), own, forgiving=True)
    root = least_squares(law, rows, law.loss, difference)[0]
    basis, root = Linearised.of(law, rows, law.loss, root, difference).basis, root[:, root.any(axis=0)]
    direction = np.nan_to_num(difference * np.sqrt(rows.precisions)) @ basis
    if not direction.any():
        direction = np.ones(len(direction))
    lengths = np.hypot.reduce(root, axis=1, initial=TINY)[:, None]
    # The law's root is the textbook's times this, whose square is the noise's covariance along the basis.
    mixing = np.linalg.lstsq(root / lengths, np.array(law.covariance_root) / lengths, rcond=0.0)[0]
    return float(rows.precision_unit * np.sum((direction @ mixing) ** 2) / (direction @ direction)) or TINY


def conclusion(forms: Sequence[RivalForm]) -> str:
    best, second = sorted(forms, key=lambda each: (not each.chosen, -(each.weight or 0)))[:2]
    if (best.weight or 0) >= _CLEAR:
        return f"The data clearly favour {best.form}, with {best.weight:.0%} of the weight."
    weights = f"{best.weight or 0:.0%} of the weight against {second.weight or 0:.0%}"
    return f"{best.form} is kept, but the data do not rule out {second.form}: {weights}."
