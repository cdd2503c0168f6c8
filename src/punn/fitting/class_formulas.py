"""The weights of a classifying network, written as a formula for each score."""

from collections.abc import Collection, Sequence
from math import exp, pi

import numpy as np

from punn.arrays import Array
from punn.discovery.features import Feature, in_safe_units
from punn.formula.expression import ONE, Expr, add, call, leaf, mul, negative, number, power
from punn.law import Draft, Parameter, named_in_order


def linear_scores(
    weights: Array, features: Sequence[Expr], means: Array, spreads: Array, taken: Collection[str]
) -> list[Draft]:
    """`weights` has a row per score, for the standardised features and then the bias."""
    slopes = weights[:, :-1] / spreads
    return [
        _weighted_sum(row[-1] - own @ means, own, features, [], taken) for row, own in zip(weights, slopes, strict=True)
    ]


def product_scores(
    exponents: Array, last: Array, items: Sequence[Feature], sizes: Array, taken: Collection[str]
) -> list[Draft]:
    """The network took each feature divided by its size, and an indicator's exponential."""
    parameters: list[Parameter] = []
    bases = [negative(item.expression) if item.high < 0 else item.expression for item in items]
    largest, logs = np.abs(exponents).max(axis=0), np.log(sizes)
    for f in range(len(items)):
        bases[f], logs[f] = in_safe_units(bases[f], logs[f], largest[f] * len(items))
    units = [_unit(row, items, bases, parameters) for row in exponents]
    return [_weighted_sum(row[-1], row[:-1] * np.exp(-exponents @ logs), units, parameters, taken) for row in last]


def _unit(exponents: Array, items: Sequence[Feature], bases: Sequence[Expr], parameters: list[Parameter]) -> Expr:
    """The real part of the product. A negative input to a fractional power turns its phase."""

    def parameter(letter: str, value: float) -> Expr:
        parameters.append(
            Parameter(f"{letter}{len(parameters)}", float(value), "exponent" if letter == "a" else "factor")
        )
        return leaf("parameter", parameters[-1].name)

    factors, turns = [], []
    for item, base, value in zip(items, bases, exponents, strict=True):
        if item.kind == "indicator":
            factors.append(power(parameter("k", exp(value)), base) if value else ONE)
        elif value % 1 == 0:
            factors.append(power(base, number(value)))
        elif item.signed:
            exponent = parameter("a", value)
            factors.append(power(call("abs", base), exponent))
            turns.append(mul(exponent, add(ONE, negative(call("sign", base)))))
        else:
            factors.append(power(base, parameter("a", value)))
    return mul(*factors, call("cos", mul(number(pi / 2), add(*turns))) if turns else ONE)


def _weighted_sum(
    bias: float, values: Array, units: Sequence[Expr], parameters: list[Parameter], taken: Collection[str]
) -> Draft:
    totals = {ONE: bias}
    for unit, value in zip(units, values, strict=True):  # rounding can make two units the same
        totals[unit] = totals.get(unit, 0.0) + value
    coefficients = [
        Parameter(f"c{k}", float(value), "coefficient" if k else "constant") for k, value in enumerate(totals.values())
    ]
    terms = [mul(leaf("parameter", each.name), unit) for each, unit in zip(coefficients, totals, strict=True)]
    return named_in_order(add(*terms), [*coefficients, *parameters], taken)
