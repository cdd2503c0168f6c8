"""What the text of one cell means."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

ALWAYS_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "null", "NULL", "?")
_MISSING_NUMBER = re.compile(
    r"|n\.?/?a\.?|n\.?d\.?|nan|null|none|nil|missing|[-–—?.]+|#n/a|#nv|#[a-z/0]+[!?]", re.IGNORECASE
)
_PARTS = re.compile(
    r"""'?(?P<bracket>\()?(?P<sign>[-+]?)\s*(?P<before>[$€£¥]?)\s*(?P<inner>-?)
    (?P<digits>[0-9][0-9.,]*|[.,][0-9]+)(?:[eEdD](?P<power>[-+]?[0-9]{1,3}))?(?(bracket)\))
    (?!(?:st|nd|rd|th)\b)  # an ordinal is a name
    \s*(?P<after>(?:[^\W\d_]|[%°$€£¥])(?:[^\W\d_]|[/·^ ][\w°]|[23]$)*)?""",
    re.VERBOSE,
)
_QUALIFIED_NUMBER = re.compile(
    r"""\s*(?:[<>≤≥~≈]=?\s*[-+−]?[.,]?\d  # <0.01
    |[-+−]?[\d.,]+\s*(?:±|\+/?-|\(\s*[\d.,±]+\s*\))  # 32.2 ± 0.1 and 32.26(12)
    |[-+−]?\d*[.,]\d+(?![.,]?\d))  # a fraction and then anything, but not 1.2.2024""",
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
# What `decimal_mark` goes by: 1.200, 1.234, 980, 12, and marks that separate no thousands.
TELLING_CELLS = (
    r"^\D*[1-9]\d{0,2}[.,]\d\d0\D*$",
    r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$",
    r"^[^\d.,]*\d{3}[^\d.,]*$",
    r"^[^\d.,]*\d\d?[^\d.,]*$",
    r"[.,](?:\d\d?|\d{4,})(?:\D|$)|^\D*(?:0|\d{4,})[.,]\d|[.,]\d+[.,]\d",
)
_LONGEST_NUMBER = 400  # characters; 1e308 written out in full has 309
_REMEMBERED = 8192  # cells; those of the first rows are each looked at several times


class Row(NamedTuple):
    line: int
    cells: list[Any]
    mark: str = ""  # what it starts with, if that is how comments start


class Number(NamedTuple):
    value: float
    unit: str = ""  # as in "12 mm", "5%" or "$3"
    grouping: str = ""  # "sure" for 1,234.5 and "unsure" for 1,234, which could be a decimal comma


def text_of(cell: Any) -> str:
    """A cell as a name: on one line, and without the apostrophe that keeps a spreadsheet from running it."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return re.sub(r"^'(?=[-=+@])", "", " ".join(unicodedata.normalize("NFC", text).split()))


def is_missing(cell: object) -> bool:
    return isinstance(cell, str) and bool(_MISSING_NUMBER.fullmatch(cell.strip()))


def is_qualified_number(cell: object) -> bool:
    """Whether a cell gives a measurement with something more, such as a limit or an error bar."""
    return isinstance(cell, str) and bool(_QUALIFIED_NUMBER.match(cell))


@lru_cache(_REMEMBERED)
def _parts(text: str) -> re.Match[str] | None:
    plain = text.strip().replace("−", "-").replace("–", "-")
    return _PARTS.fullmatch(_GROUP_SPACE.sub("", plain)) if len(text) < _LONGEST_NUMBER else None


def number_in(cell: object, decimal: str) -> Number | None:
    if not isinstance(cell, str):
        return Number(float(cell)) if isinstance(cell, int | float) else None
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


def any_number_in(cell: object) -> Number | None:
    """With either decimal mark."""
    return number_in(cell, ".") or number_in(cell, ",")


def shows_its_mark(cell: object) -> bool:
    """Whether it is a number whose point or comma can be read in only one way."""
    parts = _parts(cell) if isinstance(cell, str) else None
    return isinstance(cell, float) or bool(
        parts and not parts["digits"].isdigit() and not _EITHER_WAY.fullmatch(parts["digits"])
    )


def decimal_mark(rows: Iterable[Row], comma_separated: bool) -> tuple[str, dict[int, int]]:
    """The mark that the rows show, and by column a line that it does not settle: 74.206 may mean 74206."""
    votes, unsure, whole, settled = {".": 0, ",": 0}, [], dict[int, int](), set()
    for row in rows:
        for column, cell in enumerate(row.cells):
            if not (isinstance(cell, str) and (parts := _parts(cell))):
                continue
            readings = [mark for mark in votes if number_in(cell, mark)]
            if _EITHER_WAY.fullmatch(parts["digits"]) and not parts["power"]:
                unsure.append((row.line, column, cell))
            elif len(readings) == 1 or (parts["power"] and not parts["digits"].isdigit()):
                votes[readings[0] if len(readings) == 1 else "." if "." in cell else ","] += 1
                settled.add(column)
            elif len(parts["digits"]) <= 3:
                whole[column] = max(whole.get(column, 0), len(parts["digits"]))
    mark, shown, doubts = max(votes, key=lambda mark: votes[mark]), any(votes.values()), dict[int, int]()
    for line, column, cell in unsure:
        # 980 beside 1.200 would have been 980.000, had the point been a decimal one.
        grouped = column in whole and column not in settled and mark in cell and cell.endswith("0")
        # Where commas separate the cells, a point is otherwise a decimal one.
        if grouped or not (shown or (comma_separated and "." in cell and whole.get(column, 0) < 3)):
            doubts.setdefault(column, line)
    return mark, doubts
