"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_type_hints

import msgspec

from punn.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Each overrides what would be detected. Lines count from 1."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None  # 0 if there is no header
    sheet: str | None = None
    keep_totals: bool = False  # rows that look like totals are data
    skip_lines: Sequence[int] = ()
    comment: str | None = None  # what every comment line starts with, or "none"
    date_format: str | None = None  # as for strptime

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(ReadOptions).items():
            value = getattr(self, name)
            try:
                msgspec.convert(value, kind)
            except msgspec.ValidationError:
                raise InputError(f"The reading option {name} cannot be {value!r}.") from None
        if (self.header_row or 0) < 0:
            raise InputError(f"The header's line counts from 1, or is 0 for none, and cannot be {self.header_row}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is . or , and not {self.decimal!r}.")
