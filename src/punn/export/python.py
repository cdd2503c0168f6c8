"""A Python function that needs only the standard library."""

from punn.export.source import description, variables
from punn.formula.expression import Expr, walk
from punn.formula.printing import ATOM, PYTHON_WORDS, Piece, PythonPrinter
from punn.model import Model


class _Printer(PythonPrinter):
    times, over = " * ", " / "

    def call(self, function: str, argument: Expr) -> str:
        return super().call(function if function in ("abs", "sign") else f"math.{function}", argument)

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
    names = variables(model, {*PYTHON_WORDS, "math", "max", "isinstance", "str", "sum", "ValueError"})
    text, arguments, (steps, outputs) = _Printer(names), ", ".join(names.values()), model.program
    lines = [*description(model, names, "#"), "import math", "", ""]
    if any(part.op == "sign" for output in outputs for part in walk(output)):
        lines += ["def sign(x):", "    return 1 if x > 0 else -1 if x < 0 else 0", "", ""]
    lines.append(f"def {'scores' if model.classes else 'predict'}({arguments}):")
    for column in model.columns:
        if column.levels and column.name in model.used:
            name = names[column.name]
            lines.append(f"    {name} = str({name}) if isinstance({name}, str) else str({name}).removesuffix('.0')")
            lines.append(f"    if {name} not in {column.levels!a}:")
            lines.append(f"        raise ValueError('unknown level of {names[column.name]}')")
    lines += [f"    {name} = {text(expression)}" for name, expression in steps]
    lines.append(f"    return {', '.join(map(text, outputs))}")
    if model.classes:
        best = "1 if out > 0 else 0" if len(outputs) == 1 else "out.index(max(out))"
        lines += [
            "",
            "",
            f"def predict({arguments}):",
            f"    out = scores({arguments})",
            f"    return {model.classes!a}[{best}]",
        ]
    return "\n".join(lines) + "\n"
