"""The mean, and ridge fits in all the inputs: lines, parabolas, power laws and exponentials with shrunken slopes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from punn.data.columns import Column, names_of
from punn.data.dataset import Dataset
from punn.data.splits import Scaling
from punn.evidence import prices
from punn.evidence.noise import EXACT, MOST_TURNS, NoiseChoice
from punn.evidence.score import counting_variance
from punn.fitting.choice.entry import Entry
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, add, call, leaf, mul, number, power
from punn.inference.residuals import predictions_of, residuals_of
from punn.kernels.blocks import Array
from punn.model.law import Draft, Parameter, named_in_order
from punn.trainers.marquardt import STEPS
from punn.training.losses import Loss

_PENALTIES = np.geomspace(1e-9, 1e2, 56)[:, None]  # of ridge regression, for each row
_MOST_SLOPES = 60
_NARROW = 1.2  # the ratio of a column's ends, under which its logarithm is within 2.3% of a line
_SKEW = 1.0  # of a column's logarithm, to the left. That of one spread evenly from zero is 2
_BULKY = 30.0  # a logarithm whose exponential is too long to print
_LINKS: dict[str, tuple[np.ufunc, np.ufunc]] = {"counts": (np.log, np.exp), "shares": (logit, expit)}


def shrunken(rows: Dataset, usable: Sequence[int], noise: NoiseChoice, outliers: Sequence[int]) -> Iterator[Entry]:
    """Each under each kind of error: fitted to all the rows, and to those that the best formula so far trusts."""
    for error in noise.errors:
        if Loss(error).is_counted:
            yield from _for_counts(rows, usable, Loss(error))
    for family in _families(rows, usable):
        for left_out in dict.fromkeys([(), tuple(outliers)]):
            fit = family.fitted(rows.take(np.delete(np.arange(len(rows)), left_out)))
            price = family.price + float(prices.clutter(len(family.bases) + 1, len(rows)))
            for error in noise.errors:
                if family.bases and Loss(error).is_counted:
                    continue
                terms = 1 + sum(not (family.in_logs and basis.op == "log") for basis in family.bases)
                lift = fit.lift if error == "relative" else 1.0
                yield Entry(
                    fit.draft,
                    error,
                    price,
                    fit.constants,
                    terms,
                    partial(family.refit, fit.draft),
                    family.title,
                    lift=lift,
                )


def _for_counts(rows: Dataset, usable: Sequence[int], loss: Loss) -> Iterator[Entry]:
    """Logistic or log-linear regression, in the inputs or their logarithms.

    Of one number, named curves say the same better, except that none keeps the chance of a trial within 0 and 1.
    """
    levels, straight, logged = _bases(rows, usable)
    is_a_curve = len(straight) <= 1 and not levels
    if len(straight) + len(levels) > _MOST_SLOPES or (
        is_a_curve and (loss.error == "counts" or not counting_variance(rows))
    ):
        return
    title = "A shrunken logistic regression" if loss.error == "shares" else "A shrunken log-linear regression"
    for inputs in dict.fromkeys(tuple(x for x, _ in each) for each in (straight, logged)):
        family = _Linked(title, [*inputs, *levels], loss.error == "counts", prices.SHRUNKEN, loss)
        fit, terms = family.fitted(rows), 1 + len(family.bases)
        price = family.price + float(prices.clutter(terms, len(rows)))
        yield Entry(fit.draft, loss.error, price, fit.constants, terms, partial(family.refit, fit.draft), title)


class _Fit(NamedTuple):
    draft: Draft
    constants: float
    lift: float


@dataclass(frozen=True)
class _Family:
    """intercept + Σ slope·basis, or the exponential of that."""

    title: str
    bases: Sequence[Expr]
    in_logs: bool
    price: float

    @np.errstate(all="ignore")
    def fitted(self, rows: Dataset) -> _Fit:
        weights, target = rows.precisions / rows.precisions.mean(), rows.y / rows.size
        if not self.bases:
            mean = float(np.average(target, weights=weights))
            median = np.exp(np.average(np.log(np.abs(target)), weights=weights)) if target.all() else abs(mean)
            return _Fit(self._draft(np.empty(0), mean * rows.size, rows), 1, abs(mean) / (median or 1.0))
        values = Evaluator(self.bases, rows.columns)(rows.X).T
        scaling, lift = Scaling.standard(values, weights), 1.0
        slopes, intercept, count = ridge(scaling(values), np.log(target) if self.in_logs else target, weights)
        if self.in_logs:
            lift = float(weights @ target / (weights @ np.exp(scaling(values) @ slopes + intercept)))
            intercept += np.log(lift * rows.size)
        else:
            slopes, intercept = slopes * rows.size, intercept * rows.size
        slopes = slopes / scaling.spreads
        return _Fit(self._draft(slopes, float(intercept - slopes @ scaling.means), rows), 1 + count, lift)

    def refit(self, draft: Draft, rows: Dataset, loss: Loss) -> tuple[Draft, Loss]:
        """Under a robust loss, the rows are weighed by their misses, again and again."""
        for _ in range(1 if loss.tails == "squared" else MOST_TURNS):
            trust = np.fmax(loss.weigh(residuals_of(predictions_of(draft, rows), rows, loss))[1], EXACT)
            draft = self.fitted(replace(rows, precisions=rows.precisions * trust)).draft
        return draft, loss

    def _draft(self, slopes: Array, intercept: float, rows: Dataset) -> Draft:
        parameters, inside, outside = [], list[Expr](), list[Expr]()
        for k, (basis, slope) in enumerate(zip(self.bases, slopes.tolist(), strict=True)):
            if self.in_logs and basis.op == "log":
                parameters.append(Parameter(f"a{k}", slope, f"exponent of {basis.args[0].value}"))
                outside.append(power(basis.args[0], leaf("parameter", f"a{k}")))
            else:
                parameters.append(Parameter(f"c{k}", slope, "coefficient"))
                inside.append(mul(leaf("parameter", f"c{k}"), basis))
        first = leaf("parameter", "c")
        if self.in_logs and abs(intercept) < _BULKY:
            parameters.append(Parameter("c", float(np.exp(intercept)), "coefficient", scales=True))
            expression = mul(first, *outside, *([call("exp", add(*inside))] if inside else []))
        else:
            parameters.append(Parameter("c", intercept, "constant"))
            expression = mul(*outside, call("exp", add(first, *inside))) if self.in_logs else add(first, *inside)
        return named_in_order(expression, parameters, names_of(rows.columns))


@dataclass(frozen=True)
class _Linked(_Family):
    """The exponential of that sum for counts, or its logistic for shares, fitted by Fisher's scoring."""

    loss: Loss

    @np.errstate(all="ignore")
    def fitted(self, rows: Dataset) -> _Fit:
        values, (link, inverse) = Evaluator(self.bases, rows.columns)(rows.X).T, _LINKS[self.loss.error]
        sums = link((rows.y + np.average(rows.y, weights=rows.precisions)) / 2)
        for _ in range(STEPS):
            variances = self.loss.spread(inverse(sums)) ** 2
            weights = rows.precisions * variances / np.mean(rows.precisions * variances)
            scaling = Scaling.standard(values, weights)
            slopes, intercept, count = ridge(scaling(values), sums + (rows.y - inverse(sums)) / variances, weights)
            sums = np.clip(scaling(values) @ slopes + intercept, -_BULKY, _BULKY)
        slopes = slopes / scaling.spreads
        intercept = float(intercept - slopes @ scaling.means)
        if self.in_logs:
            return _Fit(self._draft(slopes, intercept, rows), 1 + count, 1.0)
        against = self._draft(-slopes, -intercept, rows)
        logistic = power(add(number(1), call("exp", against.expression)), number(-1))
        return _Fit(replace(against, expression=logistic), 1 + count, 1.0)


Bases = list[tuple[Expr, Array]]  # each with its values


def _bases(rows: Dataset, usable: Sequence[int]) -> tuple[list[Expr], Bases, Bases]:
    """The levels, the inputs of numbers, and those again with a logarithm where one suits."""
    columns = [(rows.columns[place], rows.X[:, place]) for place in usable]
    levels = [leaf("level", (column.name, level)) for column, _ in columns for level in column.levels[1:]]
    numbers = [(leaf("input", column.name), column, values) for column, values in columns if not column.levels]
    logged = [(call("log", x), np.log(v)) if _has_logarithm(column, v) else (x, v) for x, column, v in numbers]
    return levels, [(x, values) for x, _, values in numbers], logged


def _families(rows: Dataset, usable: Sequence[int]) -> Iterator[_Family]:
    """One number alone has no slopes to share what they know, and the named curves do better."""
    yield _Family("The mean", (), False, 0.0)
    levels, straight, logged = _bases(rows, usable)
    if len(straight) + len(levels) > _MOST_SLOPES or (len(straight) <= 1 and not levels):
        return
    if 0 < len(crossed := _interactions([rows.columns[place] for place in usable])) <= _MOST_SLOPES:
        bases = [*(x for x, _ in straight), *levels, *crossed]
        yield _Family("A shrunken line with interactions", bases, False, prices.SHRUNKEN + prices.SQUARES)
    may_multiply = len(usable) > 1 and 0 < _NARROW * rows.y.min() < rows.y.max()
    scales = [(straight, "line", "exponential")]
    if any(x.op == "log" for x, _ in logged):
        scales.append((logged, "line in logarithms", "power law"))
    for inputs, *names in scales:
        bases = [*(x for x, _ in inputs), *levels]
        squares = [_square(x, values) for x, values in inputs if len(np.unique(values)) > 2]
        for in_logs in (False, True) if may_multiply else (False,):
            yield _Family(f"A shrunken {names[in_logs]}", bases, in_logs, prices.SHRUNKEN)
            if squares:
                yield _Family(
                    f"A shrunken {names[in_logs]} with squares",
                    [*bases, *squares],
                    in_logs,
                    prices.SHRUNKEN + prices.SQUARES,
                )


def _interactions(columns: Sequence[Column]) -> list[Expr]:
    """Of each pair, if all are categories or flags. Those have no squares, and these take their place."""
    if not all(column.is_level for column in columns):
        return []
    indicators = [
        [leaf("level", (column.name, level)) for level in column.levels[1:]] or [leaf("input", column.name)]
        for column in columns
    ]
    return [mul(a, b) for first, second in combinations(indicators, 2) for a, b in product(first, second)]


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


def ridge(design: Array, target: Array, weights: Array) -> tuple[Array, float, float]:
    """With the likeliest penalty: the slopes, the intercept, and the number of slopes that they are worth."""
    rows, roots, mean = len(target), np.sqrt(weights), float(np.average(target, weights=weights))
    left, sizes, right = np.linalg.svd(design * roots[:, None], full_matrices=False)
    centred = (target - mean) * roots
    along, kept = left.T @ centred, sizes**2 / (sizes**2 + _PENALTIES * rows)
    with np.errstate(all="ignore"):
        evidences = (rows - 1) * np.log(np.abs(centred @ centred - kept @ along**2)) - np.log1p(-kept).sum(axis=1)
    best = int(evidences.argmin())
    return right.T @ (along * sizes / (sizes**2 + _PENALTIES[best] * rows)), mean, float(kept[best].sum())
