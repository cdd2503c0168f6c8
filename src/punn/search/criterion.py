"""The price of a wiring's structure, and the score by which fits under one loss are screened."""

import numpy as np
from scipy.special import gammaln

from punn.evidence import prices
from punn.evidence.score import price_of_constants
from punn.kernels.blocks import Array
from punn.networks.deep import UNUSED, PackedWirings
from punn.search.editing import MAX_SUMS
from punn.search.features import Features
from punn.search.kinds import KINDS
from punn.search.sample import Sample
from punn.training.losses import STUDENT_DOF, Loss

_KINDS = [KINDS.get(kind) for kind in range(max(KINDS) + 2)]  # the last is for a sum that is unused
_KIND_PRICES = np.array([prices.FUNCTION[kind.name] if kind else 0.0 for kind in _KINDS])
_PERIODIC = np.array([bool(kind and kind.period) for kind in _KINDS])


class Criterion:
    def __init__(self, features: Features, sample: Sample) -> None:
        self.sample, self.rows = sample, sample.evidence
        self.inputs = int((~features.moved).sum())
        self.naming = 2 * np.log(1 + self.inputs)  # saying which input is meant
        own = self.naming + prices.MOVED_ORIGIN * features.moved
        self.factor_prices = np.concatenate([own, np.full(MAX_SUMS, prices.REUSE)])
        self.signed = np.concatenate([features.signed, np.zeros(MAX_SUMS, bool)])

    def prices(self, packed: PackedWirings, weights: Array) -> Array:
        """Of all that a reader sees, but for the values of the constants."""
        runs, exponents = len(weights), packed.tables[..., :-1]
        terms, _, constants = packed.counts.T
        fitted = np.zeros((runs, packed.tables[0].size), bool)
        fitted[packed.used.nonzero()[0], packed.slots[packed.used]] = True
        fitted = fitted.reshape(packed.tables.shape)[..., :-1]
        present = fitted | (exponents != 0) | packed.odds
        run, _, column = present.nonzero()
        value, odd, rounded = exponents[present], packed.odds[present], ~fitted[present]
        is_empirical = (terms == 1) & (np.bincount(run, rounded, runs) == 0)
        unexplained = prices.FITTED * ~is_empirical[run] + np.maximum(0.0, np.abs(value) - prices.STEEP)
        each = self.factor_prices[column] + np.where(rounded, _fraction_prices(value), unexplained)
        each += prices.ODD_SIGN * (self.signed[column] & ~(rounded & (value % 2 == odd)))

        factors = np.bincount(run, minlength=runs)
        is_straight = np.bincount(run, ~rounded | (value != 1), runs) == 0
        is_line = is_straight & (present.sum(axis=2).max(axis=1) == 1) & (terms == factors + 1)
        is_line &= (packed.kinds == UNUSED).all(axis=1)
        # A line or a power law is a named curve of some inputs, and pays only for saying which.
        as_named = prices.LINE_OR_POWER_LAW + self._subset_price(factors) - self.naming * factors
        outline = np.where(is_line | (terms == 1), as_named * (factors > 0), prices.SEARCHED + prices.TERM * terms)
        return (
            np.bincount(run, each, runs)
            + outline
            + _KIND_PRICES[packed.kinds].sum(axis=1)
            + _frequency_prices(packed, weights)
            + clutter(constants, self.rows)
        )

    def _subset_price(self, count: Array) -> Array:
        """Each number of inputs is as likely as another, and so is each set of that many."""
        count = np.minimum(count, self.inputs)
        sets = gammaln(self.inputs + 1) - gammaln(count + 1) - gammaln(self.inputs - count + 1)
        return 2 * (np.log(self.inputs) + sets)

    @np.errstate(all="ignore")
    def lengths(self, packed: PackedWirings, weights: Array, mean_losses: Array, loss: Loss) -> tuple[Array, Array]:
        """The score, but for what all fits under this loss share. And the prices of the structures in it."""
        variances, own = loss.variance(mean_losses) + self.sample.floor / len(self.sample), self.prices(packed, weights)
        constants = price_of_constants(packed.counts[:, 2], self.rows, variances / self.sample.variance(loss))
        misfits = (STUDENT_DOF + 1) * mean_losses / loss.knee**2 if loss.tails == "student" else np.log(variances)
        lengths = self.rows * misfits + constants + own
        return np.where(np.isnan(lengths), np.inf, lengths), own

    @np.errstate(all="ignore")
    def price_of_one_constant(self, constants: Array, variances: Array, loss: Loss) -> Array:
        """About what a fit would save with one fewer."""
        explained = self.rows * (self.sample.variance(loss) - variances) / np.maximum(constants - 1, 1)
        return np.log(np.maximum(explained / variances, 1.0))


def clutter(constants: Array | float, rows: float) -> Array:
    return prices.CLUTTER * rows * np.maximum(0, constants - prices.READABLE)


def _fraction_prices(values: Array) -> Array:
    whole, half, _, quarter = prices.DENOMINATOR
    return np.where(values % 1 == 0, whole, np.where(2 * values % 1 == 0, half, quarter)) + np.abs(np.abs(values) - 1)


def _frequency_prices(packed: PackedWirings, weights: Array) -> Array:
    """A faster wave is one of more that could have fitted by chance."""
    is_wave = np.take_along_axis(_PERIODIC[packed.kinds], packed.slot_owners, axis=1)
    return 2 * np.log1p(np.abs(weights * (is_wave & packed.coefficients & ~packed.linear)).max(axis=1))
