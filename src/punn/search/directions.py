"""Whether a formula rises or falls with an input as the user says it must, checked on lines through a box."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_SKETCH
from punn.evidence import prices
from punn.evidence.noise import EXACT
from punn.kernels.blocks import Array

_LINES, _STEPS = 24, 64  # along each input, and on each line
_BESIDE = 1e-4  # of a line

Box = Array  # a row of lower ends and a row of upper ends, with a column for each input


def box_of(data: Dataset) -> Box:
    return np.array([(column.low, column.high) for column in data.columns]).T


@dataclass(frozen=True)
class Lines:
    """Along each input that has a direction."""

    points: Array  # line after line
    signs: Array  # of each line: 1 if it must rise, and -1 if it must fall

    @classmethod
    def through(cls, box: Box, data: Dataset, monotone: Mapping[str, int]) -> "Lines":
        starts, signs = spread_over(data, box), _signs(data, monotone)
        lines = [along(starts, place, _steps(data.X[:, place], *box[:, place])) for place in signs]
        return cls(np.vstack(lines), np.repeat([*signs.values()], len(starts)))

    @classmethod
    def at_rows(cls, data: Dataset, monotone: Mapping[str, int]) -> "Lines":
        """Each is one short step from a row."""
        starts, signs, box = data.X[_rows_of_every_level(data, ROWS_TO_SKETCH)], _signs(data, monotone), box_of(data)
        steps = [np.eye(len(data.columns))[place] * _BESIDE * (box[1] - box[0]) for place in signs]
        lines = [np.stack([starts, starts + step], axis=1).reshape(-1, len(step)) for step in steps]
        return cls(np.vstack(lines), np.repeat([*signs.values()], len(starts)))

    @np.errstate(all="ignore")
    def hold_for(self, values: Array) -> bool:
        """Given a formula's values at the points."""
        lines = values.reshape(len(self.signs), -1)
        rises = np.diff(lines, axis=1) * self.signs[:, None]
        return bool((rises >= -EXACT * np.abs(lines).max(axis=1, keepdims=True)).all())


@dataclass(frozen=True)
class Directions:
    """They must hold among the rows. In corners of the box that the rows leave empty, evidence can outweigh them."""

    among_the_rows: Lines
    in_the_box: Lines

    @classmethod
    def of(cls, data: Dataset, monotone: Mapping[str, int]) -> "Directions":
        box = Lines.through(box_of(data), data, monotone)
        has_corners = sum(not column.levels for column in data.columns) > 1
        return cls(Lines.at_rows(data, monotone) if has_corners else box, box)

    @property
    def points(self) -> Array:
        return np.vstack([self.among_the_rows.points, self.in_the_box.points])

    def price(self, values: Array, rows: float) -> float:
        """Given a formula's values at the points."""
        among_the_rows, in_the_box = np.split(values, [len(self.among_the_rows.points)])
        if not self.among_the_rows.hold_for(among_the_rows):
            return np.inf
        return 0.0 if self.in_the_box.hold_for(in_the_box) else prices.flaw(rows)


def _signs(data: Dataset, monotone: Mapping[str, int]) -> dict[int, int]:
    return {place: monotone[column.name] for place, column in enumerate(data.columns) if column.name in monotone}


def _rows_of_every_level(data: Dataset, count: int) -> Array:
    """So many at random, and one for each level and for many combinations of levels, however rare."""
    rng, codes = np.random.default_rng(0), data.X[:, [bool(column.levels) for column in data.columns]]
    rows = [rng.permutation(len(data))[:count], *(np.unique(each, return_index=True)[1] for each in codes.T)]
    if codes.size:
        rows.append(rng.permutation(np.unique(codes, axis=0, return_index=True)[1])[:ROWS_TO_SKETCH])
    return np.concatenate(rows)


def spread_over(data: Dataset, box: Box) -> Array:
    """Rows of every level, and the same with their numbers moved at random to the ends of the box."""
    rng, is_level = np.random.default_rng(0), np.array([bool(column.levels) for column in data.columns])
    points = data.X[_rows_of_every_level(data, _LINES)]
    moved = [np.choose(rng.integers(len(box) + 1, size=points.shape), [*box, points]) for _ in range(2)]
    return np.unique(np.where(is_level, np.tile(points, (len(moved) + 1, 1)), np.vstack([points, *moved])), axis=0)


def along(starts: Array, place: int, steps: Array) -> Array:
    """A line from each start, on which one input takes these values."""
    points = starts.repeat(len(steps), axis=0)
    points[:, place] = np.tile(steps, len(starts))
    return points


def _steps(values: Array, low: float, high: float) -> Array:
    """Half of them evenly, and half as the data lie. Two are just inside the ends, for a turn beside those."""
    shares = np.array([*np.linspace(0, 1, _STEPS // 2 - 2), _BESIDE, 1 - _BESIDE])
    return np.sort([*(low + shares * (high - low)), *np.quantile(values, np.linspace(0, 1, _STEPS // 2))])
