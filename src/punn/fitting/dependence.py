"""Inputs that carry nothing of their own."""

from itertools import count

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_FIT, some_rows
from punn.errors import listed
from punn.kernels.blocks import Array

_DIGIT_ROWS, _MOST_COLUMNS = 50, 200
_TOLERANCE = 1e-5  # of a column's spread, so that a product saved with six digits still counts


def independent_columns(data: Dataset) -> tuple[list[int], list[str]]:
    """The columns worth a place in a formula, and a warning for each that is constant or follows from others.

    A power law of earlier columns is left out, since no data could tell its exponent from theirs.
    A sum of earlier columns stays, since its powers are new.
    """
    X = data.X[some_rows(len(data), ROWS_TO_FIT)]
    names = [repr(column.name) for column in data.columns]
    powers, sums, twins = _Span(), _Span(), dict[bytes, int]()
    kept, (varying, warnings) = [], data.varying()
    for place in varying:
        column, values = data.columns[place], X[:, place]
        rounding, parents = _rounding(values), []
        if column.levels or column.low <= 0 <= column.high:
            first = twins.setdefault(_pattern(data.X[:, place], bool(column.levels)), place)
            parents = [first] if first != place else []
        else:
            parents = powers.explain(place, np.log(np.abs(values)), rounding)
        if parents:
            relation = "repeats, up to a power and a factor," if len(parents) == 1 else "is a product of powers of"
            warnings.append(f"Left out {names[place]}: it {relation} {listed([names[k] for k in parents])}.")
            continue
        kept.append(place)
        if not column.levels and (parents := sums.explain(place, values, rounding * np.abs(values).max())):
            others = listed([names[k] for k in parents])
            warnings.append(f"{names[place]} is a linear function of {others}, so other formulas fit just as well.")
    return kept, warnings


def _pattern(values: Array, category: bool) -> bytes:
    """What a column that reaches zero shares with its multiples, and a category or flag with its renamings."""
    if category or np.isin(values, (0, 1)).all():
        _, first, codes = np.unique(values, return_index=True, return_inverse=True)
        return first[codes].tobytes()
    return (values / np.abs(values).max()).astype(np.float32).tobytes()


def _rounding(values: Array) -> float:
    """The relative error that the values' digits allow."""
    some = values[:_DIGIT_ROWS].tolist()
    digits = next(digits for digits in count(1) if all(float(f"{x:.{digits}g}") == x for x in some))
    single = np.finfo(np.float32)
    is_single = np.abs(values).max() < float(single.max) and (values.astype(np.float32) == values).all()
    return max(0.5 * 10.0 ** (1 - digits), float(single.eps) * is_single)


class _Span:
    """Centred columns seen so far, as an orthonormal basis and the mix of columns in each basis vector."""

    def __init__(self) -> None:
        self.places: list[int] = []
        self.basis, self.mixes, self.roundings = np.empty((0, 0)), np.empty((0, 0)), np.empty(0)

    def explain(self, place: int, values: Array, rounding: float) -> list[int]:
        """The earlier columns that these values are a linear function of. If none, they join the span.

        What is left over must be rounding: the start and end times of short events differ by little, but truly.
        """
        known, vector = len(self.places), values - values.mean()
        if not vector.any() or known >= min(len(values) - 3, _MOST_COLUMNS):
            return []
        size = np.hypot.reduce(vector)
        vector, rounding = vector / size, rounding * np.sqrt(len(values)) / size
        basis = self.basis.reshape(known, len(values))
        overlap = basis @ vector
        vector -= overlap @ basis
        mix, length = overlap @ self.mixes, np.linalg.norm(vector)
        if length < min(_TOLERANCE, rounding + np.abs(mix) @ self.roundings + 1e-12):
            return [self.places[k] for k in (np.abs(mix) > 10 * _TOLERANCE).nonzero()[0]]
        self.places.append(place)
        self.basis, self.roundings = np.vstack([basis, vector / length]), np.append(self.roundings, rounding)
        self.mixes = np.vstack([np.pad(self.mixes, ((0, 0), (0, 1))), np.append(-mix, 1) / length])
        return []
