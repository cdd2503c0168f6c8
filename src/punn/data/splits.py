"""The one place where rows are split and columns are scaled.

scikit-learn has splitters too, but importing it would double the time of a small fit.
"""

from dataclasses import dataclass

import numpy as np

from punn.data.dataset import Dataset
from punn.data.replicates import units_of
from punn.kernels.blocks import Array

Split = tuple[Array, Array]  # the rows to fit, and the rows to score

# How many rows of a large table are enough: to show a shape, to fit and compare formulas, and to check or score one.
ROWS_TO_SKETCH, ROWS_TO_FIT, ROWS_TO_CHECK = 256, 3072, 20_000


def some_rows(rows: int, most: int) -> Array | slice:
    """All the rows, or a fixed random choice. Every k-th row could miss a level of a table in paired order."""
    return slice(None) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def at_random(rows: int, held: int, rng: np.random.Generator) -> Split:
    order = rng.permutation(rows)
    return order[held:], order[:held]


def across_the_target(data: Dataset, held: int, rng: np.random.Generator) -> Split:
    """Holds out about so many rows, evenly along the target. A level or a class keeps a row to be learnt from."""
    if not held:
        return np.arange(len(data)), np.arange(0)
    ranks = _ranks(data, rng)
    count = max(1, round(held * (ranks.max() + 1) / len(data)))
    out = np.isin(ranks, ((np.arange(count) + rng.random()) * (ranks.max() + 1) / count).astype(int))
    kinds = [
        data.X[:, k] for k, column in enumerate(data.columns) if column.levels or (column.low, column.high) == (0, 1)
    ]
    for values in [*kinds, *([data.Y.argmax(axis=1)] if data.classes else [])]:
        if (values % 1 == 0).all():
            out &= np.isin(values, values[~out])
    return (~out).nonzero()[0], out.nonzero()[0]


def folds(data: Dataset, count: int, rng: np.random.Generator) -> list[Split]:
    """Each fold spans the target's range, or has its share of each class."""
    places = _ranks(data, rng) % count
    return [((places != k).nonzero()[0], (places == k).nonzero()[0]) for k in range(places.max() + 1)]


def _ranks(data: Dataset, rng: np.random.Generator) -> Array:
    """Each row's place in the order of the target. The rows of a setting or a group have the same."""
    units = units_of(data)
    means = np.bincount(units, data.Y.argmax(axis=1) if data.classes else data.y) / np.bincount(units)
    shuffled, ranks = rng.permutation(len(means)), np.empty(len(means), int)
    ranks[shuffled[np.argsort(means[shuffled], kind="stable")]] = np.arange(len(means))
    return ranks[units]


@dataclass(frozen=True)
class Scaling:
    """Takes `means` from the columns, and divides them by `spreads`."""

    means: Array
    spreads: Array

    @classmethod
    def standard(cls, values: Array, precisions: Array | None = None) -> "Scaling":
        """To mean 0 and standard deviation 1."""
        sizes = cls.by_size(values).spreads  # first, so that no square overflows
        means = np.average(values / sizes, axis=0, weights=precisions)
        deviations = np.sqrt(np.average((values / sizes - means) ** 2, axis=0, weights=precisions))
        return cls(means * sizes, np.where(deviations < 1e-14, 1.0, deviations) * sizes)

    @classmethod
    def by_size(cls, values: Array) -> "Scaling":
        """To a mean size of 1. It keeps zeros and signs, which product units need."""
        sizes = np.abs(values).mean(axis=0)
        return cls(np.zeros(len(sizes)), np.where(sizes > 0, sizes, 1.0))

    def __call__(self, values: Array) -> Array:
        return (values - self.means) / self.spreads
