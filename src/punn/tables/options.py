"""What a user can say about a file."""

from dataclasses import dataclass, fields

from punn.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Each overrides what would be detected. `header_row` counts from 1, and 0 means that there is none.

    With `keep_totals`, rows that look like totals are data.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    keep_totals: bool = False

    def __post_init__(self) -> None:
        for option in fields(self):
            if not isinstance(value := getattr(self, option.name), option.type):  # type: ignore[arg-type]
                raise InputError(f"The reading option {option.name} cannot be {value!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is . or , and not {self.decimal!r}.")
