"""Expressions as text. Exporters change the hooks of `Printer` for their language."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from punn.formula.expression import ONE, Expr, mul, number, power, simple_fraction, split_scale
from punn.formula.functions import FUNCTIONS

SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly a piece of text binds

Piece = tuple[str, int]


class Printer:
    """Writes the syntax of forms: `2.5 * x^(3/2) / (1 + y)`, with odd names in backquotes."""

    times, over, raised, minus = " * ", " / ", "^", " - "
    after_minus = PRODUCT  # what needs no brackets after a leading minus sign

    def __init__(self, names: Mapping[str, str] | None = None) -> None:
        self.names = names or {}
        self.steps: dict[str, str] = {}  # text to write for a step, in place of its name

    def __call__(self, expression: Expr) -> str:
        return self.piece(expression)[0]

    def tight(self, expression: Expr, binding: int) -> str:
        """The text, in brackets unless it binds at least this tightly."""
        text, own = self.piece(expression)
        return text if own >= binding else self.bracket(text)

    def piece(self, expression: Expr) -> Piece:
        op, args, value = expression
        scale, rest = split_scale(expression)
        if scale < 0:
            return "-" + self.tight(mul(number(-scale), rest), self.after_minus), SUM
        if op == "number":
            return self.number(value)
        if op == "add":
            return self.sum(args), SUM
        if op == "mul" or _is_reciprocal(expression):
            return self.product(args if op == "mul" else (expression,)), PRODUCT
        if op == "pow":
            return (self.call("sqrt", args[0]), ATOM) if args[1] == number(0.5) else self.power(*args)
        if op == "level":
            return self.level(*value), ATOM
        if op == "step":
            return self.steps.get(value) or str(value), ATOM
        if op == "constant":
            return (self.constant(value), ATOM) if isinstance(value, str) else self.number(value)
        return self.call(op, *args) if args else self.name(value), ATOM

    def bracket(self, text: str) -> str:
        return f"({text})"

    def number(self, value: float) -> Piece:
        """The shortest text that reads back as this float."""
        plain = 1e-4 <= value < 1e6 or not value
        digits = len(repr(value).partition("e")[0].replace(".", "").strip("0"))
        text = repr(value).removesuffix(".0") if plain else f"{value:.{digits - 1}e}"
        return re.sub(r"e\+?(-?)0*", r"e\1", text if float(text) == value else repr(value)), ATOM

    def name(self, name: str) -> str:
        if name in self.names:
            return self.names[name]
        return name if re.fullmatch(r"[^\W\d]\w*", name) else "`" + name.replace("`", "``") + "`"

    def level(self, name: str, level: str) -> str:
        """A level that reads as a number was one in the table."""
        return f"({self.name(name)} == {level if is_numeral(level) else repr(level)})"

    def constant(self, name: str) -> str:
        return name

    def call(self, function: str, *arguments: Expr) -> str:
        return f"{function}({', '.join(map(self, arguments))})"

    def sum(self, terms: tuple[Expr, ...]) -> str:
        text = self(terms[0])
        for scale, rest in map(split_scale, terms[1:]):
            text += (self.minus if scale < 0 else " + ") + self.tight(mul(number(abs(scale)), rest), PRODUCT)
        return text

    def product(self, factors: tuple[Expr, ...]) -> str:
        above = [factor for factor in factors if not _is_reciprocal(factor)]
        below = [power(f.args[0], number(-f.args[1].value)) for f in factors if _is_reciprocal(f)]
        return self.fraction(above or [ONE], below)

    def fraction(self, above: list[Expr], below: list[Expr]) -> str:
        top, bottom = (self.times.join(self.tight(factor, POWER) for factor in side) for side in (above, below))
        return top + self.over + (self.bracket(bottom) if len(below) > 1 else bottom) if below else top

    def power(self, base: Expr, exponent: Expr) -> Piece:
        return self.tight(base, ATOM) + self.raised + self.exponent(exponent), POWER

    def exponent(self, exponent: Expr) -> str:
        fraction = simple_fraction(exponent.value) if exponent.op == "number" else None
        return f"({fraction})" if fraction and fraction.denominator > 1 else self.tight(exponent, ATOM)


class PythonPrinter(Printer):
    """A Python expression, given `names` that are identifiers and the functions of NumPy."""

    times, over, raised = "*", "/", "**"


def is_numeral(level: str) -> bool:
    return bool(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?|True|False", level))


def _is_reciprocal(factor: Expr) -> bool:
    return factor.op == "pow" and factor.args[1].op == "number" and factor.args[1].value < 0


PYTHON_WORDS = frozenset({*keyword.kwlist, *FUNCTIONS, "sqrt", "pi", "__debug__"})


def identifiers(names: Iterable[str], reserved: Collection[str] = PYTHON_WORDS) -> dict[str, str]:
    """A distinct ASCII identifier for each name. A name that is one already, and not reserved, is kept."""
    names, result = list(names), {}
    taken = {name for name in names if re.fullmatch(r"[A-Za-z]\w{0,49}", name, re.ASCII)} - set(reserved)
    kept = set(taken)
    for name in names:
        spelt = "".join(_spelt(letter) for letter in unicodedata.normalize("NFKD", name))
        stem = re.sub(r"[^A-Za-z0-9]+", "_", spelt).strip("_")[:50]
        stem = stem if stem[:1].isalpha() else "x" + stem
        candidate, copies = stem, 0
        while name not in kept and (candidate in taken or candidate in reserved):
            copies += 1
            candidate = f"{stem}_{copies if copies > 1 else ''}"
        result[name] = name if name in kept else candidate
        taken.add(result[name])
    return result


def _spelt(letter: str) -> str:
    """Greek letters by name, accents dropped."""
    words = unicodedata.name(letter, "").split()
    if words[:1] == ["GREEK"]:
        return words[-1].capitalize() if letter.isupper() else words[-1].lower()
    return "" if unicodedata.combining(letter) else letter
