"""The one table of functions. Forms, derivatives, evaluation and every export read it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from punn.formula.expression import HALF, ONE, ZERO, Expr, add, call, mul, negative, number, power
from punn.kernels import functions as kernels
from punn.kernels import machine

_ALL, _POSITIVE, _UNIT = (-math.inf, math.inf), (0.0, math.inf), (-1.0, 1.0)


@dataclass(frozen=True)
class Function:
    """`slopes` gives the derivative by each argument. A language that `spellings` leaves out uses the name."""

    operation: int  # of the register machine
    slopes: Callable[..., tuple[Expr, ...]]
    spellings: Mapping[str, str] = field(default_factory=dict)
    domain: tuple[float, float] = _ALL
    arity: int = 1
    overflows: bool = False  # it can be infinite for a finite argument
    levels_off: bool = False  # it can be finite for an infinite argument
    parity: int = 0  # 1 if f(-x) = f(x), and -1 if f(-x) = -f(x)
    period: float = 0.0
    bends: float = 0.0  # within about this distance of 0 its shape changes; 0 if it has no scale of its own


def _square(x: Expr) -> Expr:
    return power(x, number(2))


def _arcsine_slope(x: Expr) -> Expr:
    return power(add(ONE, negative(_square(x))), number(-0.5))


def _steps(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """1 where a is the larger, and 1 where b is."""
    half_sign = mul(HALF, call("sign", add(a, negative(b))))
    return add(HALF, half_sign), add(HALF, negative(half_sign))


FUNCTIONS = {
    "exp": Function(
        kernels.EXP, lambda x: (call("exp", x),), {"latex": r"\exp"}, overflows=True, levels_off=True, bends=2.0
    ),
    "log": Function(
        kernels.LOG,
        lambda x: (power(x, number(-1)),),
        {"excel": "LN", "latex": r"\ln", "html": "ln"},
        _POSITIVE,
        overflows=True,
    ),
    "log10": Function(
        kernels.LOG10,
        lambda x: (mul(number(1 / math.log(10)), power(x, number(-1))),),
        {"latex": r"\log_{10}", "html": "log<sub>10</sub>"},
        _POSITIVE,
        overflows=True,
    ),
    "sin": Function(kernels.SIN, lambda x: (call("cos", x),), {"latex": r"\sin"}, parity=-1, period=2 * math.pi),
    "cos": Function(
        kernels.COS, lambda x: (negative(call("sin", x)),), {"latex": r"\cos"}, parity=1, period=2 * math.pi
    ),
    "tan": Function(
        kernels.TAN, lambda x: (power(call("cos", x), number(-2)),), {"latex": r"\tan"}, parity=-1, period=math.pi
    ),
    "asin": Function(kernels.ASIN, lambda x: (_arcsine_slope(x),), {"latex": r"\arcsin"}, _UNIT, parity=-1, bends=0.5),
    "acos": Function(kernels.ACOS, lambda x: (negative(_arcsine_slope(x)),), {"latex": r"\arccos"}, _UNIT, bends=0.5),
    "atan": Function(
        kernels.ATAN,
        lambda x: (power(add(ONE, _square(x)), number(-1)),),
        {"latex": r"\arctan"},
        levels_off=True,
        parity=-1,
        bends=2.0,
    ),
    "sinh": Function(
        kernels.SINH, lambda x: (call("cosh", x),), {"latex": r"\sinh"}, overflows=True, parity=-1, bends=2.0
    ),
    "cosh": Function(
        kernels.COSH, lambda x: (call("sinh", x),), {"latex": r"\cosh"}, overflows=True, parity=1, bends=2.0
    ),
    "tanh": Function(
        kernels.TANH,
        lambda x: (add(ONE, negative(_square(call("tanh", x)))),),
        {"latex": r"\tanh"},
        levels_off=True,
        parity=-1,
        bends=1.0,
    ),
    "erf": Function(
        kernels.ERF,
        lambda x: (mul(number(2 / math.sqrt(math.pi)), call("exp", negative(_square(x)))),),
        levels_off=True,
        parity=-1,
        bends=1.0,
    ),
    "abs": Function(
        kernels.ABS, lambda x: (call("sign", x),), {"c": "fabs", "python": "abs", "sympy": "Abs"}, parity=1
    ),
    "sign": Function(kernels.SIGN, lambda x: (ZERO,), {"python": "sign"}, levels_off=True, parity=-1),
    "min": Function(
        machine.MIN,
        lambda a, b: _steps(b, a),
        {"c": "least", "matlab": "least", "python": "least", "sympy": "Min", "latex": r"\min"},
        arity=2,
        levels_off=True,
    ),
    "max": Function(
        machine.MAX,
        _steps,
        {"c": "greatest", "matlab": "greatest", "python": "greatest", "sympy": "Max", "latex": r"\max"},
        arity=2,
        levels_off=True,
    ),
}


def spelling(function: str, language: str, otherwise: str | None = None) -> str:
    """What a language calls a function of the table, or `sqrt`, which is a power."""
    known = FUNCTIONS[function].spellings if function in FUNCTIONS else {}
    return known.get(language, otherwise or function)
