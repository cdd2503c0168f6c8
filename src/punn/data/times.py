"""Dates and times as inputs: days from a stated origin, or hours."""

import re

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from punn.errors import InputError
from punn.kernels.blocks import Array

MIDNIGHT = "00:00"  # the origin of times of day and of durations

_CLOCK = re.compile(r"(\d+ days?,? )?\d+:\d\d(:\d\d(\.\d+)?)?")
_TWO_DIGIT_YEAR = re.compile(r"\d\d?([./-])\d\d?\1\d\d")


def as_times(name: str, texts: pd.Series, date_format: str | None = None, *, strict: bool = True) -> pd.Series | None:
    """The texts as dates or durations, or None if they are neither. If `strict`, doubts are refused."""
    present = texts.dropna()
    if present.empty:
        return None
    first = str(present.iloc[0])
    if date_format is None and _CLOCK.fullmatch(first):
        padded = texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True).str.replace(",", "")
        readings = {"h:mm:ss": pd.to_timedelta(padded, errors="coerce")}
    else:
        formats = [date_format] if date_format else _formats(first)
        readings = {each: _parsed(texts, each) for each in formats}
    most = max((times.count() for times in readings.values()), default=0)
    if most <= len(present) / 2:
        return None
    (chosen, times), *rivals = (item for item in readings.items() if item[1].count() == most)
    noun = "Line" if texts.index.name == "line" else "Row"
    if strict and most < len(present):
        line = (times.isna() & texts.notna()).idxmax()
        raise InputError(f"{noun} {line}, column {name!r}: {texts[line]!r} is not a date or time like {first!r}.")
    for other, differing in rivals if strict else ():
        if not times.equals(differing):
            line = ((times != differing) & texts.notna()).idxmax()
            raise InputError(
                f"{noun} {line}, column {name!r}: {texts[line]!r} could have the day or the month first. "
                f"Say which, with --date-format '{chosen}' or --date-format '{other}'."
            )
    return times


def _formats(text: str) -> list[str]:
    if re.match(r"\d{4}-\d\d(-\d\d|$)", text):
        return ["ISO8601"]
    if short := _TWO_DIGIT_YEAR.fullmatch(text):
        return [short[1].join(order) for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"))]
    guess = guess_datetime_format(text) or ""
    if not (re.search("%[Yy]", guess) and re.search("%[mbB]", guess)) or text.isdigit():
        return []
    swapped = re.sub("%[dm]", lambda field: "%m" if field[0] == "%d" else "%d", guess)
    return [guess, swapped] if {"%d", "%m"} == set(re.findall("%[dm]", guess[:5])) else [guess]


def _parsed(texts: pd.Series, date_format: str) -> pd.Series:
    try:
        return pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"The date format {date_format!r} cannot be used: {error}.") from None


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
