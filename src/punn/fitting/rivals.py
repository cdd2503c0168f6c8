"""Shrunken simple models, which a searched formula has to beat: lines, parabolas, power laws and exponentials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from punn.data.columns import Column, names_of
from punn.data.dataset import Dataset
from punn.data.splits import Scaling
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, add, call, leaf, mul, number, power
from punn.kernels.blocks import Array
from punn.model.law import Draft, Parameter, named_in_order

_PENALTIES = np.geomspace(1e-5, 1e2, 36)[:, None]  # of ridge regression, for each row
_NARROW = 1.2  # the ratio of a column's ends, under which its logarithm is within 2.3% of a line
_SKEW = 1.0  # of a column's logarithm, to the left. That of one spread evenly from zero is 2
_BEND = 3.0  # in χ², the price of adding squares


@dataclass(frozen=True)
class Rival:
    """intercept + Σ slope·basis, or the exponential of that."""

    name: str
    bases: Sequence[Expr]
    slopes: Array
    intercept: float
    exponential: bool
    score: float  # less is better

    def draft(self, data: Dataset) -> Draft:
        parameters, inside, outside = [], list[Expr](), list[Expr]()
        for k, (basis, slope) in enumerate(zip(self.bases, self.slopes.tolist(), strict=True)):
            if self.exponential and basis.op == "log":
                parameters.append(Parameter(f"a{k}", slope, f"exponent of {basis.args[0].value}"))
                outside.append(power(basis.args[0], leaf("parameter", f"a{k}")))
            else:
                parameters.append(Parameter(f"c{k}", slope, "coefficient"))
                inside.append(mul(leaf("parameter", f"c{k}"), basis))
        first, bulky = leaf("parameter", "c"), abs(self.intercept) > 30
        if self.exponential and not bulky:
            parameters.append(Parameter("c", float(np.exp(self.intercept)), "coefficient", scales=True))
            expression = mul(first, *outside, *([call("exp", add(*inside))] if inside else []))
        else:
            parameters.append(Parameter("c", self.intercept, "constant"))
            expression = mul(*outside, call("exp", add(first, *inside))) if self.exponential else add(first, *inside)
        return named_in_order(expression, parameters, names_of(data.columns))


def mean_of(data: Dataset) -> Rival:
    return Rival("the mean", (), np.empty(0), float(np.average(data.y, weights=data.precisions)), False, np.inf)


def best_rival(data: Dataset, usable: Sequence[int]) -> Rival:
    return min(rivals(data, usable), key=lambda each: each.score)


@np.errstate(all="ignore")
def rivals(data: Dataset, usable: Sequence[int]) -> Iterator[Rival]:
    yield mean_of(data)
    weights, target = data.precisions / data.precisions.mean(), data.y / data.size
    for (plain, exponential), bases, price in _families(data, usable):
        values = Evaluator(bases, data.columns)(data.X).T
        scaling = Scaling.standard(values, weights)
        for in_logs in (False, True) if target.min() > 0 else (False,):
            slopes, intercept, left_out, evidence = _ridge(
                scaling(values), np.log(target) if in_logs else target, weights
            )
            if in_logs:  # from the geometric mean to the mean
                correction = np.log(weights @ target / (weights @ np.exp(scaling(values) @ slopes + intercept)))
                intercept, left_out = intercept + correction + np.log(data.size), np.exp(left_out + correction)
                evidence += 2 * np.log(target).mean() * (len(data) - 1)
            else:
                slopes, intercept = slopes * data.size, intercept * data.size
            score = (len(data) * np.log(weights @ (left_out - target) ** 2 + 1e-300) + evidence) / 2 + price
            slopes = slopes / scaling.spreads
            if np.isfinite(score):
                name = exponential if in_logs else plain
                yield Rival(name, bases, slopes, float(intercept - slopes @ scaling.means), in_logs, float(score))


def _families(data: Dataset, usable: Sequence[int]) -> Iterator[tuple[tuple[str, str], list[Expr], float]]:
    """The names of each set of bases, when fitted to the target and to its logarithm, the bases, and their price."""
    levels, numbers = list[Expr](), list[tuple[Expr, Array, bool]]()
    for place in usable:
        column, values = data.columns[place], data.X[:, place]
        levels += [leaf("level", (column.name, level)) for level in column.levels[1:]]
        if not column.levels:
            numbers.append((leaf("input", column.name), values, _has_logarithm(column, values)))
    straight = [(x, values) for x, values, _ in numbers]
    logged = [(call("log", x), np.log(values)) if positive else (x, values) for x, values, positive in numbers]
    names = ("a line", "an exponential"), ("a parabola", "an exponential of a parabola")
    log_names = ("a line in logarithms", "a power law"), ("a parabola in logarithms", "a bent power law")
    for (flat, bent), inputs in [(names, straight), *[(log_names, logged)] * any(each[2] for each in numbers)]:
        bases = [*(x for x, _ in inputs), *levels]
        squares = [_square(x, values) for x, values in inputs if len(np.unique(values)) > 2]
        yield from [(flat, bases, 0.0)] * bool(bases) + [(bent, [*bases, *squares], _BEND)] * bool(squares)


def _has_logarithm(column: Column, values: Array) -> bool:
    """Not where it is as good as straight, as in years, nor where a few values near zero would then rule the fit."""
    if not 0 < _NARROW * column.low < column.high:
        return False
    logs = np.log(values) - np.log(values).mean()
    return bool(np.mean(logs**3) > -_SKEW * np.mean(logs**2) ** 1.5)


def _square(x: Expr, values: Array) -> Expr:
    """About a round number near the middle."""
    middle = round(float(values.mean()), 1 - int(np.floor(np.log10(np.ptp(values)))))
    return power(add(x, number(-middle)), number(2))


def _ridge(design: Array, target: Array, weights: Array) -> tuple[Array, float, Array, float]:
    """With the likeliest penalty: slopes, intercept, leave-one-out predictions, and -2 ln of the evidence."""
    rows, roots, mean = len(target), np.sqrt(weights), float(np.average(target, weights=weights))
    left, sizes, right = np.linalg.svd(design * roots[:, None], full_matrices=False)
    centred = (target - mean) * roots
    along, kept = left.T @ centred, sizes**2 / (sizes**2 + _PENALTIES * rows)
    evidences = (rows - 1) * np.log(centred @ centred - kept @ along**2 + 1e-300) - np.log1p(-kept).sum(axis=1)
    best = int(evidences.argmin())
    slopes = right.T @ (along * sizes / (sizes**2 + _PENALTIES[best] * rows))
    leverages = left**2 @ kept[best] + weights / rows
    return slopes, mean, target - (target - mean - design @ slopes) / (1 - leverages), float(evidences[best])
