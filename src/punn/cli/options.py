"""Options that several commands share."""

from typing import Annotated

from typer import Option

from punn.errors import InputError

Encoding = Annotated[str | None, Option(help="The file's encoding, if not UTF-8, UTF-16 or cp1252.")]
Separator = Annotated[str | None, Option("--separator", "--sep", help="One character, 'tab' or 'space'.")]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
HeaderRow = Annotated[int | None, Option(min=0, help="The header's line, from 1. 0 means there is none.")]
Sheet = Annotated[str | None, Option(help="The sheet of an Excel file.")]
SkipLines = Annotated[list[int] | None, Option("--skip-line", help="Leave this line out; repeat for several.")]
Comment = Annotated[str | None, Option(help="What comment lines start with, or 'none'.")]
DateFormat = Annotated[str | None, Option(help="How dates are written, such as %d/%m/%Y.")]
KeepTotals = Annotated[bool, Option("--keep-totals", help="Rows that look like totals are data.")]
Targets = Annotated[
    list[str] | None, Option("--target", help="The column to predict; repeat for several. [default: the last]")
]
Candidate = Annotated[int | None, Option(metavar="TERMS", help="Take the listed formula of this size.")]
Seed = Annotated[int, Option(min=0, help="One seed gives one result.")]
Jobs = Annotated[int, Option(help="Cores to use; -1 is all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]


def whole_numbers(option: str, text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes whole numbers, such as 5 or 10,5, not {text!r}.") from None


def pairs(option: str, entries: list[str] | None, example: str) -> dict[str, str]:
    """NAME=VALUE entries. The name may itself hold an equals sign."""
    for entry in entries or ():
        if "=" not in entry:
            raise InputError(f"{option} is written like {example}, not {entry!r}.")
    return {name.strip(): value.strip() for name, _, value in (entry.rpartition("=") for entry in entries or ())}
