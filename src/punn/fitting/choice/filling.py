"""Filling a pool: the search's formulas, and the shrunken fits and named curves that the settings allow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from punn.data.columns import Column
from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_CHECK, some_rows
from punn.errors import InputError
from punn.evidence import prices
from punn.evidence.noise import NoiseChoice
from punn.fitting.choice.entry import Entry
from punn.fitting.choice.named import CurveFit, forms_of
from punn.fitting.choice.pool import OUT_OF_REACH, Placed, Pool, in_order
from punn.fitting.choice.searched import Searched
from punn.fitting.choice.shrunken import shrunken
from punn.formula.curves import Form
from punn.formula.expression import Expr, input_names, leaves, walk
from punn.formula.functions import FUNCTIONS
from punn.search.directions import Directions
from punn.search.discovery import Scope
from punn.search.kinds import functions_of
from punn.training.watch import Watch

_PLAUSIBLE = 20.0  # behind the leader, a curve is worth more work
_WITHIN_REACH = 2.0  # for each row more, as with misses e times as large. Another loss may make that up
_REFINED = 3  # curves whose parameters are shared among levels one at a time
_MOST_LEVELS = 24


@dataclass(frozen=True)
class Filler:
    data: Dataset
    scope: Scope
    noise: NoiseChoice
    watch: Watch

    def pool(self, found: Searched, curves: Sequence[CurveFit] | None = None) -> tuple[Pool, list[CurveFit]]:
        """And the curves that may win in it. Given `curves`, only those are tried, from their values."""
        pool, plausible = Pool(found.rows, self.noise, self._elsewhere), list[CurveFit]()
        if self.scope.n_units or self.scope.trainer or self.scope.units:  # only the search can keep to those
            pool.add(map(pool.scored, found.entries))
        else:  # the search's constant may be a median, so the mean stands for it
            pool.add(pool.scored(each) for each in found.entries if input_names(each.draft.expression))
            outliers = pool.leader.score.outliers if pool.placed else ()
            pool.add(self._allowed(pool, shrunken(found.rows, self.scope.usable, self.noise, outliers)))
            with self.watch.stoppable():
                fitted = self._curves(pool) if curves is None else (each.on(pool.rows, each.loss) for each in curves)
                totals = {curve: self._admit(pool, curve) for curve in fitted}
                plausible = [curve for curve, total in totals.items() if total < pool.leader.total + _PLAUSIBLE]
        if not pool.placed:
            raise InputError(f"No formula could be fitted to {self.data.targets[0]!r} with these rows and settings.")
        return pool, plausible

    @cached_property
    def _elsewhere(self) -> np.ndarray:
        return self.data.X[some_rows(len(self.data), ROWS_TO_CHECK)]

    @cached_property
    def directions(self) -> Directions | None:
        return Directions.of(self.data, self.scope.monotone) if self.scope.monotone else None

    def _allowed(self, pool: Pool, entries: Iterable[Entry]) -> Iterator[Placed]:
        for each in map(pool.scored, (entry for entry in entries if self._may_write(entry.draft.expression))):
            if self.directions:
                more = self.directions.price(each.evaluate(self.directions.points)[0], len(pool.rows))
                each = replace(each, entry=replace(each.entry, price=each.entry.price + more))
            yield each

    def _may_write(self, formula: Expr) -> bool:
        """Without any hidden sums, only powers of the inputs may be added up."""
        parts = [node for node in walk(formula) if input_names(node)]
        powers = [node.args for node in parts if node.op == "pow"]
        used = {"max" if node.op == "min" else node.op for node in parts if node.op in FUNCTIONS}
        used |= {"exp" for _, exponent in powers if input_names(exponent)}
        has_sums = any(
            base.op != "input" and (exponent.op != "number" or exponent.value != 2) for base, exponent in powers
        )
        return used <= functions_of(self.scope.kinds) and bool(self.scope.kinds or not has_sums)

    def _admit(self, pool: Pool, curve: CurveFit) -> float:
        """Returns its total, which is infinite if it may not compete."""
        for each in self._allowed(pool, [curve.entry()]):
            if each.total < pool.leader.total + OUT_OF_REACH and curve.is_natural(pool.rows, each.score.scale):
                pool.add([each])
                return each.total
        return np.inf

    def _curves(self, pool: Pool) -> Iterator[CurveFit]:
        """Each starts on the ordinary rows, under the leader's kind of error."""
        if not (x := self._axis(pool)):
            return
        leader, category, ordinary = pool.leader, self._category(pool), pool.ordinary_rows()
        naming = prices.ONE_OF_THE_INPUTS * np.log(len(self.scope.usable))
        by_level = dict[CurveFit, Form]()
        for form, price in forms_of(x, pool.rows):
            names, price = leaves("parameter", form.expression), price + naming
            if len(names) >= len(pool.rows) or not self._may_write(form.expression):
                continue
            if leader.meets(pool.rows) and len(names) > leader.entry.constants:
                continue
            curve = CurveFit.started(form, price, ordinary, self.noise.start(leader.entry.error), self.watch)
            yield from self._under_each_loss(pool, curve)
            if category and len(names) * len(category.levels or "01") < len(pool.rows):
                by_level[curve.by_level(form, category, names).on(pool.rows, leader.score.loss)] = form
        for curve in sorted(by_level, key=lambda each: _total(pool, each))[:_REFINED]:
            assert category
            yield from self._under_each_loss(pool, _sharing_what_it_can(pool, curve, by_level[curve], category))

    def _under_each_loss(self, pool: Pool, curve: CurveFit) -> Iterator[CurveFit]:
        """If it comes near under any kind of error: under each, resisting the outliers that it then has."""
        entry, reach = curve.entry(), pool.leader.total + _PLAUSIBLE + _WITHIN_REACH * len(pool.rows)
        placed = [pool.scored(replace(entry, error=error)) for error in self.noise.errors]
        if min(each.total for each in placed) < reach:
            yield from (curve.on(pool.rows, each.score.loss) for each in placed)

    def _axis(self, pool: Pool) -> Column | None:
        """The one number among the inputs, or the only one in a plausible formula."""
        numbers = {c.name: c for place in self.scope.usable if not (c := self.data.columns[place]).is_level}
        if len(numbers) == 1:
            return next(iter(numbers.values()))
        for each in in_order(pool.placed):
            used = [numbers[name] for name in input_names(each.entry.draft.expression) if name in numbers]
            if len(used) == 1 and each.total < pool.leader.total + _PLAUSIBLE:
                return used[0]
        return None

    def _category(self, pool: Pool) -> Column | None:
        """The one category among the inputs, or else the first in the leader."""
        columns = [self.data.columns[place] for place in self.scope.usable]
        categories = [each for each in columns if each.is_level and len(each.levels) <= _MOST_LEVELS]
        used = input_names(pool.leader.entry.draft.expression)
        return next((each for each in categories if len(categories) == 1 or each.name in used), None)


def _total(pool: Pool, curve: CurveFit) -> float:
    return pool.scored(curve.entry()).total


def _sharing_what_it_can(pool: Pool, curve: CurveFit, pooled: Form, category: Column) -> CurveFit:
    """The levels come to share one parameter after another, for as long as that lowers the score."""
    while len(curve.differing) > 1:
        fewer = [[name for name in curve.differing if name != shared] for shared in curve.differing]
        trials = [curve.by_level(pooled, category, names).on(pool.rows, curve.loss) for names in fewer]
        if (best := min([curve, *trials], key=lambda each: _total(pool, each))) is curve:
            break
        curve = best
    return curve
