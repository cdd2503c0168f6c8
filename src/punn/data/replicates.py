"""Rows that are not independent: those with the same inputs, which are one setting, and those of one group."""

from dataclasses import replace

import numpy as np
import pandas as pd

from punn.data.dataset import Dataset
from punn.kernels.blocks import Array

FEWEST_SETTINGS = 10  # with fewer, the means alone cannot show a form, so the replicates count as rows
_FEWEST_TO_HOLD_OUT = 5


def settings_of(data: Dataset) -> Array:
    """A number for each row, from 0, that rows with the same inputs share."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(data.X, copy=False), index=False))[0]


def units_of(data: Dataset) -> Array:
    """A number for each row, from 0, that rows share if they must be held out together."""
    units = settings_of(data) if data.groups is None else pd.factorize(data.groups)[0]
    return units if data.groups is not None or units.max() + 1 >= _FEWEST_TO_HOLD_OUT else np.arange(len(data))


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
    return float(max(1 / (1 + (counts.mean() - 1) * likeness), min(1.0, FEWEST_SETTINGS / len(data))))
