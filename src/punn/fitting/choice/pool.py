"""One pool and one score: misfit, plus the prices of a formula's structure, constants, noise and shape."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
from scipy.special import softmax

from punn.data.dataset import Dataset
from punn.data.extremes import isolated_rows
from punn.data.replicates import independence, serial_independence
from punn.evidence.noise import EXACT, PRECISE, ROUNDING, NoiseChoice, robust_deviation
from punn.evidence.score import Score, Scorer
from punn.evidence.shape import Surroundings
from punn.fitting.choice.entry import Entry
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, leaf, rewritten, with_values
from punn.inference.noise.input_errors import at_true_inputs, fitted_orthogonally
from punn.kernels.blocks import Array
from punn.model.law import Draft

OUT_OF_REACH = 40.0  # behind the best, a formula has no weight, whatever its shape
SHORT = 8  # constants, as nearly every law is
_FLAWLESS = 1.01 * EXACT  # the floor of every score. A long mimic can come near it, but only a law reaches it
_PLAINLY = 10.0  # times another's misses, and more than one part in so many of the target's spread
_COMPARED = 12  # of the best, whose other spellings are left out
_SAME_CURVE = 0.05  # of the scatter, within which two formulas are spellings of one


@dataclass(frozen=True, eq=False)
class Placed:
    """An entry with its score."""

    entry: Entry
    evaluate: Evaluator
    predictions: Array
    score: Score
    shape: float = 0.0  # the price of that
    weight: float = 0.0

    @property
    def price(self) -> float:
        return self.entry.price + self.score.price + self.shape

    @property
    def total(self) -> float:
        return self.score.misfit + self.price

    @cached_property
    def outline(self) -> Expr:
        return _outline(self.entry.draft)

    def meets(self, rows: Dataset, within: float = ROUNDING) -> bool:
        """Whether it meets these rows, but for any outliers, to this share of the target."""
        return self.score.scale < within * self.score.loss.unit(float(rows.y.std()) or rows.size)


class Pool:
    """Formulas for some `rows`. They must also have a value at `elsewhere`, the inputs of the table's other rows."""

    def __init__(self, rows: Dataset, noise: NoiseChoice, elsewhere: Array) -> None:
        self.rows, self.elsewhere, self.placed = rows, elsewhere, list[Placed]()
        self.scorer = Scorer.of(rows, noise, independence(rows))
        self._is_ordinary = ~isolated_rows(rows.X)

    def scored(self, entry: Entry) -> Placed:
        evaluate = Evaluator([entry.draft.full], self.rows.columns)
        predictions = evaluate(self.rows.X)[0]
        return Placed(entry, evaluate, predictions, self._score(entry, predictions, self.scorer))

    def add(self, candidates: Iterable[Placed]) -> None:
        for each in candidates:
            if np.isfinite(each.total) and np.isfinite(each.evaluate(self.elsewhere)).all():
                self.placed.append(each)

    @property
    def leader(self) -> Placed:
        """So far, and before shapes are priced."""
        return min(self.placed, key=lambda each: each.total)

    def ordinary_rows(self) -> Dataset:
        """Without the leader's outliers, or any row with an input like a slip of the pen."""
        is_ordinary = self._is_ordinary.copy()
        is_ordinary[list(self.leader.score.outliers)] = False
        return self.rows.take(is_ordinary.nonzero()[0])

    def ranking(self) -> list[Placed]:
        """The best first, each curve once in its cheapest spelling, and with weights that add up to 1."""
        around = Surroundings(self.ordinary_rows())
        placed = self._as_independent() if self.rows.input_bars is None else self._by_their_distances()
        ranked = self._with_departures(self._distinct(self._with_shapes(placed, around)), around)
        weights = softmax([-each.total / 2 for each in ranked])
        return [replace(each, weight=float(weight)) for each, weight in zip(ranked, weights, strict=True)]

    @staticmethod
    def _score(entry: Entry, predictions: Array, scorer: Scorer) -> Score:
        is_product = entry.draft.expression.op != "add"
        return scorer(predictions / entry.lift, entry.error, entry.constants, is_product=is_product)

    def _as_independent(self) -> list[Placed]:
        """If the misses run smoothly along an input, the rows count for less, for all formulas alike.

        They are the leader's, unless it is long and a short formula leaves next to nothing. What that leaves is
        more likely an error of the method than a part of the law.
        """
        if (witness := self.leader).meets(self.rows, _FLAWLESS):
            return self.placed
        if witness.entry.constants > SHORT:
            close = [each for each in in_order(self.placed) if each.meets(self.rows, PRECISE)]
            witness = min(close, key=lambda each: each.entry.constants, default=witness)
        misses = witness.score.loss.misses(witness.predictions, self.rows.y, forgiving=True)
        worth = serial_independence(self.rows, misses, is_precise=witness.meets(self.rows, PRECISE))
        if worth >= self.scorer.independence:
            return self.placed
        scorer = replace(self.scorer, independence=worth)
        again = [replace(each, score=self._score(each.entry, each.predictions, scorer)) for each in self._near(witness)]
        return [each for each in again if np.isfinite(each.total)] or self.placed

    def _near(self, witness: Placed) -> list[Placed]:
        """However few the rows count for, a formula that plainly misses a curve cannot beat one that follows it."""
        y = self.rows.y
        its_misses, spread = robust_deviation(witness.predictions - y), robust_deviation(y - np.median(y))
        most = max(_PLAINLY * its_misses, spread / _PLAINLY)
        return [each for each in self.placed if robust_deviation(each.predictions - y) <= most]

    def _by_their_distances(self) -> list[Placed]:
        """The best, and the best for each count of constants, fitted and scored with the inputs' errors."""
        ranked, results = in_order(self.placed), []
        by_constants = {round(each.entry.constants): each for each in reversed(ranked)}
        for each in dict.fromkeys([*ranked[:_COMPARED], *by_constants.values()]):
            draft = fitted_orthogonally(each.entry.draft, self.rows)
            entry = replace(each.entry, draft=draft, constants=sum(not p.rounded for p in draft.parameters))
            placed, moved = self.scored(entry), at_true_inputs(draft, self.rows)
            scorer = replace(self.scorer, target=moved.y / self.scorer.unit, precisions=moved.precisions)
            results.append(replace(placed, score=self._score(entry, placed.evaluate(moved.X)[0], scorer)))
        return [each for each in results if np.isfinite(each.total)] or ranked

    @staticmethod
    @np.errstate(all="ignore")
    def _with_shapes(placed: list[Placed], around: Surroundings) -> list[Placed]:
        best, results = np.inf, list[Placed]()
        for each in in_order(placed):
            if each.total < best + OUT_OF_REACH:
                each = replace(each, shape=around.price(each.entry.draft.expression, each.evaluate))
            best = min(best, each.total)
            results.append(each)
        return in_order(results)

    def _distinct(self, ranked: list[Placed]) -> list[Placed]:
        results = list[Placed]()
        for each in ranked:
            if not any(self._is_same(each, other) for other in results[:_COMPARED]):
                results.append(each)
        return results

    @np.errstate(all="ignore")
    def _with_departures(self, ranked: list[Placed], around: Surroundings) -> list[Placed]:
        near = [each for each in ranked if each.total < ranked[0].total + OUT_OF_REACH]
        at_points = np.array([each.evaluate(around.points)[0] for each in near])
        variances = np.array([np.mean((each.predictions - self.rows.y) ** 2) for each in near])
        prices = around.departures(np.array([each.total for each in near]), at_points, variances).tolist()
        pairs = zip_longest(ranked, prices, fillvalue=max(prices))
        return in_order(replace(each, shape=each.shape + price) for each, price in pairs)

    def _is_same(self, one: Placed, other: Placed) -> bool:
        """The same formula under another loss, or the same curve in the rows."""
        if one.outline == other.outline:
            return True
        size = np.abs(other.predictions) if other.entry.error == "relative" else self.rows.size
        within = _SAME_CURVE * other.score.scale * np.abs(other.score.loss.spread(other.predictions)) + ROUNDING * size
        return bool((np.abs(one.predictions - other.predictions) <= within)[self._is_ordinary].all())


def in_order(placed: Iterable[Placed]) -> list[Placed]:
    return sorted(placed, key=lambda each: each.total)


def _outline(draft: Draft) -> Expr:
    """The same for two formulas that differ only in their constants and in the order of their terms and factors."""

    def anonymous(part: Expr) -> Expr:
        if part.op in ("add", "mul"):
            return Expr(part.op, tuple(sorted(part.args, key=repr)))
        return leaf("parameter", "") if part.op == "parameter" else part

    rounded = {each.name: each.value for each in draft.parameters if each.rounded}
    return rewritten(with_values(draft.expression, rounded), anonymous)
