"""The price of a wiring's structure, and the score by which fits under one loss are screened."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from punn.evidence import prices
from punn.evidence.score import price_of_constants
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.networks.deep import UNUSED, PackedWirings
from punn.search.editing import MAX_SUMS
from punn.search.features import Features
from punn.search.kinds import KINDS
from punn.search.sample import Sample
from punn.training.losses import STUDENT_DOF, Loss

_KINDS = [KINDS.get(kind) for kind in range(max(KINDS) + 2)]  # the last is for a sum that is unused
_KIND_PRICES = np.array([prices.FUNCTION[kind.name] if kind else 0.0 for kind in _KINDS])
_PERIODIC = np.array([bool(kind and kind.period) for kind in _KINDS])


class _Factors(NamedTuple):
    """Every factor of every term in a batch of wirings. One that all the output's terms share counts once."""

    run: Array  # the wiring that it is in
    column: Array  # the feature or hidden sum that it is a power of
    exponent: Array
    is_odd: Array
    is_rounded: Array
    most_in_a_term: Array  # for each wiring
    has_bracket: Array  # for each wiring, about the terms that share a factor

    @classmethod
    def of(cls, packed: PackedWirings) -> "_Factors":
        exponents = packed.tables[..., :-1]
        fitted = np.zeros((len(exponents), packed.tables[0].size), bool)
        fitted[packed.used.nonzero()[0], packed.slots[packed.used]] = True
        fitted = fitted.reshape(packed.tables.shape)[..., :-1]
        present = fitted | (exponents != 0) | packed.odds
        repeated = _repeats_of_shared_factors(packed, present & ~fitted)
        counted = present & ~repeated
        run, _, column = counted.nonzero()
        return cls(
            run,
            column,
            exponents[counted],
            packed.odds[counted],
            ~fitted[counted],
            present.sum(axis=2).max(axis=1),
            repeated.sum(axis=(1, 2)) > 0,
        )

    def summed(self, values: Array | None = None) -> Array:
        """For each wiring. With no values, its number of factors."""
        return np.bincount(self.run, values, len(self.most_in_a_term))


def _repeats_of_shared_factors(packed: PackedWirings, is_rounded: Array) -> Array:
    """Where a*b + a*c spells out what a*(b + c) says once: in all the output's terms but the last."""
    runs, last = np.arange(len(packed.tables)), packed.counts[:, 0] - 1
    exponents, in_output = packed.tables[..., :-1], (packed.owners == OUTPUT)[..., None]
    is_alike = (exponents == exponents[runs, last, None]) & (packed.odds == packed.odds[runs, last, None])
    repeats = in_output & ((is_alike & is_rounded) | ~in_output).all(axis=1, keepdims=True)
    repeats[runs, last] = False
    return repeats


class Criterion:
    def __init__(self, features: Features, sample: Sample) -> None:
        self.sample, self.rows = sample, sample.evidence
        self.inputs = int((~features.moved).sum())
        self.naming = prices.naming_one_of(self.inputs)
        own = self.naming + prices.MOVED_ORIGIN * features.moved
        self.factor_prices = np.concatenate([own, np.full(MAX_SUMS, prices.REUSE)])
        self.signed, self.moved = (np.pad(each, (0, MAX_SUMS)) for each in (features.signed, features.moved))

    def prices(self, packed: PackedWirings, weights: Array) -> Array:
        """Of all that a reader sees, but for the values of the constants."""
        factors, (terms, _, constants) = _Factors.of(packed), packed.counts.T
        count, is_flat = factors.summed(), (packed.kinds == UNUSED).all(axis=1)
        is_straight = factors.summed(~factors.is_rounded | (factors.exponent != 1)) == 0
        is_line = is_flat & is_straight & (factors.most_in_a_term == 1) & (terms == count + 1)
        is_power_law = (terms == 1) & (factors.summed(self.moved[factors.column]) == 0)
        # A line or a power law is a named curve of some inputs, and pays only for saying which.
        as_named = prices.LINE_OR_POWER_LAW + prices.naming_some_of(self.inputs, count) - self.naming * count
        outline = np.where(is_line | is_power_law, as_named * (count > 0), prices.SEARCHED + prices.TERM * terms)
        is_empirical = is_power_law & (factors.summed(factors.is_rounded) == 0)
        return (
            outline
            + factors.summed(self._of_factors(factors, is_empirical))
            + prices.REUSE * factors.has_bracket
            + _KIND_PRICES[packed.kinds].sum(axis=1)
            + prices.frequency(_fastest_wave(packed, weights))
            + prices.clutter(constants, self.rows)
        )

    def _of_factors(self, factors: _Factors, is_empirical: Array) -> Array:
        size = np.abs(factors.exponent)
        if_rounded = by_denominator(size, prices.DENOMINATOR) + np.abs(size - 1)
        if_fitted = prices.FITTED * ~is_empirical[factors.run] + np.maximum(0.0, size - prices.STEEP)
        has_its_own_sign = factors.is_rounded & (size % 2 == factors.is_odd)
        return (
            self.factor_prices[factors.column]
            + np.where(factors.is_rounded, if_rounded, if_fitted)
            + prices.ODD_SIGN * (self.signed[factors.column] & ~has_its_own_sign)
        )

    @np.errstate(all="ignore")
    def lengths(self, packed: PackedWirings, weights: Array, mean_losses: Array, loss: Loss) -> tuple[Array, Array]:
        """The score, but for what all fits under this loss share. And the prices of the structures in it."""
        variances, own = loss.variance(mean_losses) + self.sample.floor / len(self.sample), self.prices(packed, weights)
        constants = price_of_constants(packed.counts[:, 2], self.rows, variances / self.sample.variance(loss))
        misfits = _student_misfits(mean_losses, variances, loss) if loss.tails == "student" else np.log(variances)
        lengths = self.rows * misfits + constants + own
        return np.where(np.isnan(lengths), np.inf, lengths), own

    @np.errstate(all="ignore")
    def price_of_one_constant(self, constants: Array, variances: Array, loss: Loss) -> Array:
        """About what a fit would save with one fewer."""
        explained = self.rows * (self.sample.variance(loss) - variances) / np.maximum(constants - 1, 1)
        return np.log(np.maximum(explained / variances, 1.0))


def _student_misfits(mean_losses: Array, variances: Array, loss: Loss) -> Array:
    """For a row, at the loss's scale. A fit that is closer has its own, or a law would gain little on a mimic."""
    scale = loss.knee**2 / (STUDENT_DOF + 1)
    return np.where(mean_losses < scale, 1 + np.log(variances / scale), mean_losses / scale)


def by_denominator(exponents: Array, figures: Sequence[float]) -> Array:
    """Of the `figures` for wholes, halves, thirds and quarters, the one for each exponent. The last two are alike."""
    whole, half, *_, finer = figures
    return np.where(exponents % 1 == 0, whole, np.where(2 * exponents % 1 == 0, half, finer))


def _fastest_wave(packed: PackedWirings, weights: Array) -> Array:
    is_wave = np.take_along_axis(_PERIODIC[packed.kinds], packed.slot_owners, axis=1)
    return np.abs(weights * (is_wave & packed.coefficients & ~packed.linear)).max(axis=1)
