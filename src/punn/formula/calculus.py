"""Derivatives of expressions."""

from punn.formula.expression import ONE, ZERO, Expr, add, call, leaf, leaves, mul, number, power
from punn.formula.functions import FUNCTIONS


def derivative(expression: Expr, variable: Expr) -> Expr:
    op, args = expression.op, expression.args
    if not args:
        return ONE if expression == variable else ZERO
    inner = [derivative(argument, variable) for argument in args]
    if all(part == ZERO for part in inner):
        return ZERO
    if op == "add":
        return add(*inner)
    if op == "mul":
        return add(*(mul(*args[:k], part, *args[k + 1 :]) for k, part in enumerate(inner)))
    if op == "pow":
        base, exponent = args
        by_base = mul(exponent, power(base, add(exponent, number(-1))), inner[0])
        return add(by_base, mul(expression, call("log_size", base), inner[1]))
    return add(*map(mul, FUNCTIONS[op].slopes(*args), inner))


def linear_parameters(expression: Expr) -> list[str]:
    """Parameters that the expression is jointly linear in, taken from the left."""
    linear: list[str] = []
    for name in leaves("parameter", expression):
        if not {name, *linear} & set(leaves("parameter", derivative(expression, leaf("parameter", name)))):
            linear.append(name)
    return linear
