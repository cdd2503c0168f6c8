"""What a hidden sum can be put through: a power, or a function of the table."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from punn.errors import unknown
from punn.evidence import prices
from punn.formula.expression import ONE, ZERO, Expr, add, call, negative, reciprocal
from punn.formula.functions import FUNCTIONS
from punn.kernels.deep import POWER
from punn.kernels.functions import HINGE, LOGISTIC


class Kind(NamedTuple):
    name: str
    written: Callable[[Expr], Expr]
    bends: float = 1.0
    period: float = 0.0
    parity: int = 0


KINDS = {
    POWER: Kind("power", lambda x: x),
    LOGISTIC: Kind("logistic", lambda x: reciprocal(add(ONE, call("exp", negative(x)))), 2.0),
    HINGE: Kind("hinge", lambda x: call("max", x, ZERO)),
} | {
    each.operation: Kind(name, partial(call, name), each.bends or 1.0, each.period, each.parity)
    for name, each in FUNCTIONS.items()
    if name in prices.FUNCTION
}


def kinds_named(functions: Collection[str] | None) -> list[int]:
    """Those that use only these functions. Ratios and roots are powers, and always allowed."""
    needs = {kind: _function_of(kind) for kind in KINDS if kind != POWER}
    wanted = {"log" if name == "ln" else name for name in (needs.values() if functions is None else functions)}
    for name in wanted - {*needs.values(), "sqrt"}:
        raise unknown("function", name, sorted({*needs.values()}))
    return [POWER, *(kind for kind, name in needs.items() if name in wanted)]


def functions_of(kinds: Collection[int]) -> set[str]:
    """What a formula may call, if its hidden sums may be of these kinds."""
    return {_function_of(kind) for kind in kinds if kind != POWER}


def _function_of(kind: int) -> str:
    return {LOGISTIC: "exp", HINGE: "max"}.get(kind, KINDS[kind].name)
