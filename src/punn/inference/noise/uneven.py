"""Scatter that changes along an input or with the prediction."""

from typing import NamedTuple

import numpy as np

from punn.data.splits import ROWS_TO_FIT, some_rows
from punn.evidence import prices
from punn.evidence.noise import EXACT
from punn.inference.noise.linearised import Linearised, grams_of
from punn.inference.noise.patterns import either, weighed
from punn.kernels.blocks import Array
from punn.model.noise import Profile

_KNOTS = 17
_RATIOS = 2.0 ** np.array([0.5, 1, 1.5, 2, 3, 4, 5, 7, 9])[:, None]  # of the largest scatter to the least
_FALLING, _HUMPED = 0.5, 0.3  # how much rarer than a scatter that rises
_BAR_KNOTS = (2, 3, 5, 9)


class Unevenness(NamedTuple):
    profile: Profile | None  # in the residuals' units
    evidence: float  # 2 ln of its odds


def unevenness(fit: Linearised) -> Unevenness:
    """The expected scatter, along whichever input or prediction shows it best."""
    fit = fit.take(some_rows(len(fit), ROWS_TO_FIT))
    grams, found = grams_of(fit.columns, np.arange(len(fit))), []
    for along, places in fit.places.items():
        if len(knots := _knots(places, _KNOTS)) > 1:
            scatters, priors = _patterns(knots, places)
            own = weighed(grams, np.ones(len(fit)), (scatters @ _hats(knots, places)) ** 2, priors, prices.UNEVEN)
            found.append((own, along, knots, scatters))
    evidence = either([each[0].evidence for each in found])
    if not evidence > 0:
        return Unevenness(None, 0.0)
    best, along, knots, scatters = max(found, key=lambda each: each[0].evidence)
    factors = np.sqrt(best.pooled(scatters**2))
    return Unevenness(Profile(along, tuple(knots.tolist()), tuple(factors.tolist())), evidence)


def _patterns(knots: Array, places: Array) -> tuple[Array, Array]:
    """Scatters at the knots, with their priors: it or its square is straight, it is exponential, or it has a hump."""
    ordered = np.sort(places)
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")
    scatters, priors = [], []
    for steps in (knots, ranks):
        way = (steps - steps[0]) / (steps[-1] - steps[0])
        for rise, prior in ((way, 1.0), (1 - way, _FALLING), (4 * way * (1 - way), _HUMPED)):
            scatters += [1 + (_RATIOS - 1) * rise, np.sqrt(1 + (_RATIOS**2 - 1) * rise), _RATIOS**rise]
            priors += [np.full(3 * len(_RATIOS), prior)]
    return np.vstack(scatters), np.concatenate(priors)


def expected_bars(places: dict[str, Array], precisions: Array) -> Profile | None:
    """How the given error bars run, as multiples of the median one. None if they follow nothing."""
    some = some_rows(len(precisions), ROWS_TO_FIT)
    bars = np.sqrt(np.median(precisions) / precisions[some])

    def misfit(ratios: Array, constants: int) -> float:
        return float(len(bars) * np.log(np.log(ratios).var() + EXACT) + constants * np.log(len(bars)))

    best, lowest = None, misfit(bars, 1)
    for along, values in places.items():
        for knots in (_knots(values[some], count) for count in _BAR_KNOTS if count < len(bars)):
            if len(knots) < 2:
                continue
            hats = _hats(knots, values[some])
            factors = np.maximum(np.linalg.lstsq((hats / bars).T, np.ones(len(bars)))[0], bars.min())
            ratios = bars / (factors @ hats)
            if (score := misfit(ratios, len(knots))) < lowest:
                factors *= np.sqrt(np.mean(ratios**2))
                best, lowest = Profile(along, tuple(knots.tolist()), tuple(factors.tolist())), score
    return best


def _knots(places: Array, count: int) -> Array:
    return np.unique(np.quantile(places, np.linspace(0, 1, count), method="nearest"))


def _hats(knots: Array, places: Array) -> Array:
    """Each knot's share in the value at each place."""
    return np.array([np.interp(places, knots, own) for own in np.eye(len(knots))])
