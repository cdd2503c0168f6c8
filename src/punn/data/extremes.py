"""Cells that lie far from the rest of their column, as after a slip of the pen."""

import numpy as np

from punn.kernels.blocks import Array

MOST_OUTLIERS = 0.125  # of the rows. More are part of the data, or a formula's own fault
_EXTREME = 10.0  # times the median distance from the median
_APART = 4.0  # times as far out as any ordinary cell


def _distances(values: Array) -> Array:
    """From each column's median, in multiples of the usual one. They are 0 in a column that is mostly one value."""
    distances = np.abs(values - np.median(values, axis=0))
    usual = np.median(distances, axis=0)
    return np.divide(distances, usual, out=np.zeros(values.shape), where=usual > 0)


def extremes(values: Array) -> Array:
    return _distances(values) > _EXTREME


def isolated_rows(values: Array) -> Array:
    """Those with an extreme cell in a column where a few such stand well apart. A long tail has no such gap."""
    distances = _distances(values)
    is_extreme = distances > _EXTREME
    stand_apart = np.where(is_extreme, distances, np.inf).min(axis=0) > _APART * (distances * ~is_extreme).max(axis=0)
    return (is_extreme & stand_apart & (is_extreme.mean(axis=0) <= MOST_OUTLIERS)).any(axis=1)
