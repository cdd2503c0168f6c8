"""What each parameter of a form does, read from its structure."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from punn.formula.expression import ZERO, Expr, add, input_names, leaves, negative
from punn.formula.functions import FUNCTIONS

Kind = Literal["exponent", "rate", "frequency", "phase", "balance"]


class Role(NamedTuple):
    """The parameter scales `part`, which is:

    - an exponent, of the base `against`;
    - a rate or a frequency: what a function takes, so that the parameter is a rate, a width or a period;
    - a balance or a phase: a term that is added to `against`, so that the parameter is a centre or a half-way point.
    """

    name: str
    kind: Kind
    part: Expr
    against: Expr
    site: Expr  # the outermost function that it stands in, or else its own sum or power
    reach: float = 1.0  # the function's period, or the distance over which it bends


def roles_in(form: Expr, settled: Collection[str]) -> list[Role]:
    """At most one for each parameter that is not `settled`, in an order in which they can be met."""
    roles, taken = list[Role](), set(settled)

    def give(kind: Kind, part: Expr, against: Expr, site: Expr, reach: float = 1.0) -> None:
        if name := _scale_of(part, taken):
            taken.add(name)
            roles.append(Role(name, kind, part, against, site, reach))

    def visit(node: Expr, site: Expr | None, period: float = 0.0) -> None:
        if not node.args or not input_names(node):
            return
        function = FUNCTIONS.get(node.op)
        reach = function.period or function.bends if function else 0.0
        if node.op == "pow" and not input_names(node.args[1]):
            give("exponent", node.args[1], node.args[0], site or node)
        if reach or (node.op == "pow" and input_names(node.args[1])):
            inside, wave = node.args[-1], bool(function and function.period)
            for term in inside.args if inside.op == "add" else (inside,):
                visit(term, site or node, reach * wave)
                if input_names(term):
                    give("frequency" if wave else "rate", term, ZERO, site or node, reach or 1.0)
            if inside.op == "add":
                balance(inside.args, site or node, reach * wave)
            return
        for argument in node.args:
            visit(argument, site, period * (node.op == "mul"))
        if node.op == "add":
            balance(node.args, site or node, period)
        elif function and function.arity == 2:  # it bends where its arguments are equal
            a, b = (each.args if each.op == "add" else (each,) for each in node.args)
            balance((*a, *map(negative, b)), site or node, 0.0)

    def balance(terms: tuple[Expr, ...], site: Expr, period: float) -> None:
        loose = [term for term in terms if _scale_of(term, taken)]
        firm = [term for term in terms if term not in loose] or [next(filter(input_names, terms))]
        for term in (term for term in loose if term not in firm):
            give("phase" if period else "balance", term, add(*firm), site, period or 1.0)

    visit(form, None)
    ordered = []
    while roles:  # each after those that it is measured with, where that is possible
        waiting = {role.name for role in roles}
        ready = (role for role in roles if waiting & {*leaves("parameter", role.part, role.against)} == {role.name})
        ordered.append(next(ready, roles[0]))
        roles.remove(ordered[-1])
    return ordered


def _scale_of(node: Expr, taken: Collection[str]) -> str | None:
    """A parameter that the node is proportional to a power of."""
    if node.op == "parameter":
        return None if node.value in taken else str(node.value)
    parts = node.args if node.op == "mul" else node.args[:1] if node.op in ("pow", "abs") else ()
    return next(filter(None, (_scale_of(part, taken) for part in parts)), None)


def blocks_in(form: Expr, roles: list[Role], searched: Collection[str]) -> list[list[str]]:
    """The parameters that make one feature of the curve together: those of a site, and those of a term."""
    parts = [*(form.args if form.op == "add" else ()), *(role.site for role in roles)]
    blocks = dict.fromkeys(tuple(name for name in leaves("parameter", part) if name in searched) for part in parts)
    return [list(block) for block in blocks if block]
