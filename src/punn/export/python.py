"""A Python function that needs only the standard library."""

from punn.export.source import description, helpers_for, level_number, used_columns, variables, with_limits
from punn.formula.expression import Expr
from punn.formula.functions import spelling
from punn.formula.printing import ATOM, PYTHON_WORDS, Piece, PythonPrinter
from punn.model.model import Model

_HELPERS = {
    "sign": "def sign(x):\n    return 1.0 if x > 0 else -1.0 if x < 0 else x",
    "least": "def least(a, b):\n    return a if a < b or a != a else b",
    "greatest": "def greatest(a, b):\n    return a if a > b or a != a else b",
    "finite": "def finite(x):\n    return float(x) if math.isfinite(x) else math.nan",
    "limit": '''def limit(function, x, *exponent):
    """Infinite at a pole or an overflow, as in floating-point arithmetic."""
    try:
        return function(x, *exponent)
    except OverflowError:
        odd = function is math.sinh or (exponent and exponent[0] % 2 == 1)
        return -math.inf if x < 0 and odd else math.inf
    except ValueError:
        return math.nan if x else math.inf if exponent else -math.inf''',
    "level": """def level(value, levels):
    for text, number in levels.items():
        if value == text or value == number or " ".join(str(value).split()) == text:
            return text
    raise ValueError(f"{value!r} is not one of the levels {list(levels)}")""",
}
_WORDS = {
    *PYTHON_WORDS,
    *_HELPERS,
    "math",
    "str",
    "sum",
    "list",
    "float",
    "any",
    "map",
    "ValueError",
    "ArithmeticError",
}


class _Printer(PythonPrinter):
    times, over = " * ", " / "

    def call(self, function: str, *arguments: Expr) -> str:
        if function == "limit":
            (part,) = arguments
            return f"limit(math.{part.op}, {', '.join(map(self, part.args))})"
        return super().call(spelling(function, "python", f"math.{function}"), *arguments)

    def constant(self, name: str) -> str:
        return f"math.{name}"

    def power(self, base: Expr, exponent: Expr) -> Piece:
        if exponent.op == "number" and exponent.value % 1 == 0:
            return super().power(base, exponent)
        return f"math.pow({self(base)}, {self.exponent(exponent)})", ATOM  # ** would turn complex

    def level(self, name: str, level: str) -> str:
        return f"({self.name(name)} == {level!a})"

    def sum(self, terms: tuple[Expr, ...]) -> str:
        # A long chain of + would overflow the compiler's stack.
        return super().sum(terms) if len(terms) < 200 else f"sum([{', '.join(map(self, terms))}])"


def write(model: Model) -> str:
    names = variables(model, {*_WORDS, *(f"out_{k}" for k in range(len(model.output_names)))})
    text, arguments, (steps, outputs) = _Printer(names), ", ".join(names.values()), model.program
    lines = [f"def {'scores' if model.classes else 'predict'}({arguments}):"]
    for column in used_columns(model):
        name = names[column.name]
        levels = {level: level if (number := level_number(level)) is None else number for level in column.levels}
        lines.append(f"    {name} = level({name}, {levels!a})" if levels else f"    {name} = float({name})")
    lines += [f"    {name} = {text(expression)}" for name, expression in steps]
    results = ["out"] if len(outputs) == 1 else [f"out_{k}" for k in range(len(outputs))]
    for result, output in zip(results, outputs, strict=True):
        lines += ["    try:", f"        {result} = finite({text(with_limits(output))})"]
        lines += ["    except (ArithmeticError, ValueError):", f"        {result} = math.nan"]
    lines.append(f"    return {', '.join(results)}")
    if model.classes:
        lines += ["", "", f"def predict({arguments}):", f"    out = scores({arguments})"]
        lines.append(f"    if {'math.isnan(out)' if len(outputs) == 1 else 'any(map(math.isnan, out))'}:")
        lines.append("        raise ValueError('the model is undefined for these inputs')")
        lines.append(f"    return {model.classes!a}[{'int(out > 0)' if len(outputs) == 1 else 'out.index(max(out))'}]")
    head = "\n".join([*description(model, names, "#"), "import math"])
    return "\n\n\n".join([head, *helpers_for(lines, _HELPERS), "\n".join(lines)]) + "\n"
