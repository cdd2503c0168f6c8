"""Rows that are not independent: those with the same inputs, which are one setting, and those of one group."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from punn.data.dataset import Dataset
from punn.kernels.blocks import Array

FEWEST_SETTINGS = 10  # with fewer, the means alone cannot show a form, so the replicates count as rows
_FEWEST_TO_HOLD_OUT = 3
_NEARLY_THE_SAME = 0.02  # of an input's range
_FAR = 3.0  # times the median miss, past which one counts for no more, so that no outlier hides a pattern
_SERIAL_ALLOWANCE = 3.0  # on the usual count. The misses of any formula that is not the law are somewhat alike


def settings_of(data: Dataset) -> Array:
    """A number for each row, from 0, that rows with the same inputs share."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(data.X, copy=False), index=False))[0]


def distinct_settings(data: Dataset, names: Collection[str]) -> int:
    """Of these inputs alone. Values that are nearly the same, as a set point is when measured, are one."""
    codes = [np.zeros(len(data), int)]
    for column, values in zip(data.columns, data.X.T, strict=True):
        if column.name in names and column.is_level:
            codes.append(values)
        elif column.name in names:
            codes.append(_clusters(values))
            if values.min() >= 0:  # a dilution series is spread out only in its logarithms
                codes.append(_clusters(np.log(np.maximum(values, values[values > 0].min() / 2))))
    return np.unique(codes, axis=1).shape[1]


def _clusters(values: Array) -> Array:
    """A number for each value, which it shares with those a little above its cluster's lowest."""
    ordered, starts = np.sort(values), [values.min()]
    width = _NEARLY_THE_SAME * (ordered[-1] - ordered[0])
    while (place := np.searchsorted(ordered, starts[-1] + width, side="right")) < len(ordered):
        starts.append(ordered[place])
    return np.searchsorted(starts, values, side="right")


def units_of(data: Dataset) -> Array:
    """A number for each row, from 0, that rows share if they must be held out together.

    Those are a group's or a setting's, unless nothing would be left to learn a level from.
    """
    if data.groups is not None:
        return pd.factorize(data.groups)[0]
    settings = settings_of(data)
    first = data.X[np.unique(settings, return_index=True)[1]]
    is_only_levels = bool(data.columns) and all(column.is_level for column in data.columns)
    has_a_lone_level = is_only_levels and any(1 in np.unique(codes, return_counts=True)[1] for codes in first.T)
    return np.arange(len(data)) if len(first) < _FEWEST_TO_HOLD_OUT or has_a_lone_level else settings


def one_row_a_setting(data: Dataset) -> Dataset:
    """With the weighted mean of each setting's targets, and their summed weight."""
    settings = settings_of(data)
    if not FEWEST_SETTINGS <= settings.max() + 1 < len(data):
        return data
    weights = np.bincount(settings, data.precisions)
    means = np.bincount(settings, data.precisions * data.y) / weights
    first = data.take(np.unique(settings, return_index=True)[1])
    return replace(first, Y=means[:, None], precisions=weights / weights.mean())


def independence(data: Dataset) -> float:
    """What a row is worth beside an independent one, from how alike a group's targets are: Kish's design effect."""
    groups = np.arange(len(data)) if data.groups is None else pd.factorize(data.groups)[0]
    counts, target = np.bincount(groups), data.y / data.size
    if not 1 < len(counts) < len(data) or not np.ptp(target):
        return 1.0
    within = np.sum((target - (np.bincount(groups, target) / counts)[groups]) ** 2) / (len(data) - len(counts))
    likeness = max(0.0, 1 - within / target.var(ddof=1))
    own_size = counts @ counts / len(data)  # of the group that a row is in, on average
    return float(max(1 / (1 + (own_size - 1) * likeness), min(1.0, FEWEST_SETTINGS / len(data))))


def likeness_of_neighbours(data: Dataset, misses: Array) -> dict[str, float]:
    """For each input of numbers, the correlation of the settings' mean misses with those of the next along it."""
    settings, usual = settings_of(data), np.median(np.abs(misses))
    bounded = np.tanh(misses / (_FAR * usual)) if usual else np.zeros(len(misses))
    means = np.bincount(settings, bounded) / np.bincount(settings)
    means, first = means - means.mean(), data.X[np.unique(settings, return_index=True)[1]]
    likeness, chance = {}, np.random.default_rng(0).random(len(means))
    for column, values in zip(data.columns, first.T, strict=True):
        if not column.is_level:
            ordered = means[np.lexsort((chance, values))]
            likeness[column.name] = float(ordered[1:] @ ordered[:-1] / (means @ means or 1.0))
    return likeness


def serial_independence(data: Dataset, misses: Array, *, is_precise: bool = False) -> float:
    """What a row is worth beside an independent one, where neighbours miss alike.

    Precise misses that do so have no noise to average out, and all the rows are worth the fewest settings.
    """
    likeness = max([0.0, *likeness_of_neighbours(data, misses).values()])
    worth = _SERIAL_ALLOWANCE * (1 - likeness) / (1 + likeness)
    least = min(1.0, FEWEST_SETTINGS / (settings_of(data).max() + 1))
    return float(least if is_precise and worth < 1 else np.clip(worth, least, 1.0))
