"""The expression tree that every model, exporter and form shares."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    Value = Any  # which of the types below it is depends on the op
else:
    Value = float | str | tuple[str, str] | None

TWELFTHS = 12  # a simple exponent is a whole number of these: a half, a third or a quarter


class Expr(NamedTuple):
    """`op` is "add", "mul", "pow" or one of `functions.FUNCTIONS`, or for a leaf what its `value` is.

    That is a "number", the name of a "parameter", "input" or earlier "step", or for a "level" the pair (input, level).
    A level is 1 in the rows of that category and 0 in the others. A "constant" is "pi", or a number that is kept
    where it stands.
    """

    op: str
    args: tuple["Expr", ...] = ()
    value: Value = None


class Program(NamedTuple):
    """Named steps, each of which may use the earlier ones, and then the outputs."""

    steps: tuple[tuple[str, Expr], ...]
    outputs: tuple[Expr, ...]


def number(value: float) -> Expr:
    return Expr("number", (), float(value))


def leaf(op: str, value: Any) -> Expr:
    return Expr(op, (), value)


ZERO, HALF, ONE = number(0), number(0.5), number(1)


def call(function: str, *arguments: Expr) -> Expr:
    return Expr(function, arguments)


def _flattened(op: str, parts: tuple[Expr, ...]) -> list[Expr]:
    return [inner for part in parts for inner in (part.args if part.op == op else (part,))]


def add(*terms: Expr) -> Expr:
    kept = tuple(term for term in _flattened("add", terms) if term != ZERO)
    return Expr("add", kept) if len(kept) > 1 else kept[0] if kept else ZERO


def mul(*factors: Expr) -> Expr:
    """A product, with its numbers gathered in front."""
    scale, rest = 1.0, []
    for factor in _flattened("mul", factors):
        if factor.op == "number":
            scale *= factor.value
        else:
            rest.append(factor)
    if scale == 0 or not rest:
        return number(scale)
    kept = tuple(rest) if scale == 1 else (number(scale), *rest)
    return Expr("mul", kept) if len(kept) > 1 else kept[0]


def negative(expression: Expr) -> Expr:
    return mul(number(-1), expression)


def power(base: Expr, exponent: Expr) -> Expr:
    if exponent.op == "add" and all(term.op == "number" for term in exponent.args):
        exponent = number(sum(term.value for term in exponent.args))
    if base.op == "number" and base.value and exponent == number(-1):
        return number(1 / base.value)
    return ONE if exponent == ZERO else base if exponent == ONE else Expr("pow", (base, exponent))


def reciprocal(expression: Expr) -> Expr:
    return power(expression, number(-1))


def split_scale(expression: Expr) -> tuple[float, Expr]:
    """The number in front of an expression, and the rest."""
    if expression.op == "number":
        return expression.value, ONE
    if expression.op == "mul" and expression.args[0].op == "number":
        return expression.args[0].value, mul(*expression.args[1:])
    return 1.0, expression


def walk(expression: Expr) -> Iterator[Expr]:
    yield expression
    for argument in expression.args:
        yield from walk(argument)


def leaves(op: str, *expressions: Expr) -> list[Any]:
    """The values of one kind of leaf, in order of first use."""
    return list(dict.fromkeys(node.value for each in expressions for node in walk(each) if node.op == op))


def input_names(*expressions: Expr) -> list[str]:
    return list(dict.fromkeys(leaves("input", *expressions) + [name for name, _ in leaves("level", *expressions)]))


def rewritten(expression: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Pass each part through `change`, from the leaves up, and tidy what that makes trivial."""
    if expression.args:
        parts = [rewritten(argument, change) for argument in expression.args]
        expression = _BUILDERS[expression.op](*parts) if expression.op in _BUILDERS else call(expression.op, *parts)
    return change(expression)


_BUILDERS: dict[str, Callable[..., Expr]] = {"add": add, "mul": mul, "pow": power}


def substitute(expression: Expr, changes: Mapping[Expr, Expr]) -> Expr:
    """Replace leaves."""
    return rewritten(expression, lambda part: part if part.args else changes.get(part, part))


def with_values(expression: Expr, values: Mapping[str, float]) -> Expr:
    return substitute(expression, {leaf("parameter", name): number(value) for name, value in values.items()})


def with_values_in_place(expression: Expr, values: Mapping[str, float]) -> Expr:
    """Each value stays where its parameter stood, and only its sign may join another."""
    shown = {name: mul(number(-1 if x < 0 else 1), leaf("constant", abs(float(x)))) for name, x in values.items()}
    return substitute(expression, {leaf("parameter", name): each for name, each in shown.items()})


def simple_fraction(value: float) -> Fraction | None:
    """The fraction with a small denominator that is exactly this float. Fifths read better as decimals."""
    fraction = Fraction(value).limit_denominator(TWELFTHS) if abs(value) < 1e6 else None
    simple = fraction is not None and fraction.denominator % 5 and float(fraction) == value
    return fraction if simple else None
