"""A spreadsheet formula for row 2 of the table that was fitted, to fill down."""

from punn.errors import InputError, listed
from punn.formula.expression import Expr
from punn.formula.printing import ATOM, Piece, Printer
from punn.model import Model

_MAX_LENGTH, _MAX_COLUMNS, _MAX_TEXT = 8192, 16384, 255


class _Printer(Printer):
    times, over = "*", "/"
    after_minus = ATOM  # Excel reads -x^2 as (-x)^2

    def number(self, value: float) -> Piece:
        return super().number(value)[0].upper(), ATOM

    def call(self, function: str, argument: Expr) -> str:
        return super().call("LN" if function == "log" else function.upper(), argument)

    def power(self, base: Expr, exponent: Expr) -> Piece:
        text, binding = super().power(base, exponent)
        if "number" in (base.op, exponent.op):
            return text, binding
        return f"IF({self(exponent)}=0,1,{text})", ATOM  # Excel's 0^0 is an error

    def level(self, name: str, level: str) -> str:
        if len(level) > _MAX_TEXT or not level.isprintable():
            raise InputError(f"A level of {name!r} is too long for an Excel formula, or has control characters.")
        return f'IF(EXACT({self.name(name)},"{level.replace(chr(34), 2 * chr(34))}"),1,0)'


def _cell(place: int) -> str:
    letters = ""
    while place >= 0:
        place, letter = divmod(place, 26)
        letters, place = chr(ord("A") + letter) + letters, place - 1
    return f"{letters}2"


def _formulas(model: Model) -> tuple[list[str], int | None]:
    """One per output if they fit in a cell. Otherwise one per step too, and the column that they start in."""
    cells, (steps, outputs) = {c.name: _cell(c.place) for c in model.columns}, model.program
    text = _Printer(cells)
    for name, expression in steps:
        text.steps[name] = text.tight(expression, ATOM)[: _MAX_LENGTH + 1]
    formulas, first = [f"={text(output)}" for output in outputs], None
    if steps and max(map(len, formulas)) > _MAX_LENGTH:
        first = max(column.place for column in model.columns) + len(model.targets) + 2
        text.steps = {name: _cell(first + k) for k, (name, _) in enumerate(steps)}
        formulas = [f"={text(expression)}" for expression in (*dict(steps).values(), *outputs)]
    if max(map(len, formulas)) > _MAX_LENGTH or (first or 0) + len(formulas) > _MAX_COLUMNS:
        raise InputError("This model is too large for Excel's formulas. Export it to another language.")
    return formulas, first


def write(model: Model) -> str:
    return "\t".join(_formulas(model)[0]) + "\n"


def instructions(model: Model) -> str:
    formulas, first = _formulas(model)
    inputs = listed([f"{c.name!r} in {_cell(c.place)}" for c in model.columns if c.name in model.used], 30)
    where = (
        "into row 2" if first is None else f"at {_cell(first)}: they fill {len(formulas)} cells, with the result last"
    )
    return f"Paste {where}, and fill down." + (f" It reads {inputs}." if inputs else "")
