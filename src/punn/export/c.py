"""A C99 function."""

from punn.export.source import description
from punn.formula.expression import Expr
from punn.formula.printing import ATOM, Piece, Printer, identifiers
from punn.model import Model


class _Printer(Printer):
    def number(self, value: float) -> Piece:
        return repr(value), ATOM  # always with a point or an exponent, since 1/2 is 0

    def call(self, function: str, argument: Expr) -> str:
        if function == "sign":
            return f"(double)(({self(argument)} > 0) - ({self(argument)} < 0))"
        return super().call("fabs" if function == "abs" else function, argument)

    def power(self, base: Expr, exponent: Expr) -> Piece:
        return f"pow({self(base)}, {self(exponent)})", ATOM

    def level(self, name: str, level: str) -> str:
        literal = "".join(chr(b) if (chr(b).isalnum() and b < 128) or b == 32 else f"\\{b:03o}" for b in level.encode())
        return f'(double)(strcmp({self.name(name)}, "{literal}") == 0)'


def write(model: Model) -> str:
    # The prefix keeps a column named I, int or M_PI clear of every keyword and macro.
    names = {name: f"in_{word}" for name, word in identifiers([c.name for c in model.columns], ()).items()}
    text, (steps, outputs) = _Printer(names), model.program
    arguments = ", ".join(("const char *" if c.levels else "double ") + names[c.name] for c in model.columns)
    body = [f"    (void){names[c.name]};" for c in model.columns if c.name not in model.used]
    body += [f"    const double {name} = {text(expression)};" for name, expression in steps]
    lines = [*description(model, names, "//"), "#include <math.h>", *["#include <string.h>"] * model.has_categories, ""]
    if len(outputs) == 1 and not model.classes:
        lines += [f"double predict({arguments})", "{", *body, f"    return {text(outputs[0])};", "}"]
    else:
        body += [f"    out[{k}] = {text(output)};" for k, output in enumerate(outputs)]
        lines += [
            f"void {'scores' if model.classes else 'predict'}({arguments}, double out[{len(outputs)}])",
            "{",
            *body,
            "}",
        ]
    if model.classes:
        choice = [
            "    int best = 0;",
            f"    for (int k = 1; k < {len(outputs)}; k++)",
            "        if (out[k] > out[best]) best = k;",
        ]
        lines += [
            "",
            "// The place of the likeliest class in the list above, from 0.",
            f"int predict({arguments})",
            "{",
        ]
        lines += [f"    double out[{len(outputs)}];", f"    scores({', '.join(names.values())}, out);"]
        lines += ["    return out[0] > 0;", "}"] if len(outputs) == 1 else [*choice, "    return best;", "}"]
    return "\n".join(lines) + "\n"
