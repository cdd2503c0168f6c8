"""The frequencies that a column's rows can show, and those that they do."""

import numpy as np

from punn.kernels.blocks import Array

_MOST_CYCLES = 2**15
_CELLS_PER_CYCLE, _OVERSAMPLING = 4, 8


def most_cycles(x: Array) -> float:
    """The most cycles across the range that the spacing resolves: two close rows to a cycle. More would be an alias."""
    gaps = np.diff(np.unique(x[np.isfinite(x)]))
    gaps = gaps[gaps > 1e-9 * gaps.sum()]
    return float(gaps.sum() / np.quantile(gaps, 0.25) / 2) if len(gaps) else 0.0


def strongest_cycles(x: Array, y: Array, count: int) -> Array:
    """The highest peaks of y's periodogram, as cycles across the range of x.

    Rows are shared out on a fine grid for an FFT. SciPy's Lomb-Scargle takes rows times frequencies, and longer
    to import than a fit lasts.
    """
    limit = min(most_cycles(x), _MOST_CYCLES)
    if not limit:
        return np.empty(0)
    cells = 2 ** int(np.ceil(np.log2(_CELLS_PER_CYCLE * limit)))
    share, cell = np.modf((x - x.min()) / np.ptp(x) * cells)
    y, cell = y - y.mean(), cell.astype(int)
    grid = np.bincount(cell, y * (1 - share), cells + 2) + np.bincount(cell + 1, y * share, cells + 2)
    heights = np.abs(np.fft.rfft(grid, _OVERSAMPLING * cells))[: int(_OVERSAMPLING * limit) + 2]
    peaks = 1 + ((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])).nonzero()[0]
    return peaks[np.argsort(-heights[peaks], kind="stable")[:count]] / _OVERSAMPLING
