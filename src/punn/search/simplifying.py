"""Shortening a fitted formula: round its exponents, drop factors and terms, and say the same more plainly."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from punn.kernels import screening
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.kernels.functions import COS, EXP, LOG, SIN
from punn.networks.deep import UNUSED, Wiring
from punn.search.batches import BatchFitter, Fits
from punn.search.criterion import FITTED, ODD_SIGN, Criterion
from punn.search.editing import (
    MAX_SUMS,
    Term,
    anchors,
    constant_of,
    factors,
    is_line,
    tidied,
    with_exponents_rounded,
    with_factor,
    with_terms,
    without_terms,
)
from punn.search.features import Features
from punn.search.sample import Sample
from punn.training.losses import Loss

_WEAK, _NEGLIGIBLE = 60.0, 4.0  # t² of a coefficient, for its term to be tried without: alone, and all at once
_AS_GOOD_AS_ROUND = 1e-3  # for an exponent; in a nearly exact fit the covariance is too ill to tell
_NEARLY_A_LOGARITHM = 0.15  # for an exponent
_DWARFING = 20.0  # a coefficient beside which an anchor may not be needed


@dataclass(frozen=True)
class Simplified:
    wiring: Wiring
    price: float
    length: float
    covariance: Array  # of its free weights
    constant_cost: float


class Simplifier:
    def __init__(self, features: Features, fitter: BatchFitter, sample: Sample, kinds: Collection[int] = ()) -> None:
        self.kinds = kinds
        self.features, self.fitter, self.sample, self.criterion = features, fitter, sample, Criterion(features, sample)
        self.roundings = np.concatenate([features.roundings, np.full(MAX_SUMS, screening.ANY), [screening.KEEP]])

    @np.errstate(all="ignore")
    def measure(self, fits: Fits) -> list[Simplified]:
        packed, rows = fits.objective.packed, len(self.sample)
        lengths, prices = self.criterion.lengths(packed, fits.weights, fits.losses / rows)
        counts, covariances = packed.counts[:, 2].copy(), np.zeros_like(fits.model.curvature)
        variances = fits.variances * rows / self.sample.evidence
        screening.invert(fits.model.curvature / variances[:, None, None], counts, covariances)
        costs = self.criterion.constant_cost(fits.variances)
        return [
            Simplified(fits.wiring(k), prices[k], lengths[k], covariances[k, :n, :n], costs[k])
            for k, n in enumerate(counts)
        ]

    @np.errstate(all="ignore")
    def simplify(self, wirings: Sequence[Wiring], loss: Loss, steps: int = 25) -> list[Simplified]:
        """Fit each wiring, then keep taking the simpler version of it that is shortest, until none is shorter."""
        tolerance = 0.1 / len(self.sample)  # a tenth of a unit of χ²
        best = self.measure(self.fitter.fit(self.sample, [*map(_honest, wirings)], loss, steps, tolerance=tolerance))
        improving = [k for k, each in enumerate(best) if np.isfinite(each.constant_cost)]
        while trials := [(k, wiring) for k in improving for wiring in self._simpler(best[k]) if wiring]:
            fits = self.fitter.fit(
                self.sample, [wiring for _, wiring in trials], loss, 10, tolerance=tolerance, mu=1e-6
            )
            shorter = {}
            for (k, _), trial in zip(trials, self.measure(fits), strict=True):
                if trial.length < best[k].length - 1e-3:
                    best[k] = shorter[k] = trial
            improving = list({round(each.length, 1): k for k, each in shorter.items()}.values())
        return best

    def without_doubtful_roundings(self, wiring: Wiring, loss: Loss) -> Wiring:
        """Free the rounded exponents that are loosely known, and in an empirical formula those off their interval.

        If all are whole, those of a polynomial, a straight line or a function's argument are the formula's form.
        """
        rounded = (wiring.table != 0) & ~wiring.free & ~anchors(wiring)[:, None] & (self.roundings == screening.ANY)
        rounded[:, wiring.features :] = False
        rounded[np.isin(wiring.owner, (wiring.kinds == LOG).nonzero()[0])] = False  # these set a logarithm's scale
        empirical = wiring.free[:, :-1].any()
        present = wiring.table != 0
        repeated, linear = present.sum(axis=0) > 1, (present.sum(axis=1) == 2)[:, None] & (wiring.table == 1)
        rounded &= empirical | (wiring.table % 1 != 0) | ~(repeated | linear | (wiring.owner != OUTPUT)[:, None])
        if not rounded.any():
            return wiring
        loose = replace(wiring, free=wiring.free | rounded)
        (freed,) = self.measure(self.fitter.fit(self.sample, [loose], loss, 15, mu=1e-6))
        errors = np.zeros(wiring.table.shape)
        errors[freed.wiring.free] = np.sqrt(np.abs(freed.covariance.diagonal()))
        whole, half, _, quarter = screening.PINNING_ERRORS
        vague = errors > np.where(wiring.table % 1 == 0, whole, np.where(wiring.table % 0.5 == 0, half, quarter))
        off = empirical & (errors > quarter) & (np.abs(freed.wiring.table - wiring.table) > 1.8 * errors)
        return replace(wiring, free=wiring.free | (rounded & (vague | off)))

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
            fitted.constant_cost + FITTED + ODD_SIGN * criterion.signed.take(columns, mode="clip"),
            criterion.factor_costs.take(columns, mode="clip"),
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
        strength = wiring.weights**2 / (np.abs(fitted.covariance.diagonal()) + 1e-300)
        strength, terms = (
            strength[wiring.free.nonzero()[1] == wiring.table.shape[1] - 1],
            (~anchors(wiring)).nonzero()[0],
        )
        weakest = [terms[k] for k in np.argsort(strength, kind="stable")[:2] if not strength[k] >= _WEAK]
        huge = wiring.owner[(wiring.owner != OUTPUT) & (np.abs(wiring.table[:, -1]) > _DWARFING)]
        for term in [*weakest, *(term for term in anchors(wiring).nonzero()[0] if wiring.owner[term] in huge)]:
            yield _unless_a_line(wiring, without_terms(wiring, int(term)))
        if len(negligible := terms[strength < _NEGLIGIBLE]) > 1:
            yield _unless_a_line(wiring, without_terms(wiring, *negligible))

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


def _honest(wiring: Wiring) -> Wiring:
    """A move can copy a fitted exponent into a fixed place. It must be fitted, or in an anchor be made simple."""
    if _is_line_through_zero(wiring):
        return _with_free_exponents(wiring)
    twelfths = 12 * wiring.table[:, :-1]
    odd_ones = (np.abs(twelfths - np.rint(twelfths)) > 1e-9) & ~wiring.free[:, :-1]
    if not odd_ones.any():
        return wiring
    result, fixed = wiring.copy(), odd_ones & anchors(wiring)[:, None]
    result.free[:, :-1] |= odd_ones & ~fixed
    result.table[:, :-1][fixed] = np.rint(twelfths[fixed] / 6) / 2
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


def _unless_a_line(before: Wiring, after: Wiring | None) -> Wiring | None:
    return _with_free_exponents(after) if after and is_line(before) and not is_line(after) else after


def _is_line_through_zero(wiring: Wiring) -> bool:
    return constant_of(wiring, OUTPUT) is None and is_line(with_terms(wiring, OUTPUT, Term.constant(wiring)))


def _with_free_exponents(wiring: Wiring) -> Wiring:
    """A line's exponents are 1 by choice. Without its constant, the data must pin them down."""
    result = wiring.copy()
    result.free[:, :-1] = wiring.table[:, :-1] != 0
    return result
