"""Whether a formula has earned a relative or robust loss. Those follow a median, where people expect a mean."""

import numpy as np

from punn.search import seeds
from punn.search.batches import outputs
from punn.search.parent import opened
from punn.search.search import Search
from punn.training.losses import SQUARED
from punn.training.noise import WIDE, robust_deviation

_EARNED = 0.25  # of the target's spread, which the misses must be under, in that loss's measure
_EARNED_OVER_DECADES = 0.5  # where least squares would see only the largest rows
_MANY, _FAR_WORSE = 15, 1.6  # rows that least squares rests on, and the ratio of mean squares that then counts


def could_earn_another_loss(search: Search) -> bool:
    """Whether the best by least squares meets most rows nearly closely enough."""
    misses = outputs(search.sample, [search.best.wiring])[0] - search.sample.target
    return not search.best.exact and robust_deviation(misses) < 1.5 * _EARNED * search.sample.spread


def has_earned_its_loss(search: Search, plain_too: bool = True) -> bool:
    """The best must explain most of the target, and under a relative loss not be far worse in plain terms."""
    best, target = search.best, search.sample.target
    if best.noise.loss == SQUARED:
        return plain_too
    relative = best.noise.loss.error == "relative"
    values = np.log(np.abs(target)) if relative else target
    spread = values.std() if best.noise.loss.tails == "squared" else robust_deviation(values - np.median(values))
    share = _EARNED_OVER_DECADES if relative and values.std() > WIDE else _EARNED
    return bool(best.noise.scale < share * spread) and (best.exact or not relative or not _is_far_worse(search))


def _is_far_worse(search: Search) -> bool:
    target, features = search.sample.target, search.features
    weighty = (target @ target) ** 2 / np.sum(target**4)  # the number of rows that least squares rests on
    if weighty < _MANY:
        return False
    leaders = [
        opened(each.wiring, features, features.smooth & (len(features) < 50))
        for each in search.archive.front().values()
    ]
    plain = search.simplified([*leaders[:4], *seeds.power_laws(features, search.sample)], SQUARED)
    own, *others = np.mean(
        (outputs(search.sample, [each.wiring for each in (search.best, *plain)]) - target) ** 2, axis=1
    )
    return any(
        _FAR_WORSE * other < own * (1 - each.constants / weighty) for each, other in zip(plain, others, strict=True)
    )
