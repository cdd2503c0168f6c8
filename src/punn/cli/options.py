"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Optional

from typer import Option

from punn.errors import InputError

_READING: dict[str, tuple[Any, ...]] = {
    "encoding": (str, "The file's encoding, if not UTF-8, UTF-16 or cp1252."),
    "separator": (str, "One character, 'tab' or 'space'.", "--separator", "--sep"),
    "decimal": (str, "The decimal mark: . or ,"),
    "header_row": (int, "The header's line, from 1. 0 means there is none."),
    "sheet": (str, "The sheet of an Excel file."),
    "keep_totals": (bool, "Rows that look like totals are data.", "--keep-totals"),
    "skip_lines": (list[int], "Leave this line out; repeat for several.", "--skip-line"),
    "comment": (str, "What comment lines start with, or 'none'."),
    "date_format": (str, "How dates are written, such as %d/%m/%Y."),
}
Targets = Annotated[
    list[str] | None, Option("--target", help="The column to predict; repeat for several. [default: the last]")
]
Candidate = Annotated[int | None, Option(metavar="TERMS", help="Take the listed formula of this size.")]
Seed = Annotated[int, Option(min=0, help="One seed gives one result.")]
Jobs = Annotated[int, Option(help="Cores to use; -1 is all.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options for reading a file. It gets those that were given as its argument `reading`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = {name: value for name in _READING if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=reading)

    own = [each for each in signature(command).parameters.values() if each.name != "reading"]
    for name, (kind, text, *flags) in _READING.items():
        option = Option(*flags, help=text, rich_help_panel="Reading the file")
        own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[Optional[kind], option]))  # noqa: UP045
    with_options.__signature__ = Signature(own)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in own}
    return with_options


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
