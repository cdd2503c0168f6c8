"""A column of cells as numbers, levels or times."""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from punn.data.dataset import DAMAGED_SHARE, RowNames, is_label
from punn.data.dates import Times, as_times
from punn.data.tables.cells import (
    ALWAYS_MISSING,
    Number,
    any_number_in,
    is_missing,
    is_qualified_number,
    number_in,
    text_of,
)
from punn.data.tables.grid import numbers_or_text
from punn.errors import InputError
from punn.kernels.blocks import Array

_SAMPLE_TEXTS = 1000  # different ones, from which a column's kind is judged
_USUAL_UNIT_SHARE = 0.7
_MARK_NAMES = {".": "point", ",": "comma"}


def _plain_numbers(cells: pd.Series, decimal: str) -> Array | None:
    """The cells as numbers, if Arrow can read them all."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(float, na_value=np.nan)
    texts = pa.array(cells)
    for prepare in (lambda texts: texts, _trimmed_and_with_gaps):
        with suppress(pa.ArrowInvalid):
            _as_floats(prepare(texts[:100]), decimal)  # a failure costs as much as a success
            return _as_floats(prepare(texts), decimal)
    return None


def _trimmed_and_with_gaps(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.is_in(texts, pa.array(ALWAYS_MISSING)), None, texts)


def _as_floats(texts: pa.Array, decimal: str) -> Array:
    if decimal == ",":
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "!"), ",", ".")
    parts = pa.chunked_array(pc.cast(texts, pa.float64())).chunks
    return np.concatenate([np.empty(0), *(part.to_numpy(zero_copy_only=False) for part in parts)])


class Notation(NamedTuple):
    decimal: str = "."
    trusts_grouping: bool = False  # 1,234 is a thousand and more
    date_format: str | None = None


class Cells:
    """One column's rows of data. `unsettled` is a line whose mark could be a decimal one or separate thousands."""

    def __init__(self, cells: pd.Series, notation: Notation) -> None:
        self.name, self.decimal, self._notation = str(cells.name), notation.decimal, notation
        self.unsettled: int | None = None
        self.cells = numbers_or_text(cells)

    @cached_property
    def _plain(self) -> Array | None:
        return _plain_numbers(self.cells, self.decimal)

    def read_ahead(self) -> None:
        """For threads, which a cached property would make wait for each other before Python 3.12."""
        self._plain = _plain_numbers(self.cells, self.decimal)

    @cached_property
    def _coded(self) -> tuple[Array, list[Any]]:
        """Each cell's place among the different texts, or -1 if its line has ended. And those texts."""
        codes, texts = pd.factorize(self.cells)
        return codes, texts.tolist()

    @cached_property
    def values(self) -> Array:
        """The number in each cell, unchecked, or NaN."""
        if self._plain is not None:
            return self._plain
        codes, texts = self._coded
        numbers = [number_in(text, self.decimal) for text in texts]
        return np.array([*(np.nan if number is None else number.value for number in numbers), np.nan])[codes]

    @cached_property
    def is_complete(self) -> bool:
        """Whether every cell is a plain number."""
        return self._plain is not None and not np.isnan(self._plain).any()

    @property
    def filled(self) -> Array:
        if self.is_complete:
            return np.ones(len(self.cells), bool)
        return (self.cells.str.strip() != "").to_numpy(bool, na_value=False)

    @cached_property
    def _counts(self) -> dict[str, int]:
        """How often each text stands in the column, in the order of their first lines."""
        codes, texts = self._coded
        return dict(zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True))

    @cached_property
    def _sample(self) -> dict[str, Number | None]:
        texts = [text for text, _ in zip(self._counts, range(_SAMPLE_TEXTS), strict=False) if not is_missing(text)]
        return {text: any_number_in(text) for text in texts}

    @cached_property
    def unit(self) -> str:
        """What most numbers have beside them, such as % or mm."""
        if self._plain is not None:
            return ""
        units = Counter[str]()
        for text, number in self._sample.items():
            units[number.unit if number else ""] += self._counts[text] * bool(number)
        return units.most_common(1)[0][0] if units else ""

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether it is meant to, though some cells may be faulty. Codes such as 1A and 2B are not numbers."""
        if self._notation.date_format and self.times(strict=False) is not None:
            return False
        if self._plain is not None or not self._sample:
            return True

        def share(texts: list[str]) -> float:
            return sum(self._counts[text] for text in texts) / sum(self._counts[text] for text in self._sample)

        numbers = {text: number for text, number in self._sample.items() if number}
        usual = [text for text, number in numbers.items() if number.unit == self.unit]
        if share(usual) == 1 or (len(usual) > 1 and share(usual) >= _USUAL_UNIT_SHARE):
            return True
        measurements = [text for text, number in numbers.items() if not number.unit]
        if sum(numbers[text].value % 1 != 0 for text in measurements) > 1:
            return True
        varied = is_label(len(self._counts), len(self.cells))  # a few ranges or doses are the levels of a category
        for text in self._sample.keys() - set(measurements):
            if "±" in text or (varied and (is_qualified_number(text) or re.fullmatch(r"\s*\d+ [^\W\d]+", text))):
                measurements.append(text)
        return share(measurements) >= DAMAGED_SHARE and self.times(strict=False) is None

    @property
    def mixes_words_and_numbers(self) -> bool:
        """Whether it could be a list of codes or levels, as in 1, 2, 3+, as well as numbers with faults."""
        if self._plain is not None or not self.holds_numbers:
            return False
        numbers = [number for number in self._sample.values() if number and number.unit == self.unit]
        measured = is_label(len(self._counts), len(self.cells)) and any(number.value % 1 for number in numbers)
        return len(numbers) < len(self._sample) and not measured

    def numbers(self, *, words_are_gaps: bool = False) -> pd.Series:
        if self.unsettled is not None and self.unsettled in self.cells.index:
            raise self._ambiguous(self.cells[self.unsettled])
        if self._plain is None:
            self._check_numbers(words_are_gaps)
        return pd.Series(self.values, self.cells.index, copy=False)

    def _check_numbers(self, words_are_gaps: bool) -> None:
        texts = filter(any_number_in, self._counts) if words_are_gaps else self._counts
        numbers = {text: number_in(text, self.decimal) for text in texts if not is_missing(text)}
        trusted = self._notation.trusts_grouping or any(
            number and number.grouping == "sure" for number in numbers.values()
        )
        for text, number in numbers.items():
            if number is None or number.unit != self.unit:
                others = f" like the others, which have a decimal {_MARK_NAMES[self.decimal]}" * any(numbers.values())
                raise InputError(
                    f"{self._where(self.cells == text)}: {text!r} is not a number{others}. Correct it, or leave its "
                    "line out with --skip-line. To fit, you can also --ignore the column or make it --categorical."
                )
            if number.grouping == "unsure" and not trusted:
                raise self._ambiguous(text)

    def levels(self) -> pd.Series:
        codes, cells = self._coded
        texts = [re.sub(r"^(-?\d+)\.0*$", r"\1", text_of(cell)) for cell in cells]
        levels = pd.Categorical([*(None if text in ALWAYS_MISSING else text for text in texts), None])
        return pd.Series(levels.take(codes), self.cells.index, name=self.cells.name)

    def times(self, *, strict: bool = True) -> Times | None:
        """None if the column holds no dates or times. Unless `strict`, one that is ambiguous or faulty is let be."""
        return as_times(self.name, self.levels().astype(object), self._notation.date_format, strict=strict)

    def _ambiguous(self, text: str) -> InputError:
        return InputError(
            f"{self._where(self.cells == text)}: {text!r} could have a decimal mark or a thousands separator. "
            "Say which is the decimal mark, with --decimal . or --decimal ,"
        )

    def _where(self, faulty: pd.Series) -> str:
        first = faulty.fillna(False).to_numpy(bool).nonzero()[0][:1]
        return f"{RowNames.of(self.cells)(first).capitalize()}, column {self.name!r}"
