"""Reading a column of text as dates, times of day or durations. The column is judged as a whole."""

import re
import warnings
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from punn.errors import InputError

_HOURS, _MINUTES, _ISO = "%H:%M", "%M:%S", "ISO8601"  # the first two say what a time with one colon is
_CLOCK = re.compile(
    r"^(?:(?P<days>\d{1,4}) days?,? )?(?P<first>\d{1,6}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?"
    r"(?P<fraction>[.,]\d+)?(?: ?(?P<half>[AaPp])\.?[Mm]\.?)?$"
)
_THREE_PARTS = re.compile(r"(?:\d\d?|[A-Za-z]{3,9})([-./ ])(?:\d\d?|[A-Za-z]{3,9})(\1|, )\d\d(\d\d)?(?![\d:])")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p", "%I:%M:%S%p")
_TIMES_OF_DAY = ("", *(gap + clock for gap in (" ", ", ") for clock in _CLOCKS))
_YEARS_AHEAD = 5  # within which a column of dates may start, as a forecast does
_SAMPLE = 24  # cells that formats are drawn from
_JUMPIER = 20.0  # times as far from row to row, at which a reading is no rival


class Times(NamedTuple):
    values: pd.Series
    format: str  # with which --date-format reads them so


def as_times(
    name: str, texts: pd.Series, date_format: str | None = None, *, strict: bool = True, year: int | None = None
) -> Times | None:
    """None if most of the texts are no dates or times. If `strict`, faulty cells and doubts are refused.

    A year of two digits is taken in the century nearest to `year`, if that is given.
    """
    present = texts.dropna()
    sample = present.iloc[np.linspace(0, len(present) - 1, min(len(present), _SAMPLE)).astype(int)].tolist()
    if date_format and _parsed(texts, date_format).count() <= len(present) / 2:
        date_format = None  # it is meant for another column, or was for another file
    formats = [date_format] if date_format else list(dict.fromkeys(each for text in sample for each in _formats(text)))
    readings = {each: _parsed(texts, each) for each in formats}
    most = max((times.count() for times in readings.values()), default=0)
    if most <= len(present) / 2:
        return None
    readings = {each: times for each, times in readings.items() if times.count() == most}
    if not strict:
        return next(Times(times, each) for each, times in readings.items())
    readings = {each: _in_one_era(times, year) if "%y" in each else times for each, times in readings.items()}
    (chosen, times), *rivals = (readings if date_format else _plausible(readings, present)).items()

    def refusal(faulty: pd.Series, problem: str) -> InputError:
        line, noun = (faulty & texts.notna()).idxmax(), "Line" if texts.index.name == "line" else "Row"
        return InputError(f"{noun} {line}, column {name!r}: {texts[line]!r} {problem}")

    if most < len(present):
        example = texts[times.notna().idxmax()]
        raise refusal(
            times.isna(), f"is not a date or time like {example!r}. Correct it, or make the column --categorical."
        )
    for other, differing in rivals:
        if not times.equals(differing):
            advice = f"Say which, with --date-format '{chosen}' or --date-format '{other}'."
            raise refusal(times != differing, f"could {_difference(chosen, other)}. {advice}")
    if chosen == _HOURS and not date_format and _wraps(times):
        raise refusal(
            times.diff() < pd.Timedelta(0),
            "could be later than the time before it, past midnight or noon. If it is, write the dates too. "
            f"If it is earlier, add --date-format '{_HOURS}'.",
        )
    if "%y" in chosen and year is None and not date_format and not _era_is_clear(times):
        raise refusal(
            times == times.min(),
            f"could be of either century. Write the years in full, or take it as {times.min().year} with "
            f"--date-format '{chosen}'.",
        )
    return Times(times, chosen)


def _difference(one: str, other: str) -> str:
    if one in (_HOURS, _MINUTES):
        return "be hours and minutes, or minutes and seconds"
    return "have the year first or last" if "%y" in (one[:2], other[:2]) else "have the day or the month first"


def _formats(text: str) -> list[str]:
    """Every way in which one text could be meant."""
    if _CLOCK.match(text):
        return [_HOURS, _MINUTES]
    if re.match(r"\d{4}-\d\d(-\d\d|$)", text):
        return [f"%Y-%m-%d{time}" for time in _TIMES_OF_DAY if "%p" in time and _fits(text, f"%Y-%m-%d{time}")] or [
            _ISO
        ]
    if parts := _THREE_PARTS.match(text):
        year = "%Y" if parts[3] else "%y"
        orders = [(*pair, year) for month in ("%m", "%b", "%B") for pair in (("%d", month), (month, "%d"))]
        orders += [("%y", month, "%d") for month in ("%m", "%b") if year == "%y"]
        formats = [f"{a}{parts[1]}{b}{parts[2]}{c}{time}" for a, b, c in orders for time in _TIMES_OF_DAY]
        if fitting := [each for each in formats if _fits(text, each)]:
            return fitting
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guess = guess_datetime_format(text) or ""
    if not (re.search("%[Yy]", guess) and re.search("%[mbB]", guess)) or text.isdigit():
        return []
    swapped = re.sub("%[dm]", lambda field: "%m" if field[0] == "%d" else "%d", guess)
    return [guess, swapped] if {"%d", "%m"} == set(re.findall("%[dm]", guess[:5])) else [guess]


def _fits(text: str, date_format: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(text, date_format))
    return False


def _parsed(texts: pd.Series, date_format: str) -> pd.Series:
    if date_format in (_HOURS, _MINUTES):
        return _durations(texts, in_minutes=date_format == _MINUTES)
    try:
        times = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"The date format {date_format!r} cannot be used: {error}.") from None
    has_a_day = date_format in (_ISO, "mixed") or re.search("%[YyGmbBdjcxD]", date_format)
    return times if has_a_day else times - times.dt.normalize()


def _durations(texts: pd.Series, *, in_minutes: bool) -> pd.Series:
    """Times with two colons are alike in both readings. A fraction is of a second, and AM or PM follows hours."""
    parts = texts.astype("string").str.extract(_CLOCK)
    days, first, second, third = (parts[name].astype(float) for name in ("days", "first", "second", "third"))
    fraction, is_short, has_half = parts.fraction.str.replace(",", ".").astype(float), third.isna(), parts.half.notna()
    first = first.mask(has_half, first.where(first <= 12) % 12 + 12 * parts.half.isin(["P", "p"]))
    seconds = (3600 * first + 60 * second + third.fillna(0)) / np.where(is_short & in_minutes, 60, 1)
    impossible = is_short & (has_half | days.notna() if in_minutes else fraction.notna())
    return pd.to_timedelta((86400 * days.fillna(0) + seconds + fraction.fillna(0)).mask(impossible), unit="s")


def _plausible(readings: dict[str, pd.Series], texts: pd.Series) -> dict[str, pd.Series]:
    """Of the readings that every cell allows, those that the column as a whole leaves open."""
    if {*readings} == {_HOURS, _MINUTES}:
        formats = _clock_formats(readings[_HOURS].dropna(), readings[_MINUTES].dropna(), texts)
        return {each: readings[each] for each in formats}
    usual = [times for each, times in readings.items() if not each.startswith("%y")]
    return {
        each: times
        for each, times in readings.items()
        if not (each.startswith("%y") and any(_outweighs(other, times, each) for other in usual))
    }


def _outweighs(usual: pd.Series, year_first: pd.Series, date_format: str) -> bool:
    """A year of two digits seldom comes first, and hardly ever with dots or a month's name."""
    if re.search(r"%y(\.|.%[bB])", date_format):
        return _path(usual) < _JUMPIER * _path(year_first) or not _path(usual)
    is_in_order = usual.dropna().is_monotonic_increasing and not year_first.dropna().is_monotonic_increasing
    return is_in_order or _path(year_first) > _JUMPIER * _path(usual)


def _clock_formats(hours: pd.Series, minutes: pd.Series, texts: pd.Series) -> list[str]:
    """Times with one colon are times of day if they all can be, unless they lead up to the hours of a stopwatch."""
    is_short = texts[hours.index].str.count(":") == 1
    could_be_a_clock = hours[is_short].max() <= pd.Timedelta(hours=24)
    could_be_a_stopwatch = minutes[is_short].max() < pd.Timedelta(hours=1) <= minutes[~is_short].min()
    if could_be_a_clock and (hours.is_monotonic_increasing or not could_be_a_stopwatch):
        return [_HOURS]
    if could_be_a_stopwatch and not could_be_a_clock and not hours.is_monotonic_increasing:
        return [_MINUTES]
    return [_HOURS, _MINUTES]


def _wraps(times: pd.Series) -> bool:
    """Whether times rise steadily but for one fall, which on a clock's face is a step like the others."""
    steps = (times.dropna().diff().dropna() / pd.Timedelta(hours=1)).to_numpy()
    falls, rises = steps[steps < 0], steps[steps > 0]
    return len(falls) == 1 and len(rises) > 1 and steps.sum() < 0 and bool(falls[0] % 12 <= 2 * rises.max())


def _path(times: pd.Series) -> float:
    """The days from each row to the next, added up."""
    return float((times.dropna().diff().abs() / pd.Timedelta(days=1)).sum())


def _gaps(times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The years' last two digits in order, and the gap before each, round the century."""
    years = np.unique(times.dt.year.dropna() % 100).astype(int)
    return years, np.diff(years, prepend=years[-1] - 100)


def _era_is_clear(times: pd.Series) -> bool:
    *_, second, widest = [0, *np.sort(_gaps(times)[1])]
    return widest >= 2 * second


def _in_one_era(times: pd.Series, middle: int | None) -> pd.Series:
    """Years of two digits surround `middle`, or else start after their widest gap, in the latest century."""
    if middle is None:
        years, gaps = _gaps(times)
        latest = date.today().year + _YEARS_AHEAD
        first = latest - (latest - years[gaps.argmax()]) % 100
    else:
        first = middle - 50
    shifts = first + (times.dt.year - first) % 100 - times.dt.year
    for shift in set(shifts.dropna()) - {0}:
        times = times.mask(shifts == shift, times + pd.DateOffset(years=int(shift)))
    return times
