"""A power law whose exponents are tied by units, written in its dimensionless groups."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, islice

import numpy as np

from punn.formula.expression import TWELFTHS, Expr, leaf, leaves, mul, number, power, reciprocal, rewritten
from punn.formula.printing import Printer
from punn.kernels.blocks import Array
from punn.model.law import Draft, Law, named_in_order
from punn.search.dimensions import dimension_vectors

_MOST_CHOICES = 3000  # of the inputs that lead the groups


def in_groups(draft: Draft, units: Mapping[str, str]) -> Draft:
    """Each product with a fitted exponent becomes one of fixed powers, times powers of groups (Buckingham's)."""
    vectors, parameters = dimension_vectors(units), {each.name: each for each in draft.parameters}

    def regrouped(node: Expr) -> Expr:
        powers = (
            [each for each in node.args if each.op == "pow" and each.args[0].op == "input"] if node.op == "mul" else []
        )
        own = [parameters[each.args[1].value] for each in powers if each.args[1].op == "parameter"]
        if len(own) < len(powers) or all(each.rounded for each in own):
            return node
        inputs, values = [each.args[0] for each in powers], np.array([each.value for each in own])
        if (choice := _simplest(np.transpose([vectors[each.value] for each in inputs]), values)) is None:
            return node
        leaders, groups, fixed = choice
        factors = [each for each in node.args if each not in powers]
        for leader, exponents in zip(leaders, groups, strict=True):
            sign, old = np.sign(values[leader]), own[leader]
            group = _product(inputs, sign * exponents)
            parameters[old.name] = replace(old, value=abs(old.value), role=f"exponent of {Printer()(group)}")
            factors.append(power(group, leaf("parameter", old.name)))
        return mul(*factors[:1], _product(inputs, fixed), *factors[1:])

    return named_in_order(rewritten(draft.expression, regrouped), parameters.values(), list(units))


def as_a_correlation(law: Law, target: str) -> list[str]:
    """If the law is one product of groups, a note with the target made dimensionless too."""
    factors = law.expression.args if law.expression.op == "mul" else ()
    fixed = [each for each in factors if not leaves("parameter", each)]
    if not fixed or not any(map(_is_group, factors)):
        return []
    left = mul(leaf("input", target), *(_inverse(each) for each in fixed))
    right = replace(law, expression=mul(*(each for each in factors if each not in fixed))).short
    return [f"In dimensionless groups: {Printer()(left)} = {Printer()(right)}"]


def _is_group(factor: Expr) -> bool:
    return factor.op == "pow" and factor.args[0].op == "mul" and not leaves("parameter", factor.args[0])


def _inverse(factor: Expr) -> Expr:
    return power(factor.args[0], number(-factor.args[1].value)) if factor.op == "pow" else reciprocal(factor)


def _product(inputs: list[Expr], exponents: Array) -> Expr:
    fractions = [float(Fraction(value).limit_denominator(TWELFTHS)) for value in exponents.tolist()]
    return mul(*(power(each, number(value)) for each, value in zip(inputs, fractions, strict=True)))


def _simplest(matrix: Array, values: Array) -> tuple[list[int], Array, Array] | None:
    """The input that leads each group, the groups' exponents, and those left over, with the least to write."""
    count, rank, choices = len(values), np.linalg.matrix_rank(matrix), []
    for leaders in (
        islice(map(list, combinations(range(count), count - rank)), _MOST_CHOICES) if 0 < rank < count else ()
    ):
        others = [k for k in range(count) if k not in leaders]
        if np.linalg.matrix_rank(matrix[:, others]) == rank:
            groups = np.eye(count)[leaders]
            groups[:, others] = -np.linalg.lstsq(matrix[:, others], matrix[:, leaders])[0].T
            fixed = values - values[leaders] @ groups
            written = np.vstack([groups, fixed])
            twelfths = np.rint(written * TWELFTHS)
            if np.allclose(written * TWELFTHS, twelfths):
                clutter = np.abs(twelfths).sum() + TWELFTHS * np.count_nonzero(twelfths % TWELFTHS)
                choices.append((clutter, leaders, groups, fixed))
    return min(choices, key=lambda each: each[0])[1:] if choices else None
