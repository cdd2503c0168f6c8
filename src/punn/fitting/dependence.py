"""Inputs that carry nothing of their own."""

import numpy as np

from punn.arrays import Array, some_rows
from punn.dataset import Dataset
from punn.errors import listed

_ROWS = 5000
_TOLERANCE = 1e-5  # of a column's spread, so that a product saved with six digits still counts


def independent_columns(data: Dataset) -> tuple[list[int], list[str]]:
    """The columns worth a place in a formula, and a warning for each that is constant or follows from others.

    A power law of earlier columns is left out, since no data could tell its exponent from theirs.
    A sum of earlier columns stays, since its powers are new.
    """
    X = data.X[some_rows(len(data), _ROWS)]
    names = [repr(column.name) for column in data.columns]
    powers, sums, twins = _Span(), _Span(), dict[bytes, int]()
    kept, (varying, warnings) = [], data.varying()
    for place in varying:
        column = data.columns[place]
        values, discrete = X[:, place], bool(column.levels) or (column.low, column.high) == (0, 1)
        if discrete and np.array_equal(values, values.round()):
            _, first, codes = np.unique(data.X[:, place], return_index=True, return_inverse=True)
            pattern = first[codes].astype(float)
        else:
            pattern = data.X[:, place] / max(-column.low, column.high)
        parents = [twins[key]] if (key := pattern.astype(np.float32).tobytes()) in twins else []
        if not parents and not column.levels and (column.low > 0 or column.high < 0):
            parents = powers.explain(place, np.log(np.abs(values)))
        if parents:
            relation = "repeats, up to a power and a factor," if len(parents) == 1 else "is a product of powers of"
            warnings.append(f"Left out {names[place]}: it {relation} {listed([names[k] for k in parents])}.")
            continue
        twins[key] = place
        kept.append(place)
        if not column.levels and (parents := sums.explain(place, values)):
            others = listed([names[k] for k in parents])
            warnings.append(f"{names[place]} is a linear function of {others}, so other formulas fit just as well.")
    return kept, warnings


class _Span:
    """Centred columns seen so far, as an orthonormal basis and the mix of columns in each basis vector."""

    def __init__(self) -> None:
        self.places: list[int] = []
        self.basis, self.mixes = np.empty((0, 0)), np.empty((0, 0))

    def explain(self, place: int, values: Array) -> list[int]:
        """The earlier columns that these values are a linear function of. If none, they join the span."""
        count, vector = len(self.places), values - values.mean()
        if not vector.any() or count >= min(len(values) - 3, 200):
            return []
        vector /= np.abs(vector).max()
        vector /= np.linalg.norm(vector)
        basis = self.basis.reshape(count, len(values))
        overlap = basis @ vector
        vector -= overlap @ basis
        mix, length = overlap @ self.mixes, np.linalg.norm(vector)
        if length < _TOLERANCE:
            return [self.places[k] for k in (np.abs(mix) > 10 * _TOLERANCE).nonzero()[0]]
        self.places.append(place)
        self.basis = np.vstack([basis, vector / length])
        self.mixes = np.vstack([np.pad(self.mixes, ((0, 0), (0, 1))), np.append(-mix, 1) / length])
        return []
