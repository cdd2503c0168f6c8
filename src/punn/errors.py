"""What punn raises and warns with."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message names the cause."""


class FitWarning(UserWarning):
    """Something about a fit or a prediction that its user should know."""


class RangeWarning(FitWarning):
    """Some rows to predict lie outside the training range, or where the formula is undefined."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one as a suggestion."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
    return InputError(f"There is no {what} {name!r}.{hint} Choose from: {listed(choices, 30)}.")


def listed(items: Sequence[object], most: int = 8) -> str:
    """The first few items for a message, and how many more there are."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
