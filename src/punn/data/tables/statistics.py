"""The statistics that people put under a table, and whether a row's numbers are one."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from punn.kernels.blocks import Array

Statistic = Callable[[Array], Array]  # of each column

_ROUNDED_ENTRIES = 5e-4  # how far a statistic of fractions may be from that of their rounded values
_MOST_DECIMALS = 12


def _count(rows: Array) -> Array:
    return np.sum(~np.isnan(rows), axis=0)


def _each(measure: Callable[[Array, Array], Array]) -> list[Statistic]:
    """A measure of the rows and their standard deviation, for each way to define that."""
    return [partial(lambda ddof, rows: measure(rows, np.nanstd(rows, axis=0, ddof=ddof)), ddof) for ddof in (0, 1)]


def _by_column(function: Callable[..., Array]) -> Statistic:
    return partial(function, axis=0)


SUM, MEAN, _MEDIAN = _by_column(np.nansum), _by_column(np.nanmean), _by_column(np.nanmedian)
_MIN, _MAX = _by_column(np.nanmin), _by_column(np.nanmax)
DEVIATIONS = _each(lambda _, sd: sd)
TOTAL = r"(.{0,20}[- ]|grand|sub)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*)\b.{0,20}|overall|all"
BY_LABEL: dict[str, Sequence[Statistic]] = {
    r"mean|average|avg|mittelwert": [MEAN],
    r"median": [_MEDIAN],
    r"std|st(an)?d?(ard)?\.? ?dev\w*|s\.?d": DEVIATIONS,
    r"s\.?e\.?m?|st(an)?d?(ard)?\.? ?err\w*": _each(lambda rows, sd: sd / np.sqrt(_count(rows))),
    r"cv|rsd": _each(lambda rows, sd: sd / MEAN(rows)) + _each(lambda rows, sd: 100 * sd / MEAN(rows)),
    r"var|variance": _each(lambda _, sd: sd**2),
    r"min|minimum": [_MIN],
    r"max|maximum": [_MAX],
    r"range": [lambda rows: _MAX(rows) - _MIN(rows)],
    r"count|n": [_count],
    TOTAL: [SUM, MEAN],  # a row of totals gives the mean where a sum would be senseless
}
_LABEL = r"(?i)\W*({})( values?| ?\(.*\))?\W*$"  # as in Mean (n = 12)
ANY_LABEL = _LABEL.format("|".join(BY_LABEL))


def pattern_of(label: str) -> str:
    """The key in `BY_LABEL` of a label that matches `ANY_LABEL`."""
    return next((each for each in BY_LABEL if re.match(_LABEL.format(each), label)), TOTAL)


class Match(NamedTuple):
    """How a row compares with a statistic of other rows. A zero shows nothing, since so many statistics can be one."""

    cells: int = 0  # that are not zero and are the statistic
    others: int = 1  # that are not the statistic
    chance: float = 1.0  # that a row of data would match those cells

    @property
    def is_whole(self) -> bool:
        return self.cells > 0 and not self.others


class Body:
    """Rows that others may be a statistic of."""

    def __init__(self, rows: Array) -> None:
        self.rows, self._known = rows, dict[Statistic, Array]()

    def _value(self, statistic: Statistic) -> Array:
        if statistic not in self._known:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty columns
                self._known[statistic] = statistic(self.rows)
        return self._known[statistic]

    @np.errstate(all="ignore")
    def match(self, row: Array, statistics: Sequence[Statistic]) -> Match:
        """Which of the row's numbers are one of these statistics of their column, as far as their digits tell."""
        if len(self.rows) < 2:
            return Match()
        digit = _last_digit(row)
        slack = np.maximum(np.minimum(digit / 2, 0.01 * np.abs(row)), _ROUNDED_ENTRIES * np.abs(row))
        near = np.zeros(len(row), bool)
        for statistic in statistics:
            value = self._value(statistic)
            adds_up_exactly = (digit == 1) & (value % 1 == 0) & (statistic in (SUM, _count, _MIN, _MAX))
            near |= np.abs(value - row) <= np.where(adds_up_exactly, 0.0, slack)
        is_key = (self.rows == row).all(axis=0)  # such as the dose that a group shares
        telling, others = near & (row != 0) & ~is_key, int(np.sum(~near & ~is_key & ~np.isnan(row)))
        if not telling.any():
            return Match(0, others)
        reach, distances = np.maximum(slack, digit / 2)[telling], np.abs(self.rows[:, telling] - row[telling])
        chances = np.maximum(np.mean(distances <= reach, axis=0), reach / np.nanmedian(distances, axis=0))
        return Match(int(telling.sum()), others, float(np.prod(np.fmin(chances, 1.0))))


def _last_digit(row: Array) -> Array:
    """The size of each number's last decimal, or 1 if it has none."""
    scales = 10.0 ** np.arange(_MOST_DECIMALS + 1)[:, None]
    is_round = np.rint(row * scales) / scales == row
    is_round[-1] = True
    return 1 / scales[is_round.argmax(axis=0), 0]
