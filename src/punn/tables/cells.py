"""What the text of one cell means."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from punn.errors import InputError

Row = tuple[int, list[Any]]  # a line number and its cells

HEAD_ROWS = 300  # from which a table's layout is judged
ALWAYS_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "null", "NULL", "?")
_MISSING_NUMBER = re.compile(r"|n\.?/?a\.?|n\.?d\.?|nan|null|none|nil|missing|[-–—?.]+|#[a-z/0]+[!?]?", re.IGNORECASE)
_PARTS = re.compile(
    r"""'?(?P<bracket>\()?(?P<sign>[-+]?)\s*(?P<before>[$€£¥]?)\s*(?P<inner>-?)
    (?P<digits>[0-9][0-9.,]*|[.,][0-9]+)(?:[eEdD](?P<power>[-+]?[0-9]{1,3}))?(?(bracket)\))
    \s*(?P<after>(?:[^\W\d_]|[%°$€£¥])(?:[^\W\d_]|[/·^ ][\w°]|[23]$)*)?""",
    re.VERBOSE,
)
_GROUP_SPACE = re.compile(r"(?<=[0-9])[ \u00a0\u202f\u2009'’](?=[0-9]{3}(?![0-9]))")
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_PLAIN = {mark: re.compile(rf"[0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+") for mark in ".,"}
_GROUPED = {
    mark: re.compile(rf"[1-9][0-9]{{0,2}}([{other}][0-9]{{2,3}})*[{other}][0-9]{{3}}([{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
MARK_NAMES = {".": "point", ",": "comma"}


class Number(NamedTuple):
    value: float
    unit: str = ""  # as in "12 mm", "5%" or "$3"
    grouping: str = ""  # "sure" for 1,234.5 and "unsure" for 1,234, which could be a decimal comma


def text_of(cell: Any) -> str:
    """A cell as a name: on one line, and without the apostrophe that keeps a spreadsheet from running it."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return re.sub(r"^'(?=[-=+@])", "", " ".join(text.split()))


def is_missing(cell: object) -> bool:
    return bool(_MISSING_NUMBER.fullmatch(cell.strip())) if isinstance(cell, str) else cell is None or cell != cell


def _parts(text: str) -> re.Match[str] | None:
    return (
        _PARTS.fullmatch(_GROUP_SPACE.sub("", text.strip().replace("−", "-").replace("–", "-")))
        if len(text) < 400
        else None
    )


def number_in(cell: object, decimal: str) -> Number | None:
    if not isinstance(cell, str):
        return Number(float(cell)) if isinstance(cell, int | float) and not isinstance(cell, bool) else None
    if _INFINITY.fullmatch(cell.strip()):
        return Number(float("inf"))
    if not (parts := _parts(cell)):
        return None
    digits, grouping = parts["digits"], ""
    if _GROUPED[decimal].fullmatch(digits):
        grouping = "unsure" if _EITHER_WAY.fullmatch(digits) else "sure"
        digits = digits.replace("," if decimal == "." else ".", "")
    elif not _PLAIN[decimal].fullmatch(digits):
        return None
    value = float(f"{digits.replace(',', '.')}e{parts['power'] or 0}")
    negative = parts["bracket"] or "-" in parts["sign"] + parts["inner"]
    return Number(-value if negative else value, parts["before"] + (parts["after"] or ""), grouping)


def looks_numeric(cell: object) -> bool:
    return not is_missing(cell) and bool(number_in(cell, ".") or number_in(cell, ","))


def decimal_mark(cells: Iterable[tuple[int, int, object]], comma_separated: bool) -> str:
    """The mark that the cells (line, column, cell) show. 74.206 shows none: it may mean 74206."""
    votes, unsure, whole, settled = {".": 0, ",": 0}, [], dict[int, int](), set()
    for line, column, cell in cells:
        if isinstance(cell, str) and (parts := _parts(cell)):
            readings = [mark for mark in votes if number_in(cell, mark)]
            if _EITHER_WAY.fullmatch(parts["digits"]) and not parts["power"]:
                unsure.append((line, column, cell))
            elif len(readings) == 1 or (parts["power"] and not parts["digits"].isdigit()):
                votes[readings[0] if len(readings) == 1 else "." if "." in cell else ","] += 1
                settled.add(column)
            elif len(parts["digits"]) <= 3:
                whole[column] = max(whole.get(column, 0), len(parts["digits"]))
    mark, shown = max(votes, key=lambda mark: votes[mark]), any(votes.values())
    for line, column, cell in unsure:
        # 980 beside 1.200 would have been 980.000, had the point been a decimal one.
        grouped = column in whole and column not in settled and mark in cell and cell.endswith("0")
        # Where commas separate the cells, a point is otherwise a decimal one.
        if grouped or not (shown or (comma_separated and "." in cell and whole.get(column, 0) < 3)):
            raise ambiguous(cell, f"Line {line}, column {column + 1}")
    return mark


def ambiguous(cell: object, where: str) -> InputError:
    return InputError(
        f"{where}: {cell!r} could have a decimal mark or a thousands separator. "
        "Say which is the decimal mark, with --decimal . or --decimal ,"
    )
