"""A C99 function."""

import math

from punn.export.source import description, helpers_for, used_columns
from punn.formula.expression import Expr
from punn.formula.functions import spelling
from punn.formula.printing import ATOM, Piece, Printer, identifiers
from punn.model.model import Model

_HELPERS = {
    "sign": "static double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }",
    "least": "static double least(double a, double b) { return a < b || isnan(a) ? a : b; }",
    "greatest": "static double greatest(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "or_nan": "static double or_nan(double x) { return isfinite(x) ? x : NAN; }",
    "is_level": "static double is_level(const char *text, const char *level) { return text && !strcmp(text, level); }",
}


class _Printer(Printer):
    def number(self, value: float) -> Piece:
        return repr(value), ATOM  # always with a point or an exponent, since 1/2 is 0

    def constant(self, name: str) -> str:
        return repr(getattr(math, name))

    def call(self, function: str, *arguments: Expr) -> str:
        return super().call(spelling(function, "c"), *arguments)

    def power(self, base: Expr, exponent: Expr) -> Piece:
        return f"pow({self(base)}, {self(exponent)})", ATOM

    def level(self, name: str, level: str) -> str:
        literal = "".join(chr(b) if (chr(b).isalnum() and b < 128) or b == 32 else f"\\{b:03o}" for b in level.encode())
        return f'is_level({self.name(name)}, "{literal}")'


def write(model: Model) -> str:
    # The prefix keeps a column named I, int or M_PI clear of every keyword and macro.
    names = {name: f"in_{word}" for name, word in identifiers([c.name for c in model.columns], ()).items()}
    text, (steps, outputs) = _Printer(names), model.program
    arguments = ", ".join(("const char *" if c.levels else "double ") + names[c.name] for c in model.columns)
    body = [f"    (void){names[c.name]};" for c in model.columns if c.name not in model.used]
    known = [" || ".join(text.level(c.name, level) for level in c.levels) for c in used_columns(model) if c.levels]
    body += [f"    const int known = {' && '.join(f'({each})' for each in known)};"] * bool(known)
    body += [f"    const double {name} = {text(expression)};" for name, expression in steps]
    results = [f"known ? or_nan({text(output)}) : NAN" if known else f"or_nan({text(output)})" for output in outputs]
    if len(outputs) == 1 and not model.classes:
        lines = [f"double predict({arguments})", "{", *body, f"    return {results[0]};", "}"]
    else:
        body += [f"    out[{k}] = {result};" for k, result in enumerate(results)]
        function = "scores" if model.classes else "predict"
        lines = [f"void {function}({arguments}, double out[{len(outputs)}])", "{", *body, "}"]
    if model.classes:
        lines += [
            "",
            "// The place of the likeliest class in the list above, from 0, or -1 where the model is undefined.",
            f"int predict({arguments})",
            "{",
            f"    double out[{len(outputs)}];",
            "    int best = 0;",
            f"    scores({', '.join(names.values())}, out);",
            f"    for (int k = 0; k < {len(outputs)}; k++) {{",
            "        if (isnan(out[k])) return -1;",
            "        if (out[k] > out[best]) best = k;",
            "    }",
            f"    return {'out[best] > 0' if len(outputs) == 1 else 'best'};",
            "}",
        ]
    head = [*description(model, names, "//"), "#include <math.h>", *["#include <string.h>"] * bool(known), ""]
    return "\n".join([*head, *helpers_for(lines, _HELPERS), "", *lines]) + "\n"
