"""An expression in SymPy."""

from typing import Any

import sympy

from punn.formula.expression import Expr, simple_fraction
from punn.formula.functions import spelling

_BUILDERS = {"add": sympy.Add, "mul": sympy.Mul, "log10": lambda x: sympy.log(x, 10)}


def to_sympy(expression: Expr) -> Any:
    """Inputs are plain symbols with the columns' names. A level is a 0/1 symbol named `column_is_level`."""
    op, args, value = expression
    if op == "number":
        return sympy.Integer(int(value)) if abs(value) == 1 else sympy.Float(repr(value), 17)
    if op == "constant":
        return getattr(sympy, value)
    if not args:
        return sympy.Symbol("_is_".join(value) if op == "level" else value)
    if op == "pow":
        fraction = simple_fraction(args[1].value) if args[1].op == "number" else None
        return sympy.Pow(to_sympy(args[0]), sympy.Rational(fraction) if fraction else to_sympy(args[1]))
    return (_BUILDERS.get(op) or getattr(sympy, spelling(op, "sympy")))(*map(to_sympy, args))
