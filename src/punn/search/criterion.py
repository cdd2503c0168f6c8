"""The one measure by which the search compares formulas: the misses, plus a price on all that a reader sees.

Everything is in units of χ², and less is better.
"""

import numpy as np

from punn.kernels import screening
from punn.kernels.blocks import Array
from punn.networks.deep import PackedWirings
from punn.search.editing import MAX_SUMS
from punn.search.features import Features
from punn.search.kinds import KINDS
from punn.search.sample import Sample
from punn.training.noise import few_rows_price

TERM = 2.0  # for its + sign
REUSE = 2.0  # for a factor that is a hidden sum
ODD_SIGN = 6.0  # for an abs() or a sign() on an input
MOVED_ORIGIN = 3.0  # for the round number in (x + 30)
FITTED = 3.0  # for a fitted exponent, beyond its price as a constant, unless the formula is one power law
STEEP = 3.0  # a fitted exponent costs what it exceeds this by, since x^40 is an exponential in disguise
READABLE, CLUTTER = 15, 0.05  # each constant past so many costs this much a row: it must cut the misses by 2.5%
POLE = 0.3  # a row, for a pole within the inputs' ranges: as much as a quarter of the squared error

_KINDS = [KINDS.get(kind) for kind in range(max(KINDS) + 2)]  # the last is for a sum that is unused
_KIND_COSTS = np.array([kind.cost if kind else 0.0 for kind in _KINDS])
_PERIODIC = np.array([bool(kind and kind.period) for kind in _KINDS])


class Criterion:
    def __init__(self, features: Features, sample: Sample) -> None:
        self.sample, self.rows = sample, sample.evidence
        naming = 2 * np.log(1 + (~features.moved).sum())  # saying which input is meant
        self.factor_costs = np.concatenate([naming + MOVED_ORIGIN * features.moved, np.full(MAX_SUMS, REUSE)])
        self.signed = np.concatenate([features.signed, np.zeros(MAX_SUMS, bool)])

    def constant_cost(self, variance: Array) -> Array:
        """BIC's ln(rows), plus the digits that a constant needs when the noise is small beside the target's spread."""
        return np.log(self.rows) + np.maximum(0.0, np.log(self.sample.spread / np.sqrt(variance)))

    def prices(self, packed: PackedWirings, weights: Array, variances: Array) -> Array:
        """For fits with these weights, whose misses have these variances."""
        runs, exponents, constants = len(weights), packed.tables[..., :-1], packed.counts[:, 2]
        fitted = np.zeros((runs, packed.tables[0].size), bool)
        fitted[packed.used.nonzero()[0], packed.slots[packed.used]] = True
        fitted = fitted.reshape(packed.tables.shape)[..., :-1]
        present = fitted | (exponents != 0) | packed.odds
        run, _, column = present.nonzero()
        value, odd, rounded = exponents[present], packed.odds[present], ~fitted[present]
        unexplained = FITTED * (packed.counts[run, 0] > 1) + np.maximum(0.0, np.abs(value) - STEEP)
        costs = self.factor_costs[column] + np.where(rounded, _fraction_costs(value), unexplained)
        costs += ODD_SIGN * (self.signed[column] & ~(rounded & (value % 2 == odd)))
        # A faster wave is one of more that could have fitted by chance.
        in_wave = (
            np.take_along_axis(_PERIODIC[packed.kinds], packed.slot_owners, axis=1)
            & packed.coefficients
            & ~packed.linear
        )
        few_rows = np.where(constants < self.rows, few_rows_price(constants + 1, self.rows), np.inf)  # 1 is the scatter
        return (
            np.bincount(run, costs, runs)
            + constants * self.constant_cost(variances)
            + CLUTTER * self.rows * np.maximum(0, constants - READABLE)
            + TERM * packed.counts[:, 0]
            + _KIND_COSTS[packed.kinds].sum(axis=1)
            + 2 * np.log1p(np.abs(weights * in_wave).max(axis=1))
            + few_rows
        )

    @np.errstate(all="ignore")
    def lengths(self, packed: PackedWirings, weights: Array, mean_losses: Array) -> tuple[Array, Array]:
        """The whole criterion under one loss, and the prices in it."""
        variances = mean_losses + self.sample.floor / len(self.sample)
        prices = self.prices(packed, weights, variances)
        lengths = self.rows * np.log(variances) + prices
        return np.where(np.isnan(lengths), np.inf, lengths), prices


def _fraction_costs(values: Array) -> Array:
    whole, half, _, quarter = screening.DENOMINATOR_COSTS
    return np.where(values % 1 == 0, whole, np.where(values % 0.5 == 0, half, quarter)) + np.abs(np.abs(values) - 1)
