"""Whether a formula rises or falls with an input as the user says it must, checked on lines through a box."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from punn.data.dataset import Dataset
from punn.kernels.blocks import Array

_LINES, _STEPS = 24, 64  # along each input, and on each line
_MOST_GROUPS = 100  # combinations of levels that get lines of their own
_BESIDE = 1e-4  # of a line
_ROUNDING = 1e-12  # of a line's values

Box = Array  # a row of lower ends and a row of upper ends, with a column for each input


def box_of(data: Dataset) -> Box:
    return np.array([(column.low, column.high) for column in data.columns]).T


@dataclass(frozen=True)
class Directions:
    points: Array  # line after line
    signs: Array  # of each line: 1 if it must rise, and -1 if it must fall

    @classmethod
    def of(cls, data: Dataset, monotone: Mapping[str, int], box: Box) -> "Directions":
        starts, places = spread_over(data, box), [k for k, each in enumerate(data.columns) if each.name in monotone]
        lines = [along(starts, place, _steps(data.X[:, place], *box[:, place])) for place in places]
        return cls(np.vstack(lines), np.repeat([monotone[data.columns[place].name] for place in places], len(starts)))

    @np.errstate(all="ignore")
    def hold_for(self, values: Array) -> bool:
        """Given a formula's values at the points."""
        lines = values.reshape(-1, _STEPS)
        rises = np.diff(lines, axis=1) * self.signs[:, None]
        return bool((rises >= -_ROUNDING * np.abs(lines).max(axis=1, keepdims=True)).all())


def spread_over(data: Dataset, box: Box) -> Array:
    """Rows of every level, however rare, and the same with their numbers moved at random to the ends of the box."""
    rng = np.random.default_rng(0)
    is_level = np.array([bool(column.levels) for column in data.columns])
    rows = [rng.integers(len(data), size=_LINES)]
    if is_level.any():
        groups = np.unique(data.X[:, is_level], axis=0, return_index=True)[1]
        rows += [rng.permutation(groups)[:_MOST_GROUPS]]
        rows += [np.unique(codes, return_index=True)[1] for codes in data.X[:, is_level].T]
    points = data.X[np.concatenate(rows)]
    moved = [np.choose(rng.integers(3, size=points.shape), [*box, points]) for _ in range(2)]
    return np.unique(np.where(is_level, np.tile(points, (3, 1)), np.vstack([points, *moved])), axis=0)


def along(starts: Array, place: int, steps: Array) -> Array:
    """A line from each start, on which one input takes these values."""
    points = starts.repeat(len(steps), axis=0)
    points[:, place] = np.tile(steps, len(starts))
    return points


def _steps(values: Array, low: float, high: float) -> Array:
    """Half of them evenly, and half as the data lie. Two are just inside the ends, for a turn beside those."""
    shares = np.array([*np.linspace(0, 1, _STEPS // 2 - 2), _BESIDE, 1 - _BESIDE])
    return np.sort([*(low + shares * (high - low)), *np.quantile(values, np.linspace(0, 1, _STEPS // 2))])
