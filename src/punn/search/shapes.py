"""What the user knows short of a form: that the target rises or falls with an input, or stays within a range."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from punn.data.dataset import Dataset
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.networks.deep import Wiring
from punn.search.batches import outputs
from punn.search.editing import Term, constant_of, with_terms
from punn.search.features import Features
from punn.search.sample import Sample

_LINES, _STEPS = 24, 64  # along each input, and on each line
_NEAR_ZERO = 1e-6  # of the nearest value, where a line ends at a zero that the data never reach


@dataclass(frozen=True)
class Shape:
    """Formulas are checked on lines through the inputs' ranges and half a span beyond."""

    lines: Sample
    directions: Array  # of each line: 1 if it must rise, -1 if it must fall, or 0
    low: float
    high: float

    @classmethod
    def of(
        cls,
        data: Dataset,
        features: Features,
        monotone: Mapping[str, int],
        ends: Sequence[float],
        rng: np.random.Generator,
    ) -> "Shape":
        """`ends` are the target's, in the search's units."""
        reaches, lines, directions = [_reach(*each.reach, each.low, each.high) for each in data.columns], [], []
        numbers = [k for k, each in enumerate(data.columns) if not each.levels]
        for place in numbers or [0]:
            points = data.X[rng.integers(len(data), size=_LINES)]
            for k in numbers:
                points[:, k] = np.choose(rng.integers(3, size=_LINES), [*reaches[k], points[:, k]])
            points = points.repeat(_STEPS, axis=0)
            if numbers:
                points[:, place] = np.tile(_steps(*reaches[place], data.X[:, place]), _LINES)
            lines.append(points)
            directions += [monotone.get(data.columns[place].name, 0)] * _LINES
        rows = Dataset.of_arrays(np.vstack(lines), np.ones((len(directions) * _STEPS, 1)))
        return cls(Sample.of(rows, features, 1.0), np.array(directions), *ends)

    @np.errstate(all="ignore")
    def obeying(self, wiring: Wiring) -> Wiring | None:
        """Squeezed into the range if it strays from that. None if it goes the wrong way, or has no value somewhere."""
        values = outputs(self.lines, [wiring])[0]
        rises = np.diff(values.reshape(-1, _STEPS), axis=1) * self.directions[:, None]
        if not np.isfinite(values).all() or (rises < -1e-12 * np.abs(values).max()).any():
            return None
        least, most = values.min(), values.max()
        if self.low <= least and most <= self.high:
            return wiring
        bottom, top = np.clip([least, most], self.low, self.high)
        result, constant = wiring.copy(), constant_of(wiring, OUTPUT)
        factor = min(top / most if most > 0 else 1.0, bottom / least if least < 0 else 1.0) * (1 - 1e-12)
        if constant is None and factor > 0 and self.low <= factor * least and factor * most <= self.high:
            result.table[result.owner == OUTPUT, -1] *= factor
            return result
        result = with_terms(result, OUTPUT, Term.constant(wiring)) if constant is None else result
        factor = (top - bottom) / (most - least) * (1 - 2e-12) if most > least else 1.0
        result.table[result.owner == OUTPUT, -1] *= factor
        result.table[constant_of(result, OUTPUT), -1] += (top + bottom - factor * (most + least)) / 2
        return result


def _reach(low: float, high: float, least: float, most: float) -> tuple[float, float]:
    return low or _NEAR_ZERO * least, high or _NEAR_ZERO * most


def _steps(low: float, high: float, values: Array) -> Array:
    """Half of them evenly, and half as the data lie."""
    return np.sort([*np.linspace(low, high, _STEPS // 2), *np.quantile(values, np.linspace(0, 1, _STEPS // 2))])
