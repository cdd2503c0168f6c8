"""Plain text for terminals."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With control characters and undecodable bytes spelt out, so that a name from a file cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def figure(value: object, digits: int = 4) -> str:
    """A table's cell. What has no value is a dash."""
    if value is None or value != value:
        return "-"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}") if isinstance(value, float) else str(value)


def aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [[figure(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)
