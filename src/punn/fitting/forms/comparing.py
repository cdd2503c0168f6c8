"""Rival forms side by side: information criteria, Akaike weights, and F tests where one form holds another."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import fdtrc, softmax

from punn.data.dataset import Dataset
from punn.evidence.noise import EXACT
from punn.fitting.inference import predictions_of, residuals_of
from punn.fitting.scoring import finite
from punn.kernels.blocks import TINY
from punn.model.law import Draft, RivalForm
from punn.training.losses import Loss

_CLEAR = 0.9  # an Akaike weight


@np.errstate(all="ignore")
def criteria(drafts: Sequence[Draft], rows: Dataset, loss: Loss) -> tuple[np.ndarray, ...]:
    """RSS, AICc and BIC, as R has them: the scatter counts as a parameter, unless the error bars give it."""
    count = len(rows)
    rss = np.array([loss.weigh(residuals_of(predictions_of(each, rows), rows, loss))[0].sum() for each in drafts])
    rss, sizes = (
        rss * rows.precision_unit,
        np.array([len(each.parameters) for each in drafts]) + (not rows.absolute_bars),
    )
    deviance = count * np.log(2 * np.pi) - np.log(rows.precisions * rows.precision_unit).sum()
    deviance += rss if rows.absolute_bars else count * (np.log(np.maximum(rss / count, _floor(rows, loss))) + 1)
    # With too few rows for the correction in some form, it is left out of all.
    aicc = deviance + 2 * sizes + (2 * sizes * (sizes + 1) / (count - sizes - 1) if sizes.max() + 1 < count else 0.0)
    return rss, np.nan_to_num(aicc, nan=np.inf), deviance + np.log(count) * sizes


def _floor(rows: Dataset, loss: Loss) -> float:
    return rows.precision_unit * (EXACT * loss.unit(rows.size)) ** 2 + TINY


def compared(
    texts: Sequence[str], drafts: Sequence[Draft], rows: Dataset, loss: Loss, holds: Callable[[int, int], bool]
) -> tuple[RivalForm, ...]:
    """`holds(a, b)` says whether form a can take every shape that form b was fitted with."""
    (rss, aicc, bic), sizes, results = criteria(drafts, rows, loss), [len(each.parameters) for each in drafts], []
    for k, weight in enumerate(softmax(-aicc / 2)):
        smaller = sorted((j for j in range(len(sizes)) if sizes[j] < sizes[k] < len(rows)), key=lambda j: -sizes[j])
        inner, test = next((j for j in smaller if loss.tails == "squared" and rss[k] and holds(k, j)), None), {}
        if inner is not None:
            extra, spare = sizes[k] - sizes[inner], len(rows) - sizes[k]
            ratio = max(0.0, (rss[inner] - rss[k]) / extra / (rss[k] / spare))
            test = {"against": texts[inner], "f": finite(ratio), "p": finite(fdtrc(extra, spare, ratio))}
        figures = map(finite, (rss[k], aicc[k], bic[k], weight))
        results.append(RivalForm(texts[k], sizes[k], k == int(aicc.argmin()), *figures, **test))  # type: ignore[arg-type]
    return tuple(results)


def conclusion(forms: Sequence[RivalForm]) -> str:
    best, second = sorted(forms, key=lambda each: (not each.chosen, -(each.weight or 0)))[:2]
    if (best.weight or 0) >= _CLEAR:
        return f"The data clearly favour {best.form}, with {best.weight:.0%} of the weight."
    weights = f"{best.weight or 0:.0%} of the weight against {second.weight or 0:.0%}"
    return f"{best.form} is kept, but the data do not rule out {second.form}: {weights}."
