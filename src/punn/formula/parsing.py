"""Reading a form such as `E + A*N^a + B*D^b` into an expression."""

import math
import re
from collections.abc import Sequence
from difflib import get_close_matches

from punn.errors import InputError, unknown
from punn.formula.expression import (
    Expr,
    add,
    call,
    input_names,
    leaf,
    leaves,
    mul,
    negative,
    number,
    power,
    reciprocal,
    rewritten,
    walk,
)
from punn.formula.functions import FUNCTIONS

MAX_LENGTH, MAX_DEPTH, MAX_PARAMETERS = 2000, 30, 50

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>[^\W\d]\w*(?:\[[^\]]+\])?)
    |(?P<quoted>`(?:[^`]|``)+`|"(?:[^"]|"")+"|'(?:[^']|'')+')
    |(?P<symbol>\*\*|\S))""",
    re.VERBOSE,
)
_SPELLINGS = {"**": "^", "−": "-", "·": "*", "×": "*"}
_EULER = (leaf("parameter", "e"), leaf("parameter", "E"))
_FUNCTION_NAMES = {name: name for name in (*FUNCTIONS, "sqrt")} | {"ln": "log"}
_FUNCTION_NAMES |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan")}


def parse_form(text: str, inputs: Sequence[str], targets: Sequence[str] = ()) -> Expr:
    """Names in `inputs` are columns, `pi` is π, and other names are parameters. It may start with `y =`."""
    if not isinstance(text, str):
        raise InputError(f"A form is text such as 'a*x^b', not {text!r}.")
    if len(text) > MAX_LENGTH:
        raise InputError(f"The form has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    expression = _with_exponentials(_Parser(text, inputs).whole())
    parameters, used = leaves("parameter", expression), input_names(expression)
    unused = {name.lower(): name for name in inputs if name not in used}
    for name in (name for name in parameters if "[" not in name):
        if name in targets and name != "y":
            raise InputError(f"The form uses the target {name!r}. Write only what it equals.")
        close = get_close_matches(name.lower(), unused, n=1, cutoff=0.75)
        if close and (len(name) > 3 or not used):
            raise InputError(
                f"The form has {name!r}, which is not a column. Did you mean {unused[close[0]]!r}? "
                "If it is a parameter, give it a name less like a column's."
            )
    if not parameters:
        raise InputError("The form has nothing to fit. Names that are not columns are its parameters.")
    if len(parameters) > MAX_PARAMETERS:
        raise InputError(f"The form has {len(parameters)} parameters, and the limit is {MAX_PARAMETERS}.")
    if not used and len(parameters) > 1:
        raise InputError(f"The form uses none of the columns: {', '.join(inputs[:30])}.")
    if not all(
        math.isfinite(value) for value in leaves("number", expression) + leaves("constant", expression) if value != "pi"
    ):
        raise InputError("The form holds a number too large to represent.")
    return expression


def _with_exponentials(expression: Expr) -> Expr:
    """e^(-k*t) is exp(-k*t). Where e is raised to no input, as in (x/e)^b or e^b, it is a parameter. So is E in E^t."""

    def exponential(node: Expr) -> Expr:
        if node.op != "pow" or node.args[0] not in _EULER or not input_names(exponent := node.args[1]):
            return node
        if leaves("parameter", exponent):
            return call("exp", exponent)
        if node.args[0].value == "e":
            raise InputError(
                "The form has a power of 'e', which could be the exponential or a base to fit. "
                "Write exp(...), or give the base another name."
            )
        return node

    result = rewritten(expression, exponential)
    for e in _EULER:
        if 0 < list(walk(result)).count(e) < list(walk(expression)).count(e):
            raise InputError(
                f"The form has {e.value!r} both as the base of an exponential and as a parameter. "
                "Write the exponential as exp(...), or give the parameter another name."
            )
    return result


def parse_quantity(text: str, parameters: Sequence[str]) -> tuple[str, Expr]:
    """A function of the parameters, such as `half_life = ln(2)/k`, and its name. Without one, the text names it."""
    name, formula = re.fullmatch(r"(?:([^=[]*)=)?(.*)", str(text), re.DOTALL).groups("")  # type: ignore[union-attr]
    if len(formula) > MAX_LENGTH:
        raise InputError(f"The quantity has {len(formula):,} characters, and the limit is {MAX_LENGTH:,}.")
    expression = _Parser(formula, ()).whole()
    for other in (other for other in leaves("parameter", expression) if other not in parameters):
        raise unknown("parameter", other, parameters)
    return name.strip() or formula.strip(), expression


class _Parser:
    """Recursive descent. As in mathematics, -x^2 is -(x^2) and a^b^c is a^(b^c)."""

    def __init__(self, text: str, inputs: Sequence[str]) -> None:
        self.inputs, self.place, self.depth = inputs, 0, 0
        found = [(str(match.lastgroup), match) for match in _TOKEN.finditer(text.rstrip())]
        self.tokens = [(kind, match[kind], match.start(kind)) for kind, match in found] + [("end", "", len(text))]

    def whole(self) -> Expr:
        if len(self.tokens) > 2 and self.tokens[1][1] == "=":
            self.place = 2
        expression = self.sum()
        if self.tokens[self.place][0] != "end":
            raise self.expected("an operator such as * or +")
        return expression

    def expected(self, what: str) -> InputError:
        kind, text, column = self.tokens[self.place]
        found = "it ends" if kind == "end" else f"it has {text!r} at character {column + 1}"
        hint = " Put a column name with spaces or signs in quotes." if kind != "end" else ""
        return InputError(f"The form needs {what} where {found}.{hint}")

    def take(self, *symbols: str) -> str | None:
        kind, text, _ = self.tokens[self.place]
        symbol = _SPELLINGS.get(text, text)
        if kind != "symbol" or symbol not in symbols:
            return None
        self.place += 1
        return symbol

    def sum(self) -> Expr:
        terms = [self.product()]
        while symbol := self.take("+", "-"):
            terms.append(self.product() if symbol == "+" else negative(self.product()))
        return add(*terms)

    def product(self) -> Expr:
        factors = [self.signed()]
        while symbol := self.take("*", "/"):
            factor = self.signed()
            if symbol == "/":  # x/2 stays so, and is not 0.5*x
                factor = reciprocal(
                    leaf("constant", factor.value) if factor.op == "number" and factor.value > 0 else factor
                )
            factors.append(factor)
        return mul(*factors)

    def signed(self) -> Expr:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"The form is nested more than {MAX_DEPTH} deep.")
        if symbol := self.take("+", "-"):
            result = self.signed() if symbol == "+" else negative(self.signed())
        else:
            result = self.atom()
            result = power(result, self.signed()) if self.take("^") else result
        self.depth -= 1
        return result

    def bracketed(self) -> Expr:
        inside = self.sum()
        if not self.take(")"):
            raise self.expected("a closing bracket")
        return inside

    def function(self, name: str) -> Expr:
        if name not in _FUNCTION_NAMES:
            raise unknown("function", name, _FUNCTION_NAMES)
        if name == "sqrt":
            return power(self.bracketed(), number(0.5))
        arguments = []
        for _ in range(FUNCTIONS[_FUNCTION_NAMES[name]].arity - 1):
            arguments.append(self.sum())
            if not self.take(","):
                raise self.expected(f"a comma and the second argument of {name}")
        return call(_FUNCTION_NAMES[name], *arguments, self.bracketed())

    def atom(self) -> Expr:
        if self.take("("):
            return self.bracketed()
        kind, text, _ = self.tokens[self.place]
        if kind in ("symbol", "end"):
            raise self.expected("a name, a number or a bracket")
        self.place += 1
        if kind == "number":
            return number(float(text))
        if kind == "quoted":
            text = text[1:-1].replace(2 * text[0], text[0])
            if text not in self.inputs:
                raise unknown("input column", text, self.inputs)
        elif self.take("("):
            return self.function(text)
        if text in self.inputs:
            return leaf("input", text)
        return leaf("constant", "pi") if text in ("pi", "π") else leaf("parameter", text)
