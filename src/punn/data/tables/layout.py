"""Where a table's header, comments and data are, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice, pairwise

from punn.data.columns import MAX_COLUMNS
from punn.data.tables.cells import Row, any_number_in, is_missing, is_qualified_number, text_of
from punn.data.tables.grid import Grid
from punn.data.tables.options import ReadOptions
from punn.errors import InputError, listed

_HEAD_ROWS, _HEAD_CELLS = 1000, 6000  # that are judged
_ENOUGH_ROWS = 20  # to show a table's shape, so that no length of preamble outvotes it
_LONG_RISE = 7  # so many numbers are in order by chance in one row of 5,000
_RULER = re.compile(r"[-=_:+|#\s]*")
_UNIT = re.compile(r"[(\[].*[)\]]|-|\S{1,12}")
_UNIT_AND_NO_NAME = re.compile(r"[(\[].*[)\]]|-|%|°.?|[^\s(\[]*(/(s|h|min|m|kg|g|m?[lL]|mol)|[²³]|\^-?\d)")


class Layout:
    """`header` is None if there is none, and `start` is the first line of data."""

    def __init__(self, grid: Grid, options: ReadOptions, expected: Collection[str]) -> None:
        """The first row that has all the `expected` names is the header."""
        self._grid, self._options = grid, options
        self._rows = _head(grid.rows(), options)
        self._find_shape([row for row in self._rows if row.line > (options.header_row or 0)])
        self.comments: set[int] = set()
        header = self._given_header(expected) or (None if options.header_row == 0 else self._detected_header())
        self.header = header and self._names(header)
        below = [row for row in self._rows if row.line > header.line] if header else self._rows[self._first_wide() :]
        self.rows = [row for row in below if not self._is_comment(row)]
        while header and self.rows and self._words(self.rows[0]) and not self._measurements(self.rows[0]):
            del self.rows[0]  # units
        if not self.rows:
            raise InputError("The table has a header but no rows.")
        self.start = self.rows[0].line
        above = [row for row in self._rows if row.line < self.start and row is not header and not row.mark]
        if (
            len(numbers := [row for row in above if len(_filled(row)) > 1 and all(map(any_number_in, _filled(row)))])
            > 1
        ):
            self._refuse_unless_given(f"There is a second table: line {numbers[0].line} has data, above the header.")
        self.notices = [f"Skipped line {listed([row.line for row in above])}, as titles or units."] * bool(above)
        if not header and options.header_row is None:
            self.notices.append("No header was found, so the columns are named x0, x1, … and the last is y.")

    def is_data(self, row: Row) -> bool:
        if comment := self._is_comment(row):
            self.comments.add(row.line)
        return not comment

    def _find_shape(self, rows: list[Row]) -> None:
        """Which columns hold numbers in a typical row, with what unit, and how many cells such a row has."""
        rows = [row for row in rows if not (row.mark and (self._options.comment or _opens_prose(row)))] or self._rows
        numbers = [{k: found for k, cell in enumerate(row.cells) if (found := any_number_in(cell))} for row in rows]
        patterns = Counter(frozenset(each) for each in numbers if each) or Counter([frozenset[int]()])
        usual = max(patterns, key=lambda each: (min(patterns[each], _ENOUGH_ROWS) * len(each) ** 2, patterns[each]))
        typical = [(row, each) for row, each in zip(rows, numbers, strict=True) if each.keys() == usual]
        self._typical = [row for row, _ in typical]
        self._width = Counter(len(_filled(row)) for row in self._typical).most_common(1)[0][0]
        units = {k: Counter(each[k].unit for _, each in typical).most_common(1)[0] for k in sorted(usual)}
        self.units = {k: unit for k, (unit, count) in units.items() if count > len(typical) / 2}

    def _fits(self, row: Row, k: int) -> bool:
        number = any_number_in(row.cells[k])
        return number is not None and number.unit in ("", self.units[k])

    def _numeric_cells(self, row: Row) -> list[int]:
        return [k for k in self.units if k < len(row.cells) and not is_missing(row.cells[k])]

    def _words(self, row: Row) -> list[str]:
        """What the row has in place of numbers."""
        return [row.cells[k] for k in self._numeric_cells(row) if not self._fits(row, k)]

    def _measurements(self, row: Row) -> int:
        return sum(self._fits(row, k) or is_qualified_number(row.cells[k]) for k in self._numeric_cells(row))

    def _is_comment(self, row: Row) -> bool:
        """A line that starts like a comment is one, unless it is a whole row with such a label."""
        if not row.mark or self._options.comment:
            return bool(row.mark)
        if 0 in self.units or len(row.cells) != len(self._typical[0].cells) or self._words(row):
            return True
        label = row.cells[0].removeprefix(row.mark)
        if _opens_prose(row) or any(other.cells[0] == label for other in self._typical):
            raise InputError(
                f"Line {row.line} could be a comment, or a row labelled {row.cells[0]!r}. "
                f"Say which, with --comment '{row.mark}' or --comment none."
            )
        return False

    def _names(self, row: Row) -> list[str]:
        return [text_of(cell) for cell in self._grid.names(row, self._width)]

    def _given_header(self, expected: Collection[str]) -> Row | None:
        if line := self._options.header_row:
            if line != self._rows[0].line:
                raise InputError(f"Line {line} holds no header.")
            return self._rows[0]
        sought = expected and line is None
        named = (row for row in self._rows[: self._rows.index(self._typical[0]) + 1] if sought)
        return next((row for row in named if set(expected) <= set(self._names(row))), None)

    def _is_wide(self, row: Row) -> bool:
        """Whether it has a cell for each column. A column of row names may go without."""
        return len(_filled(row)) >= max(self._width - 1, min(self._width, 2))

    def _first_wide(self) -> int:
        if self._options.header_row == 0:
            return 0
        return next(k for k, row in enumerate(self._rows) if self._is_wide(row) or self._measurements(row) > 1)

    def _detected_header(self) -> Row | None:
        if not self.units:
            if header := next((row for row in self._rows if self._is_wide(row) and not _opens_prose(row)), None):
                return header
            raise InputError("The file has only comments, and no table.")
        first = next(
            (row for row in self._typical if self._measurements(row) and not self._words(row)), self._typical[0]
        )
        above = [row._replace(cells=self._names(row)) for row in self._rows if row.line < first.line]
        above = [row for row in above if not row.mark or self._could_be_a_marked_header(row)]
        wide = [row for row in above if self._is_wide(row)]
        wordy = [row for row in wide if 2 * len(self._words(row)) > len(self._numeric_cells(row))]
        if any(not row.mark and not _are_units(row) for row in wordy):
            comments = {row.line for row in self._rows if _opens_prose(row)}
            wordy = [row for row in wordy if row.line not in comments]
        if wordy:
            header = self._among(wordy)
        elif odd := [row for row in wide or above[-1:] if not row.mark and len(_filled(row)) > 1]:
            header = odd[0]
        else:
            header = first
        if not wordy and not self._is_header_with_numbers(header):
            return None
        return next(row for row in self._rows if row.line == header.line)

    def _could_be_a_marked_header(self, row: Row) -> bool:
        return not self._options.comment and len(_filled(row)) <= len(self._typical[0].cells)

    def _among(self, rows: list[Row]) -> Row:
        """The header, of several rows of words above the data. The others are titles, units or damaged data."""
        *earlier, lower = rows
        if not earlier:
            return lower
        upper = earlier[-1]
        can_name = [self._can_name(row) for row in (upper, lower)]
        if _are_units(lower) or can_name == [True, False]:
            return self._among(earlier)
        apart = lower.line - upper.line > sum(upper.line < row.line <= lower.line for row in self._rows)
        if apart or (upper.mark and lower.mark) or not can_name[0]:
            return lower
        raise InputError(
            f"The header could be line {upper.line} ({listed(_filled(upper), 3)}) or line {lower.line} "
            f"({listed(_filled(lower), 3)}). Say which, with --header-row {upper.line} or --header-row {lower.line}."
        )

    def _can_name(self, row: Row) -> bool:
        names = [row.cells[k] if k < len(row.cells) else "" for k in self.units if k or row.cells[0]]
        return all(names) and len(set(names)) == len(names) and not self._measurements(row)

    def _is_header_with_numbers(self, row: Row) -> bool:
        """Names can be numbers that rise, as years do, where the rows below do not."""

        def rising(row: Row) -> list[float]:
            values = [found.value for k in self._numeric_cells(row) if (found := any_number_in(row.cells[k]))]
            whole = len(values) > 1 and all(value % 1 == 0 for value in values)
            return values if whole and all(a < b for a, b in pairwise(values)) else []

        values, words = rising(row), self._words(row)
        if (words and (values or not self._measurements(row))) or len(row.cells) <= min(self.units):
            return True
        steps = {b - a for a, b in pairwise(values)}
        alone = values and not any(rising(other) for other in self._typical if other.line > row.line)
        evenly = len(values) > 2 and len(steps) == 1 and steps != {values[0]}  # 1, 2, 3 may well be data
        if alone and (evenly or len(values) >= _LONG_RISE):
            return True
        if words or (alone and (len(values) > 2 or steps == {1})):
            raise InputError(
                f"Line {row.line} ({listed([*map(text_of, _filled(row))], 4)}) could be the header, or data. "
                f"Say which, with --header-row {row.line} or --header-row 0."
            )
        return False

    def _refuse_unless_given(self, message: str) -> None:
        if self._options.header_row is None:
            raise InputError(f"{message} Keep one table to a file or sheet, or choose one with --header-row.")


def _head(rows: Iterable[Row], options: ReadOptions) -> list[Row]:
    """The first rows that hold anything, from the header on if that is given."""
    wanted = (row for row in rows if row.line >= (options.header_row or 0) and row.line not in options.skip_lines)
    head, cells = list[Row](), 0
    for row in islice(
        (row for row in wanted if not all(_RULER.fullmatch(str(cell)) for cell in row.cells)), _HEAD_ROWS
    ):
        if len(_filled(row)) > MAX_COLUMNS:
            raise InputError(f"The table has {len(_filled(row)):,} columns, and the limit is {MAX_COLUMNS:,}.")
        head.append(row)
        cells += 0 if row.mark else len(row.cells)
        if cells > _HEAD_CELLS and len(head) > 2 * _ENOUGH_ROWS:
            break
    if not head:
        raise InputError(f"Line {options.header_row} holds no header." if options.header_row else "The table is empty.")
    return head


def _filled(row: Row) -> list[object]:
    return [cell for cell in row.cells if str(cell).strip()]


def _opens_prose(row: Row) -> bool:
    """Whether a comment's mark stands apart from what follows, as no label's first letter does."""
    return bool(row.mark) and not row.cells[0].lstrip(row.mark)[:1].strip()


def _are_units(row: Row) -> bool:
    """Symbols such as L, g and T may be names. Brackets, °C and m/s are not."""
    texts = [str(cell) for cell in _filled(row)]
    return all(map(_UNIT.fullmatch, texts)) and any(map(_UNIT_AND_NO_NAME.fullmatch, texts))
