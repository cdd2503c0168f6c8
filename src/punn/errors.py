"""What punn raises and warns with."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message names the cause."""


class FitWarning(UserWarning):
    """Something about a fit or a prediction that its user should know."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one as a suggestion."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
    shown = ", ".join(choices[:30]) + (", …" if len(choices) > 30 else "")
    return InputError(f"There is no {what} {name!r}.{hint} Choose from: {shown}.")
