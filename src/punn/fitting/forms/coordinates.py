"""Other parameters for the same form, in which its optimum is easier to reach."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from punn.data.columns import Column
from punn.formula.calculus import linear_parameters
from punn.formula.evaluation import Evaluator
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
    split_scale,
    substitute,
    walk,
)
from punn.formula.functions import FUNCTIONS
from punn.kernels.blocks import Array


@dataclass(frozen=True)
class Coordinates:
    """`expression` is the form in inner parameters, which keep the names of the user's outer ones."""

    expression: Expr
    outer: dict[str, Expr]  # each in terms of the inner ones
    inner: dict[str, Expr]  # and the other way round

    @classmethod
    def unwrapped(cls, form: Expr, free: Collection[str]) -> "Coordinates":
        """A `free` parameter that stands only as 1/p, exp(p) or log(p) gives way to that."""
        same = {name: leaf("parameter", name) for name in leaves("parameter", form)}
        result = cls(rewritten(form, _plainer), same, same)
        for name in free:
            p = same[name]
            for wrapper, undone in (
                (reciprocal(p), reciprocal(p)),
                (call("exp", p), call("log", p)),
                (call("log", p), call("exp", p)),
            ):
                if _count(wrapper, result.expression) == _count(p, result.expression):
                    result = result._changed(name, wrapper, p, undone, wrapper)
                    break
        return result

    def centred(self, free: Collection[str], columns: Sequence[Column]) -> "Coordinates":
        """A phase or a factor that refers to an origin far from the data comes to refer to their middle."""
        middle = {leaf("input", column.name): number((column.low + column.high) / 2) for column in columns}
        far = {column.name for column in columns if abs(column.low + column.high) > 2 * (column.high - column.low)}
        result = self
        for name in (name for name in free if name not in linear_parameters(self.expression)):
            p = leaf("parameter", name)
            for node, new, outer, inner in _centrings(result.expression, p, middle):
                wave = any(_is_wave(part) and part.args == (node,) for part in walk(result.expression))
                if (wave or far & set(input_names(node))) and _count(node, result.expression) == _count(
                    p, result.expression
                ):
                    result = result._changed(name, node, new, outer, inner)
                    break
        return result

    def _changed(self, name: str, node: Expr, new: Expr, outer: Expr, inner: Expr) -> "Coordinates":
        earlier = {leaf("parameter", other): each for other, each in self.inner.items()}
        return replace(
            self,
            expression=rewritten(self.expression, lambda part: new if part == node else part),
            outer={other: substitute(each, {leaf("parameter", name): outer}) for other, each in self.outer.items()},
            inner=self.inner | {name: substitute(inner, earlier)},
        )

    @cached_property
    def _maps(self) -> list[Evaluator]:
        return [Evaluator(list(each.values()), (), list(each)) for each in (self.outer, self.inner)]

    def to_outer(self, values: Array) -> Array:
        return self._maps[0](np.empty((1, 0)), values)[..., 0]

    def to_inner(self, values: Array) -> Array:
        return self._maps[1](np.empty((1, 0)), values)[..., 0]


def _is_wave(node: Expr) -> bool:
    return node.op in FUNCTIONS and FUNCTIONS[node.op].period > 0


def _count(part: Expr, whole: Expr) -> int:
    return sum(node == part for node in walk(whole))


def _plainer(node: Expr) -> Expr:
    """1/(a·b) as 1/a · 1/b, and a constant to a varying power as an exponential."""
    if node.op == "pow":
        base, exponent = node.args
        if base.op == "mul" and exponent == number(-1):
            return mul(*map(reciprocal, base.args))
        if base.op == "number" and base.value > 0 and exponent.op != "number":
            return call("exp", mul(number(math.log(base.value)), exponent))
    return node


def _centrings(expression: Expr, p: Expr, middle: dict[Expr, Expr]) -> Iterator[tuple[Expr, Expr, Expr, Expr]]:
    """A sum or product with p in it, the same about the middle, the old p by the new one, and the new by the old."""
    for node in walk(expression):
        if node.op not in ("add", "mul") or _count(p, node) != 1 or leaves("level", node):
            continue
        own = next(part for part in node.args if _count(p, part))
        scale, rest = split_scale(own)
        others = [part for part in node.args if part is not own]
        coupled = [part for part in others if input_names(part) and leaves("parameter", part)]
        if node.op == "add" and rest == p and coupled:
            there = substitute(add(*coupled), middle)
            new = add(own, *others, negative(there))
            yield node, new, add(p, mul(number(-1 / scale), there)), add(p, mul(number(1 / scale), there))
        elif node.op == "mul" and own == p and (growing := [part for part in coupled if part.op == "exp"]):
            growth = add(*(part.args[0] for part in growing))
            there = substitute(growth, middle)
            new = mul(p, *(part for part in others if part not in growing), call("exp", add(growth, negative(there))))
            yield node, new, mul(p, call("exp", negative(there))), mul(p, call("exp", there))
        elif (
            node.op == "mul"
            and own == p
            and (powers := [x for x in coupled if x.op == "pow" and x.args[0].op == "input"])
        ):
            moved = [power(mul(part.args[0], reciprocal(middle[part.args[0]])), part.args[1]) for part in powers]
            new, there = (
                mul(p, *(part for part in others if part not in powers), *moved),
                substitute(mul(*powers), middle),
            )
            yield node, new, mul(p, reciprocal(there)), mul(p, there)
