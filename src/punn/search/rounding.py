"""Which simple exponents are estimates, and whether the data bear those out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from punn.evidence.significance import OUTSIDE, reach
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.kernels.functions import LOG
from punn.kernels.screening import PINNING_ERRORS
from punn.networks.deep import Wiring
from punn.search.criterion import by_denominator
from punn.search.editing import anchors, is_line
from punn.search.features import Features
from punn.search.simplifying import Simplifier
from punn.training.losses import Loss


def estimates(wiring: Wiring, features: Features) -> Array:
    """The fixed exponents that stand for a measured value, in the shape of the table. The others are the form.

    Those are the powers of sums and functions, and the whole powers in a polynomial or an argument, and any 1 in a sum.
    """
    count, result = len(features), np.zeros(wiring.table.shape, bool)
    exponents, present = wiring.table[:, :count], wiring.table[:, :-1] != 0
    repeated = present[:, :count].sum(axis=0) > 1
    linear = (exponents == 1) & (len(wiring.owner) > 1)
    is_form = (exponents % 1 == 0) & (repeated | linear | (wiring.owner != OUTPUT)[:, None])
    is_form |= features.centred | features.indicator
    is_form[anchors(wiring) | np.isin(wiring.owner, (wiring.kinds == LOG).nonzero()[0])] = True  # these set a scale
    result[:, :count] = present[:, :count] & ~wiring.free[:, :count] & ~is_form
    return result


def with_doubtful_ones_free(wirings: Sequence[Wiring], loss: Loss, simplifier: Simplifier) -> list[Wiring]:
    """A rounding stays if its exponent is pinned down, and the round value lies inside its interval.

    Of m exponents the intervals hold at 1 - 0.05/m². One of many would often miss by chance, and the more of them
    are round, the likelier it is that all are.
    """
    features, rows = simplifier.features, simplifier.sample.evidence
    wirings = [_with_levels_free(each, features) for each in wirings]
    rounded = [estimates(each, features) for each in wirings]
    loose = [replace(wiring, free=wiring.free | own) for wiring, own in zip(wirings, rounded, strict=True)]
    results = []
    fits = simplifier.fitted(wirings, loss), simplifier.fitted(loose, loss)
    for wiring, own, held, freed in zip(wirings, rounded, *fits, strict=True):
        errors = np.zeros(wiring.table.shape)
        errors[freed.wiring.free] = np.sqrt(np.abs(freed.covariance.diagonal()))
        pinned = errors <= by_denominator(wiring.table, PINNING_ERRORS)
        far = reach(max(1.0, rows - freed.wiring.free.sum()), OUTSIDE / max(1, own.sum()) ** 2)
        far *= np.sqrt(held.variance / freed.variance)  # a printed interval has the scatter of the printed formula
        inside = np.abs(freed.wiring.table - wiring.table) <= far * errors
        results.append(replace(wiring, free=wiring.free | (own & ~(pinned & inside))))
    return results


def _with_levels_free(wiring: Wiring, features: Features) -> Wiring:
    """A level's factor is never a round number, except in a line, where its coefficient does the work."""
    if is_line(wiring):
        return wiring
    result = wiring.copy()
    result.free[:, : len(features)] |= features.indicator & (wiring.table[:, : len(features)] != 0)
    return result
