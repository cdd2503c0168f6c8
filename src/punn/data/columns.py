"""The input columns of a model."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_COLUMNS = 1000
MAX_LEVELS = 50


@dataclass(frozen=True)
class Column:
    """A column's name and its range in the training rows. In arrays, a category is its place in `levels`."""

    name: str
    low: float
    high: float
    levels: tuple[str, ...] = ()
    place: int = 0  # among the columns of the table that was fitted, from 0
    unit: str | None = ""  # what its cells show beside each number, such as % or mm. None if that is not known
    origin: str = ""  # for dates and times, what they are counted from
    date_format: str = ""  # and how they were written
    is_flag: bool = False  # it holds only 0 and 1

    @property
    def is_level(self) -> bool:
        """Whether it says which group a row is of, as a category or a flag does."""
        return bool(self.levels) or self.is_flag

    @property
    def reach(self) -> tuple[float, float]:
        """The range and half its span again on each side, but not across a zero that the rows keep to one side of."""
        low, high = self.low - (self.high - self.low) / 2, self.high + (self.high - self.low) / 2
        return max(low, 0.0) if self.low >= 0 else low, min(high, 0.0) if self.high <= 0 else high


def names_of(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]
