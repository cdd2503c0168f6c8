"""Noise in which neighbouring rows are alike. It shows as more variance in the slow waves of the residuals."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from punn.data.splits import ROWS_TO_CHECK, some_rows
from punn.evidence import prices
from punn.inference.noise.linearised import Linearised, grams_of
from punn.inference.noise.patterns import Weighed, weighed
from punn.kernels.blocks import Array
from punn.model.noise import PREDICTION, ROW_ORDER, Drift

_BINS = 100  # of frequencies. The slowest waves have one each
_MEMORIES = 12  # that are tried, from under a row to the whole table
_LONG = 10.0  # rows, past which a memory gets rarer. Otherwise any strong drift would be taken for a random walk
_WHITE = {0.0: 0.55, 0.3: 0.15, 1.0: 0.15, 4.0: 0.15}  # priors, for so much independent noise on top of the drift


class Drifting(NamedTuple):
    drift: Drift
    covariance: Array  # of the noise's parts along the basis
    variance: float  # of a row, as a multiple of its scatter's square


def drifting(fit: Linearised, scatters: Array, roughness: Array, target: Array) -> Drifting | None:
    """Along whichever order shows it best, with each row's noise in proportion to its scatter.

    It is looked for with the basis times `roughness`, which makes that as smooth as the curve.
    """
    even = Linearised(fit.basis * (roughness / scatters)[:, None], fit.residuals / scatters, fit.places)
    orders = [name for name in fit.places if name != PREDICTION]
    steps = np.diff(target)
    if steps.min() < 0 < steps.max():  # in a table that is sorted by its target, any noise would seem to drift
        orders.append(ROW_ORDER)
    if not orders:
        return None
    along = max(orders, key=lambda name: _evidence_at_a_glance(even, name))
    order, waves = _order(fit, along), _Waves(len(fit))
    found = waves.weighed(even.columns[order])
    if found.evidence < 2 * np.log(_distinct(fit, orders)):
        return None
    spectrum = found.pooled(waves.spectra)
    covariance = np.tensordot(spectrum, waves.grams(fit.basis[order] * scatters[order, None]), 1)
    variance = float(np.average(spectrum, weights=waves.counts))
    correlation = float(np.average(spectrum * np.cos(waves.frequencies), weights=waves.counts)) / variance
    return Drifting(Drift(along, correlation), covariance, variance)


def innovations(fit: Linearised, drift: Drift) -> Linearised:
    """What each row adds to the one before."""
    order = _order(fit, drift.along)
    before, own = fit.take(order[:-1]), fit.take(order[1:])
    return Linearised(
        own.basis - drift.correlation * before.basis, own.residuals - drift.correlation * before.residuals, own.places
    )


def _order(fit: Linearised, along: str) -> Array:
    """Ties go by chance, since a table may list them by their target."""
    if along == ROW_ORDER:
        return np.arange(len(fit))
    return np.lexsort((np.random.default_rng(0).random(len(fit)), fit.places[along]))


def _distinct(fit: Linearised, orders: list[str]) -> int:
    """An input that the table is sorted by adds no order to that of the rows."""
    is_sorted = [name == ROW_ORDER or np.ptp(np.sign(np.diff(fit.places[name]))) < 2 for name in orders]
    return len(orders) - sum(is_sorted) + any(is_sorted)


def _evidence_at_a_glance(fit: Linearised, along: str) -> float:
    """From the residuals alone, and of a large table from some of them."""
    some = fit.take(slice(ROWS_TO_CHECK) if along == ROW_ORDER else some_rows(len(fit), ROWS_TO_CHECK))
    return _Waves(len(some)).weighed(some.residuals[_order(some, along), None]).evidence


class _Waves:
    """The cosine waves of so many rows, in which autoregressive noise has nearly independent parts."""

    def __init__(self, rows: int) -> None:
        self.starts = np.unique(np.geomspace(1, rows, _BINS).round().astype(int)) - 1
        self.counts = np.diff(self.starts, append=rows)
        self.frequencies = np.pi * (self.starts + (self.counts - 1) / 2) / rows
        memories = np.geomspace(0.6, rows, _MEMORIES)
        likeness = np.exp(-1 / memories)[:, None]
        drifts = 1 / (1 + likeness**2 - 2 * likeness * np.cos(self.frequencies))
        drifts /= np.average(drifts, axis=1, weights=self.counts)[:, None]
        self.spectra = np.vstack([drifts + white for white in _WHITE])
        self.priors = np.outer([*_WHITE.values()], (1 + memories / _LONG) ** -0.5).ravel()

    def grams(self, columns: Array) -> Array:
        return grams_of(dct(columns, axis=0, norm="ortho"), self.starts)

    def weighed(self, columns: Array) -> Weighed:
        return weighed(self.grams(columns), self.counts, self.spectra, self.priors, prices.DRIFT)
