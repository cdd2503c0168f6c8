"""Dates and times as inputs: days from a stated origin, or hours."""

import numpy as np
import pandas as pd

from punn.kernels.blocks import Array

MIDNIGHT = "00:00"  # the origin of times of day and of durations


def without_periods(cells: pd.Series) -> pd.Series:
    """A month or another period counts as the time at which it starts."""
    return cells.dt.start_time if isinstance(cells.dtype, pd.PeriodDtype) else cells


def origin_of(times: pd.Series) -> str:
    return MIDNIGHT if times.dtype.kind == "m" else pd.to_datetime(times, utc=True).min().date().isoformat()


def elapsed(times: pd.Series, origin: str) -> Array:
    """Hours for a time of day or a duration, and otherwise days. A date without a zone is taken as UTC."""
    if origin == MIDNIGHT:
        return (pd.to_timedelta(times) / pd.Timedelta(hours=1)).to_numpy(float, na_value=np.nan)
    since = pd.to_datetime(times, utc=True) - pd.Timestamp(origin, tz="UTC")
    return (since / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def counted_in(origin: str) -> str:
    return "hours" if origin == MIDNIGHT else f"days from {origin}"
