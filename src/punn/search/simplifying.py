"""Shortening a fitted formula: round its exponents, drop factors and terms, and say the same more plainly."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from punn.evidence import prices
from punn.evidence.noise import ROUNDING
from punn.evidence.significance import TWO_ERRORS
from punn.formula.expression import TWELFTHS
from punn.kernels import screening
from punn.kernels.blocks import TINY, Array
from punn.kernels.deep import OUTPUT
from punn.kernels.functions import COS, EXP, LOG, SIN
from punn.networks.deep import UNUSED, Wiring
from punn.search.batches import BatchFitter, Fits
from punn.search.criterion import Criterion
from punn.search.editing import (
    MAX_SUMS,
    Term,
    anchors,
    constant_of,
    factors,
    tidied,
    with_exponents_rounded,
    with_factor,
    without_terms,
)
from punn.search.features import Features
from punn.search.sample import Sample
from punn.trainers.marquardt import DAMPING, NEARLY_NEWTON, STEPS
from punn.training.losses import Loss

_TOLERANCE = 0.1  # of χ², at which a fit ends
_WEAK = 60.0  # t² of a coefficient, for its term to be tried without
_AS_GOOD_AS_ROUND = 1e-3  # for an exponent; in a nearly exact fit the covariance is too ill to tell
_NEARLY_A_LOGARITHM = 0.15  # for an exponent
_DWARFING = 20.0  # a coefficient beside which an anchor may not be needed


@dataclass(frozen=True)
class Simplified:
    wiring: Wiring
    price: float  # of its structure
    length: float
    covariance: Array  # of its free weights
    constant_cost: float
    variance: float  # of its misses


class Simplifier:
    def __init__(self, features: Features, fitter: BatchFitter, sample: Sample, kinds: Collection[int] = ()) -> None:
        self.kinds = kinds
        self.features, self.fitter, self.sample, self.criterion = features, fitter, sample, Criterion(features, sample)
        self.roundings = np.concatenate([features.roundings, np.full(MAX_SUMS, screening.ANY), [screening.KEEP]])

    @np.errstate(all="ignore")
    def measure(self, fits: Fits) -> list[Simplified]:
        packed, rows = fits.objective.packed, len(self.sample)
        lengths, own = self.criterion.lengths(packed, fits.weights, fits.losses / rows, fits.objective.loss)
        counts, covariances = packed.counts[:, 2].copy(), np.zeros_like(fits.model.curvature)
        variances = fits.variances * rows / self.sample.evidence
        screening.invert(fits.model.curvature / variances[:, None, None], counts, covariances)
        costs = self.criterion.price_of_one_constant(counts, fits.variances, fits.objective.loss)
        return [
            Simplified(fits.wiring(k), own[k], lengths[k], covariances[k, :n, :n], costs[k], variances[k])
            for k, n in enumerate(counts)
        ]

    def fitted(
        self, wirings: Sequence[Wiring], loss: Loss, steps: int = STEPS, mu: float = DAMPING
    ) -> list[Simplified]:
        return self.measure(
            self.fitter.fit(self.sample, wirings, loss, steps, tolerance=_TOLERANCE / len(self.sample), mu=mu)
        )

    @np.errstate(all="ignore")
    def simplify(self, wirings: Sequence[Wiring], loss: Loss) -> list[Simplified]:
        """Fit each wiring, then keep taking the simpler version of it that is shortest, until none is shorter."""
        best = self.fitted([*map(_with_copied_exponents_free, wirings)], loss)
        improving = [k for k, each in enumerate(best) if np.isfinite(each.constant_cost)]
        while trials := [(k, wiring) for k in improving for wiring in self._simpler(best[k]) if wiring]:
            shorter, fits = {}, self.fitted([wiring for _, wiring in trials], loss, STEPS // 2, NEARLY_NEWTON)
            for (k, _), trial in zip(trials, fits, strict=True):
                if trial.length < best[k].length - _TOLERANCE**2:
                    best[k] = shorter[k] = trial
            improving = list({round(each.length, 1): k for k, each in shorter.items()}.values())
        return best

    def _simpler(self, fitted: Simplified) -> Iterator[Wiring | None]:
        yield from self._rounded(fitted)
        yield with_exponents_rounded(fitted.wiring, self.features.signed, _AS_GOOD_AS_ROUND)
        yield from self._thinned(fitted)
        yield from self._natural_signs(fitted.wiring)
        yield from self._from_zero(fitted.wiring)
        yield from self._without_flat_factors(fitted.wiring)
        yield from self._as_logarithms(fitted.wiring)
        yield from _without_phases(fitted.wiring)

    def _rounded(self, fitted: Simplified) -> Iterator[Wiring | None]:
        """Ever shorter stretches of the path of roundings."""
        wiring, criterion = fitted.wiring, self.criterion
        terms, columns = wiring.free.nonzero()
        values, order = wiring.weights, np.empty(len(terms), int)
        costs = (
            fitted.constant_cost + prices.FITTED + prices.ODD_SIGN * criterion.signed.take(columns, mode="clip"),
            criterion.factor_prices.take(columns, mode="clip"),
            np.array(prices.DENOMINATOR),
        )
        count = screening.rounding_path(fitted.covariance.copy(), values, self.roundings[columns], *costs, order)
        for length in sorted({count, (count + 1) // 2, min(count, 1)} - {0}):
            chosen = order[:length]
            rounded = wiring.with_weights(values) if length == count else wiring.copy()
            place, value = (terms[chosen], columns[chosen]), values[chosen]
            rounded.table[place], rounded.free[place] = value, False
            rounded.odd[place] = np.where(
                place[1] >= wiring.features, value % 2 == 1, rounded.odd[place] & (value != 0)
            )
            yield tidied(rounded)

    def _thinned(self, fitted: Simplified) -> Iterator[Wiring | None]:
        """Without terms whose coefficients the data hardly tell from zero, or an anchor that its sum dwarfs."""
        wiring = fitted.wiring
        if len(wiring.owner) == 1:
            return
        strength = wiring.weights**2 / (np.abs(fitted.covariance.diagonal()) + TINY)
        strength, terms = (
            strength[wiring.free.nonzero()[1] == wiring.table.shape[1] - 1],
            (~anchors(wiring)).nonzero()[0],
        )
        weakest = [terms[k] for k in np.argsort(strength, kind="stable")[:2] if not strength[k] >= _WEAK]
        huge = wiring.owner[(wiring.owner != OUTPUT) & (np.abs(wiring.table[:, -1]) > _DWARFING)]
        for term in [*weakest, *(term for term in anchors(wiring).nonzero()[0] if wiring.owner[term] in huge)]:
            yield without_terms(wiring, int(term))
        if len(negligible := terms[strength < TWO_ERRORS]) > 1:
            yield without_terms(wiring, *negligible)

    def _natural_signs(self, wiring: Wiring) -> Iterator[Wiring]:
        """With each signed factor odd just when its exponent is, if that is not so already."""
        natural = np.where(self.criterion.signed, np.rint(wiring.table[:, :-1]) % 2 == 1, wiring.odd)
        if (natural != wiring.odd).any():
            yield replace(wiring, odd=natural)

    def _without_flat_factors(self, wiring: Wiring) -> Iterator[Wiring | None]:
        """Without a rounded power of an input that is far from zero, and so hardly varies."""
        flat = self.features.source[self.features.centred]
        for term, f in zip(*((wiring.table != 0) & ~wiring.free)[:, flat].nonzero(), strict=True):
            if np.count_nonzero(wiring.table[term, :-1]) > 1:
                result = wiring.copy()
                result.table[term, flat[f]] = 0.0
                yield tidied(result)

    def _as_logarithms(self, wiring: Wiring) -> Iterator[Wiring | None]:
        """A constant and a product of very small powers, as the logarithm that they tend to."""
        sizes, count = np.abs(wiring.table[:, :-1]).max(axis=1), wiring.features
        for term in ((sizes > 0) & (sizes < _NEARLY_A_LOGARITHM)).nonzero()[0] if LOG in self.kinds else ():
            constant, inner = constant_of(wiring, wiring.owner[term]), Term.of(wiring, term)
            if constant is None or inner.odd.any() or inner.values[count:-1].any() or UNUSED not in wiring.kinds:
                continue
            result, (*_, coefficient), largest = wiring.copy(), wiring.table[term], np.abs(inner.values[:-1]).argmax()
            small = inner.values[largest]
            inner.values[:-1], inner.values[-1], inner.free[largest] = inner.values[:-1] / small, 1.0, False
            result.table[term], result.free[term, :-1] = 0.0, False
            result.table[term, -1], result.table[constant, -1] = (
                coefficient * small,
                wiring.table[constant, -1] + coefficient,
            )
            yield tidied(with_factor(result, LOG, [inner], np.array([term]))[0])

    def _from_zero(self, wiring: Wiring) -> Iterator[Wiring | None]:
        """With an input in place of its shifted or centred self, where a sum's constant can take up the difference."""
        features, present = self.features, factors(wiring)
        for f in (features.moved & present[:, : len(features)].any(axis=0)).nonzero()[0]:
            result, source = wiring.copy(), features.source[f]
            (slope, origin), (own_slope, _) = features.line(f), features.line(source)
            for term in present[:, f].nonzero()[0]:
                exponent, owner = wiring.table[term, f], wiring.owner[term]
                result.table[term, source] += exponent
                result.odd[term, source] ^= features.signed[source] and np.rint(exponent) % 2 == 1
                result.free[term, source] |= wiring.free[term, f]
                result.table[term, f], result.free[term, f], result.odd[term, f] = 0.0, False, False
                if exponent == 1 and present[term].sum() == 1 and owner != OUTPUT:
                    ratio, constant = slope / own_slope, constant_of(wiring, owner)
                    result.table[term, -1] *= ratio
                    if constant is not None:
                        result.table[constant, -1] -= wiring.table[term, -1] * slope * origin
                    elif wiring.kinds[owner] == EXP:
                        users = present[:, len(features) + owner]
                        result.table[users, -1] *= np.exp(
                            -wiring.table[term, -1] * slope * origin * wiring.table[users, len(features) + owner]
                        )
            if np.isfinite(result.table).all():
                yield tidied(result)


def _with_copied_exponents_free(wiring: Wiring) -> Wiring:
    """A move can copy a fitted exponent into a fixed place. It must be fitted, or in an anchor be made simple."""
    twelfths = TWELFTHS * wiring.table[:, :-1]
    odd_ones = (np.abs(twelfths - np.rint(twelfths)) > ROUNDING) & ~wiring.free[:, :-1]
    if not odd_ones.any():
        return wiring
    result, fixed = wiring.copy(), odd_ones & anchors(wiring)[:, None]
    result.free[:, :-1] |= odd_ones & ~fixed
    result.table[:, :-1][fixed] = np.rint(2 * wiring.table[:, :-1][fixed]) / 2
    return tidied(result) or wiring


def _without_phases(wiring: Wiring) -> Iterator[Wiring | None]:
    """With a wave's phase at the nearest quarter turn, which leaves a sine or a cosine."""
    for node in ((wiring.kinds == SIN) | (wiring.kinds == COS)).nonzero()[0]:
        if (constant := constant_of(wiring, node)) is not None:
            quarters, result = (
                round(wiring.table[constant, -1] / (np.pi / 2)) + (wiring.kinds[node] == COS),
                wiring.copy(),
            )
            result.kinds = wiring.kinds.copy()
            result.kinds[node] = COS if quarters % 2 else SIN
            result.table[wiring.odd[:, wiring.features + node], -1] *= -1 if quarters % 4 > 1 else 1
            yield without_terms(result, constant)
