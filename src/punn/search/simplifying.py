"""Description length, and shortening it: round exponents, drop factors and terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from punn.kernels import screening
from punn.kernels.blocks import Array
from punn.kernels.deep import EXP, LOG, OUTPUT, POWER
from punn.networks.deep import UNUSED, Wiring
from punn.search.batches import BatchFitter, Fits
from punn.search.editing import MAX_SUMS, anchors, is_line, tidied, without_term
from punn.search.features import Features
from punn.search.sample import Sample
from punn.training.losses import Loss

_SUM_COSTS = np.zeros(4)
_SUM_COSTS[[POWER, EXP, LOG, UNUSED]] = 3.0, 6.0, 8.0, 0.0
_UNROUNDED_COST, _PARITY_COST, _LEAST_TERM_COST = 5.0, 6.0, 2.0


@dataclass(frozen=True)
class Simplified:
    """A fitted wiring. Lengths are in units of χ²: twice the negative log of a probability."""

    wiring: Wiring
    complexity: float
    length: float
    covariance: Array  # of its free weights
    digit_costs: Array  # of each free weight, as it stands


class Simplifier:
    def __init__(self, features: Features, fitter: BatchFitter, sample: Sample) -> None:
        self.fitter, self.sample, inputs = fitter, sample, int(features.smooth.sum())
        self.factor_costs = np.concatenate([features.costs + 2 * np.log(1 + inputs), np.full(MAX_SUMS, 2.0)])
        self.signed = np.concatenate([features.signed, np.zeros(MAX_SUMS, bool)])
        self.roundings = np.concatenate([features.roundings, np.full(MAX_SUMS, screening.ANY), [screening.KEEP]])

    def measure(self, fits: Fits) -> list[Simplified]:
        """Each fit with its description length: the misses, the structure, and every constant's digits."""
        packed, rows, variances = fits.objective.packed, len(self.sample), fits.variances
        exponents = packed.tables[..., :-1]
        fitted = np.zeros((len(exponents), packed.tables[0].size), bool)
        fitted[packed.used.nonzero()[0], packed.slots[packed.used]] = True
        fitted = fitted.reshape(packed.tables.shape)[..., :-1]
        present = fitted | (exponents != 0) | packed.odds
        run, _, column = present.nonzero()
        value, odd, rounded = exponents[present], packed.odds[present], ~fitted[present]
        costs = self.factor_costs[column] + rounded * _value_costs(value)
        costs += _PARITY_COST * (self.signed[column] & ~(rounded & (value % 2 == odd)))
        with np.errstate(all="ignore"):
            count, covariances = packed.counts[:, 2], np.zeros_like(fits.model.curvature)
            screening.invert(fits.model.curvature / variances[:, None, None], count, covariances)
            digits = _digit_costs(fits.model.diagonal / variances[:, None], covariances.diagonal(axis1=1, axis2=2))
            term_cost = np.log(rows) + np.maximum(_LEAST_TERM_COST, -np.log(variances * 5))
            complexity = (
                np.bincount(run, costs, len(exponents))
                + np.where(packed.used & ~packed.coefficients, digits, 0.0).sum(axis=1)
                + packed.coefficients.sum(axis=1) * term_cost
                + _SUM_COSTS[packed.kinds].sum(axis=1)
                + np.where(count < rows, 2 * count * (count + 1) / np.maximum(rows - count - 1, 0.5), np.inf)
            )
            misfit = rows * np.log(fits.losses + self.sample.floor)
            lengths = np.nan_to_num(misfit + complexity, nan=np.inf, posinf=np.inf)
        return [
            Simplified(fits.wiring(k), complexity[k], lengths[k], covariances[k, :n, :n], digits[k, :n])
            for k, n in enumerate(count)
        ]

    def simplify(self, wirings: Sequence[Wiring], loss: Loss, steps: int = 25) -> list[Simplified]:
        """Fit each wiring, then keep taking the simpler version of it that is shortest, until none is shorter."""
        best = self.measure(self.fitter.fit(self.sample, wirings, loss, steps, tolerance=self._tolerance))
        improving = [k for k, each in enumerate(best) if np.isfinite(each.digit_costs).all()]
        while improving:
            trials = [(k, wiring) for k in improving for wiring in self._simpler(best[k]) if wiring]
            if not trials:
                break
            fits = self.fitter.fit(
                self.sample, [wiring for _, wiring in trials], loss, 10, tolerance=self._tolerance, mu=1e-6
            )
            shorter = {}
            for (k, _), trial in zip(trials, self.measure(fits), strict=True):
                if trial.length < best[k].length - 1e-3:
                    best[k] = shorter[k] = trial
            improving = list({round(each.length, 1): k for k, each in shorter.items()}.values())
        return best

    def without_doubtful_roundings(self, wiring: Wiring, loss: Loss) -> Wiring:
        """In an empirical formula, free rounded exponents that are loosely known or off their interval."""
        rounded = (wiring.table != 0) & ~wiring.free & ~anchors(wiring)[:, None] & (self.roundings == screening.ANY)
        rounded[:, wiring.features :] = False
        rounded[np.isin(wiring.owner, (wiring.kinds == LOG).nonzero()[0])] = False  # these set a logarithm's scale
        if not (rounded.any() and wiring.free[:, :-1].any()):
            return wiring
        (freed,) = self.measure(
            self.fitter.fit(self.sample, [replace(wiring, free=wiring.free | rounded)], loss, 15, mu=1e-6)
        )
        errors = np.zeros(wiring.table.shape)
        errors[freed.wiring.free] = np.sqrt(np.abs(freed.covariance.diagonal()))
        whole, half, _, quarter = screening.PINNING_ERRORS
        loose = errors > np.where(wiring.table % 1 == 0, whole, np.where(wiring.table % 0.5 == 0, half, quarter))
        doubtful = rounded & (loose | (errors > quarter) & (np.abs(freed.wiring.table - wiring.table) > 1.8 * errors))
        return replace(wiring, free=wiring.free | doubtful)

    @property
    def _tolerance(self) -> float:
        return 0.1 / len(self.sample)  # a tenth of a unit of χ²

    def _simpler(self, fitted: Simplified) -> list[Wiring | None]:
        """Ever shorter stretches of the path of roundings, and the wiring without its weakest terms."""
        wiring = fitted.wiring
        terms, columns = wiring.free.nonzero()
        values, order = wiring.weights, np.empty(len(terms), int)
        free_costs = fitted.digit_costs + _PARITY_COST * self.signed.take(columns, mode="clip")
        costs = (free_costs, self.factor_costs.take(columns, mode="clip"))
        count = screening.rounding_path(fitted.covariance.copy(), values, self.roundings[columns], *costs, order)
        results = []
        for length in sorted({count, (count + 1) // 2, min(count, 1)} - {0}):
            chosen = order[:length]
            rounded = wiring.with_weights(values) if length == count else wiring.copy()
            place, value = (terms[chosen], columns[chosen]), values[chosen]
            rounded.table[place], rounded.free[place] = value, False
            rounded.odd[place] &= value != 0
            is_sum = (place[1] >= wiring.features) & (
                wiring.kinds.take(place[1] - wiring.features, mode="clip") == POWER
            )
            rounded.odd[place] = np.where(is_sum, value % 2 == 1, rounded.odd[place])
            results.append(tidied(rounded))
        return [*results, *self._natural_signs(wiring)] + [
            _unless_a_line(wiring, without_term(wiring, term)) for term in self._weak_terms(fitted, columns)
        ]

    def _natural_signs(self, wiring: Wiring) -> list[Wiring | None]:
        """With each signed factor odd just when its exponent is, if that is not so already."""
        natural = np.where(self.signed, np.rint(wiring.table[:, :-1]) % 2 == 1, wiring.odd)
        return [] if (natural == wiring.odd).all() else [replace(wiring, odd=natural)]

    def _weak_terms(self, fitted: Simplified, columns: Array) -> list[int]:
        """Up to two terms whose coefficients the data hardly tell from zero, and any 1 that its sum dwarfs."""
        wiring = fitted.wiring
        if len(wiring.owner) == 1:
            return []
        strength = wiring.weights**2 / (np.abs(fitted.covariance.diagonal()) + 1e-300)
        strength, terms = strength[columns == wiring.table.shape[1] - 1], (~anchors(wiring)).nonzero()[0]
        weak = [int(terms[k]) for k in np.argsort(strength, kind="stable")[:2] if strength[k] < 60]
        huge = (wiring.owner != OUTPUT) & (np.abs(wiring.table[:, -1]) > 20)
        return weak + [int(t) for t in anchors(wiring).nonzero()[0] if huge[wiring.owner == wiring.owner[t]].any()]


def _unless_a_line(before: Wiring, after: Wiring | None) -> Wiring | None:
    """A line's exponents are 1 by choice. Once it loses its constant, the data must pin them down."""
    if after and is_line(before) and not is_line(after):
        after.free[:, :-1] = after.table[:, :-1] != 0
    return after


def _digit_costs(curvatures: Array, variances: Array) -> Array:
    """An exponent that stays a real number costs the digits that the data give it.

    Its precision is taken between that with the other weights fixed and that with them free. Where it is
    precise enough to be rounded, it also pays for not being round.
    """
    precisions = np.sqrt(np.abs(curvatures / variances))
    return np.log1p(2 * precisions) + _UNROUNDED_COST * precisions / (precisions + 400)


def _value_costs(values: Array) -> Array:
    whole, half, _, quarter = screening.DENOMINATOR_COSTS
    return np.where(values % 1 == 0, whole, np.where(values % 0.5 == 0, half, quarter)) + np.abs(values) - 1
