"""A spreadsheet formula for row 2 of the table that was fitted, to fill down."""

import re
from collections.abc import Mapping
from datetime import date

from punn.data.columns import Column
from punn.data.times import MIDNIGHT
from punn.errors import InputError, listed
from punn.export.source import level_number, used_columns, with_limits
from punn.formula.expression import Expr
from punn.formula.functions import spelling
from punn.formula.printing import ATOM, Piece, Printer
from punn.model.model import Model

_MAX_LENGTH, _MAX_COLUMNS, _MAX_TEXT = 8192, 16384, 255
_MAX_ARGUMENTS, _MAX_NESTING = 255, 64
_INFINITY, _LARGEST_LOG = "1E+150", 709  # the stand-in leaves room to be squared
_DAY_ZERO = date(1899, 12, 30)


class _Printer(Printer):
    times, over = "*", "/"
    after_minus = ATOM  # Excel reads -x^2 as (-x)^2

    def __init__(self, columns: list[Column], cells: Mapping[str, str]) -> None:
        super().__init__({column.name: _reading(column, cells[column.name]) for column in columns})
        self._levels = {column.name: column.levels for column in columns}

    def number(self, value: float) -> Piece:
        return super().number(value)[0].upper(), ATOM

    def constant(self, name: str) -> str:
        return f"{name.upper()}()"

    def call(self, function: str, *arguments: Expr) -> str:
        if function == "limit":
            return self._limit(*arguments)
        return f"{spelling(function, 'excel').upper()}({','.join(map(self, arguments))})"

    def _limit(self, part: Expr) -> str:
        x, whole = self(part.args[0]), self(part)
        if part.op == "pow":
            exponent = self.tight(part.args[1], ATOM)
            infinite = f"IF({x}=0,{exponent}<0,{exponent}*LN(ABS({x}))>{_LARGEST_LOG})"
            return f"IF({infinite},{_INFINITY},{whole})"
        if part.op.startswith("log"):
            return f"IF({x}=0,-{_INFINITY},{whole})"
        size, sign = x if part.op == "exp" else f"ABS({x})", f"SIGN({x})*" * (part.op == "sinh")
        return f"IF({size}>{_LARGEST_LOG},{sign}{_INFINITY},{whole})"

    def power(self, base: Expr, exponent: Expr) -> Piece:
        text, binding = super().power(base, exponent)
        if "number" in (base.op, exponent.op):
            return text, binding
        return f"IF({self(exponent)}=0,1,{text})", ATOM  # Excel's 0^0 is an error

    def level(self, name: str, level: str) -> str:
        cell, number = self.name(name), level_number(level)
        if level.lower() in ("true", "false"):  # a logical cell's text depends on the locale
            return f'IF(ISTEXT({cell}),UPPER(TRIM({cell}))="{level.upper()}",{cell}*1={number:g})'
        tidy = level == " ".join(level.split())
        text = f'TRIM(SUBSTITUTE(SUBSTITUTE({cell},"\u00a0"," "),CHAR(10)," "))' if tidy else cell
        same = f"EXACT({text},{literal(level)})"
        rivals = [other for other in self._levels[name] if level_number(other) == number]
        return f"IF(ISNUMBER({cell}),{cell}={number!r},{same})" if number is not None and rivals == [level] else same

    def piece(self, expression: Expr) -> Piece:
        text, binding = super().piece(expression)
        return (f"IF({text},1,0)" if expression.op == "level" else text), binding


def literal(text: str) -> str:
    if len(text) > _MAX_TEXT or not text.isprintable():
        raise InputError(f"{text[:40]!r} is too long for an Excel formula, or has control characters.")
    return '"' + text.replace('"', '""') + '"'


def serial(day: str) -> int:
    """The number that a spreadsheet keeps for a date."""
    return (date.fromisoformat(day) - _DAY_ZERO).days


def _reading(column: Column, cell: str) -> str:
    """The number that punn reads in the cell, from what a spreadsheet keeps in it."""
    if column.origin == MIDNIGHT:
        return f"(24*{cell})"
    if column.origin:
        return f"({cell}-{serial(column.origin)})"
    if column.unit == "%":
        return f"(100*{cell})"
    if column.unit:
        return f'IF(ISNUMBER({cell}),{cell},VALUE(TRIM(SUBSTITUTE({cell},{literal(column.unit)},""))))'
    return cell


def cell_at(place: int, row: int | str = 2) -> str:
    letters = ""
    while place >= 0:
        place, letter = divmod(place, 26)
        letters, place = chr(ord("A") + letter) + letters, place - 1
    return f"{letters}{row}"


def formulas(model: Model, places: Mapping[str, int], first: int, row: int | str = 2) -> list[str]:
    """For the cells from column `first` on: one per output if they fit in a cell, and otherwise one per step too."""
    columns, (steps, outputs) = used_columns(model), model.program
    cells = {column.name: cell_at(places[column.name], row) for column in columns}
    text = _Printer(columns, cells)
    # An empty cell would count as 0, and an unknown level as none of the known ones.
    usable = [f"COUNTA({','.join(some)})={len(some)}" for some in _in_lots(list(cells.values()))]
    usable += [f"OR({','.join(text.level(c.name, level) for level in c.levels)})" for c in columns if c.levels]

    def results(check: str) -> list[str]:
        texts = [text(with_limits(output)) for output in outputs]
        return [f"=IF({check},{each},NA())" if check else f"={each}" for each in texts]

    for name, expression in steps:
        text.steps[name] = text.tight(expression, ATOM)[: _MAX_LENGTH + 1]
    written = results(_all_of(usable))
    if not all(map(_fits_a_cell, written)):
        text.steps = {name: cell_at(first + k, row) for k, (name, _) in enumerate(steps)}
        checks = [cell_at(first + len(steps) + k, row) for k in range(len(usable))]
        written = [f"={each}" for each in (*map(text, dict(steps).values()), *usable)] + results(_all_of(checks))
    if not all(map(_fits_a_cell, written)) or first + len(written) > _MAX_COLUMNS:
        raise InputError("This model is too large for Excel's formulas. Export it to another language.")
    return written


def _in_lots(arguments: list[str]) -> list[list[str]]:
    return [arguments[start : start + _MAX_ARGUMENTS] for start in range(0, len(arguments), _MAX_ARGUMENTS)]


def _all_of(checks: list[str]) -> str:
    return _all_of([f"AND({','.join(some)})" for some in _in_lots(checks)]) if len(checks) > 1 else "".join(checks)


def _fits_a_cell(formula: str) -> bool:
    return len(formula) <= _MAX_LENGTH and _nesting(formula) <= _MAX_NESTING


def _nesting(formula: str) -> int:
    """How deep its functions lie inside each other. Plain brackets do not count."""
    deepest, is_function = 0, list[bool]()
    for token in re.findall(r'"[^"]*"|[A-Z0-9]*\(|\)', formula):
        if token == ")":
            is_function.pop()
        elif token.endswith("("):
            is_function.append(token != "(")
            deepest = max(deepest, sum(is_function))
    return deepest


def _first_free_column(model: Model) -> int:
    """Past the fitted table and one empty column."""
    return max(model.signature.width, max(column.place for column in model.columns) + 1 + len(model.targets)) + 1


def _for_the_fitted_table(model: Model) -> list[str]:
    return formulas(model, {column.name: column.place for column in model.columns}, _first_free_column(model))


def write(model: Model) -> str:
    return "\t".join(_for_the_fitted_table(model)) + "\n"


def instructions(model: Model) -> str:
    count = len(_for_the_fitted_table(model))
    inputs = listed([f"{column.name!r} in {cell_at(column.place)}" for column in used_columns(model)], 30)
    spread = f": they fill {count} cells, with the result last" * (count > len(model.output_names))
    return (
        f"Paste at {cell_at(_first_free_column(model))}{spread}, and fill down.{f' It reads {inputs}.' * bool(inputs)} "
        "For a workbook that works in every locale, use --out model.xlsx."
    )
