"""A simplified fit's place in the archive: its noise, its length, and how it behaves between the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from punn.data.columns import Column
from punn.data.extremes import isolated_rows
from punn.data.splits import ROWS_TO_SKETCH
from punn.evidence import prices
from punn.evidence.noise import ROUNDING, NoiseChoice
from punn.evidence.score import Score, Scorer
from punn.kernels.blocks import TINY, Array
from punn.kernels.deep import OUTPUT
from punn.kernels.functions import EXP, TAN
from punn.networks.deep import Wiring
from punn.search.archive import Scored
from punn.search.batches import outputs
from punn.search.directions import Directions
from punn.search.editing import anchors
from punn.search.features import Features
from punn.search.sample import Sample
from punn.search.simplifying import Simplified
from punn.training.losses import Error

_LARGEST_LOG, _HUGE = 300.0, 1e12
_JITTER = 1e-12  # of a coefficient: well clear of one rounding, which could undo it
_UNMOVED = 1e-4  # of the target's size. A formula that the jitter moves by more has under 8 digits that mean anything


def probe_points(X: Array, columns: Sequence[Column], rng: np.random.Generator) -> Array:
    """Points all over the box that the inputs span, half of them on its faces."""
    points = np.take_along_axis(X, rng.integers(len(X), size=(ROWS_TO_SKETCH, X.shape[1])), axis=0)
    is_on_a_face, is_high = rng.random((2, *points.shape)) < 0.5
    lows, highs = np.array([(column.low, column.high) for column in columns]).T
    return np.where(is_on_a_face, np.where(is_high, highs, lows), points)


def _is_degenerate(wiring: Wiring) -> bool:
    """Whether a function is of nothing, or so far down its tail that a huge coefficient must make up for it."""
    sizes, inner = np.abs(wiring.table[:, -1]), wiring.owner != OUTPUT
    return bool(inner.any() and (not sizes[inner].all() or sizes[~inner].max() > _HUGE))


def _jittered(wiring: Wiring) -> Wiring:
    """With the last digits of each coefficient changed, and no two alike, so that what cancels no longer does."""
    result = wiring.copy()
    result.table[:, -1] *= 1 + _JITTER * np.cos(np.arange(len(wiring.owner)) ** 2)
    return result


def steady(wirings: Sequence[Wiring], sample: Sample) -> Array:
    """Which have a value in every row that is more than rounding noise, as 1/sin(c - c) and sin(exp(40)) have not."""
    values, moved = np.split(outputs(sample, [*wirings, *map(_jittered, wirings)], hidden=True), 2)
    # What a change must be small beside: the target for the output, and itself for a sum that is divided by.
    sizes = np.maximum(np.abs(values), [[[1.0, *np.where(_divisors(each), 0.0, np.inf)]] for each in wirings])
    return (np.abs(moved - values) <= _UNMOVED * sizes).all(axis=(1, 2))


def _divisors(wiring: Wiring) -> Array:
    return (wiring.table[:, wiring.features : -1] < 0).any(axis=0) & (wiring.kinds != EXP)


@dataclass(frozen=True)
class Judge:
    features: Features
    sample: Sample
    probes: Sample
    choice: NoiseChoice
    directions: Directions | None = None

    @cached_property
    def _lines(self) -> Sample:
        assert self.directions
        return Sample.at(self.directions.points, self.features)

    @cached_property
    def scorer(self) -> Scorer:
        sample = self.sample
        suspects = isolated_rows(sample.values[:, self.features.inputs])
        return Scorer(
            sample.target, sample.precisions, self.choice, independence=sample.independence, suspects=suspects
        )

    def scores(self, wirings: Sequence[Wiring], error: Error) -> list[Score]:
        predictions = outputs(self.sample, wirings)
        return [self.scorer(own, error, each.free.sum()) for each, own in zip(wirings, predictions, strict=True)]

    @np.errstate(all="ignore")
    def __call__(self, fitted: Sequence[Simplified], error: Error) -> list[Scored]:
        fitted, sample = [each for each in fitted if np.isfinite(each.length)], self.sample
        fitted = [each for each in fitted if not (_is_degenerate(each.wiring) or self._fixes_a_level(each.wiring))]
        if fitted:
            fitted = list(compress(fitted, steady([each.wiring for each in fitted], sample)))
        if not fitted:
            return []
        wirings, results = [each.wiring for each in fitted], []
        probed, seen = (
            outputs(self.probes, wirings, hidden=True),
            outputs(sample.head(ROWS_TO_SKETCH), wirings, hidden=True),
        )
        for each, score, box, rows in zip(fitted, self.scores(wirings, error), probed, seen, strict=True):
            price = each.price + prices.flaw(sample.evidence) * self._has_pole(each.wiring, box)
            if self.directions:
                price += self.directions.price(outputs(self._lines, [each.wiring])[0], sample.evidence)
            exact = score.scale < ROUNDING * score.loss.unit(self._finest)
            if np.isfinite(score.total + price) and not self._overflows(each.wiring, rows):
                results.append(Scored(each.wiring, score, price, exact))
        return results

    @cached_property
    def _finest(self) -> float:
        """What a miss must be small beside. In a target that spans decades, the largest rows can hide a term."""
        typical = float(np.median(np.abs(self.sample.target)))
        return min(self.sample.spread, 100 * typical) if "relative" in self.choice.errors else self.sample.spread

    def _fixes_a_level(self, wiring: Wiring) -> bool:
        """A level's factor is a measured value, and so cannot stand in an anchor, where nothing is fitted."""
        return bool(wiring.table[anchors(wiring), : wiring.features][:, self.features.indicator].any())

    def _overflows(self, wiring: Wiring, values: Array) -> bool:
        """Whether a factor gets so large that only logarithms can multiply it out."""
        logs = np.where(wiring.kinds == EXP, values[:, 1:], np.log(np.maximum(TINY, np.abs(values[:, 1:]))))
        low, high = (
            np.concatenate([own, sums])
            for own, sums in zip(self._reach, (logs.min(axis=0), logs.max(axis=0)), strict=True)
        )
        exponents = wiring.table[:, :-1]
        return not np.where(exponents == 0, 0.0, np.maximum(exponents * low, exponents * high)).max() <= _LARGEST_LOG

    @cached_property
    def _reach(self) -> tuple[Array, Array]:
        return np.where(self.features.vanishes, 0.0, self.probes.logs.min(axis=0)), self.probes.logs.max(axis=0)

    def _has_pole(self, wiring: Wiring, probed: Array) -> bool:
        """Whether something that reaches zero within the inputs' ranges is divided by, or has its root taken."""
        sums = probed[:, 1:]
        crosses = (sums.min(axis=0) <= 0) & (sums.max(axis=0) > 0) & (wiring.kinds != EXP)
        exponents = wiring.table[:, :-1]
        ill = exponents.min(axis=0) < 0
        ill[wiring.features :] |= (exponents[:, wiring.features :] % 1 != 0).any(axis=0) & (sums.min(axis=0) < 0)
        ill[wiring.features :] |= (wiring.kinds == TAN) & (np.abs(sums).max(axis=0) > 20)
        return not np.isfinite(probed).all() or bool((ill & np.concatenate([self.features.vanishes, crosses])).any())
