"""Which rows score a fit: a held-out share of a large table, or every row of a small one in turn."""

from typing import NamedTuple

import numpy as np

from punn.data import splits
from punn.data.dataset import Dataset
from punn.errors import InputError
from punn.fitting.settings import Settings
from punn.kernels.blocks import Array
from punn.training.runs import generator

FEWEST_ROWS = 6  # to score at all
SMALL_TABLE, _SMALL_FOR_A_NETWORK = 200, 64  # up to which the usual share is under 30 rows, and under 10
FOLDS, USUAL_SHARE = 4, 0.15


class Plan(NamedTuple):
    rows: Array  # that the model is chosen on
    held: Array
    folds: list[splits.Split]  # in each of which the whole fit is made again, if no rows are held


def plan(data: Dataset, settings: Settings) -> Plan:
    if data.groups is not None and len(np.unique(data.groups)) < 2:
        raise InputError("All the rows are of one group, so none is left to validate on.")
    small = len(data) <= (_SMALL_FOR_A_NETWORK if settings.network == "mlp" or data.classes else SMALL_TABLE)
    if settings.holdout == "auto" and small:
        return Plan(np.arange(len(data)), np.arange(0), folds_of(data, settings.seed))
    share = USUAL_SHARE if isinstance(settings.holdout, str) else settings.holdout
    count = min(round(share * len(data)), splits.ROWS_TO_CHECK) if len(data) >= FEWEST_ROWS else 0
    return Plan(*splits.across_the_target(data, count, generator(settings.seed, 0)), [])


def folds_of(data: Dataset, seed: int) -> list[splits.Split]:
    """No folds if the rows are too few, or a class would have none left to be learnt from."""
    folds = splits.folds(data, FOLDS, generator(seed, 0)) if len(data) >= FEWEST_ROWS else []
    learnable = all(
        len(rows) >= FEWEST_ROWS / 2 and (not data.classes or data.Y[rows].any(axis=0).all()) for rows, _ in folds
    )
    return folds if learnable else []


def pooled(folds: list[splits.Split], parts: list[Array]) -> Array:
    """What each fold gave for its own rows, in the order of the table."""
    return np.concatenate(parts)[np.argsort(np.concatenate([held for _, held in folds]))]
