"""From the selected formula to a finished law: its intervals, the other sizes, and why it was taken."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.errors import counted
from punn.fitting import named, verdict
from punn.fitting.contest import RIVAL, SEARCH
from punn.fitting.inference import infer, predictions_of, typical_miss
from punn.fitting.learner import Outcome
from punn.fitting.scoring import regression_scores
from punn.fitting.selection import SOME_ROWS, Selection
from punn.fitting.validation import pooled
from punn.formula.printing import Printer
from punn.model.law import Candidate, Draft, Law
from punn.model.uncertainty import derived
from punn.search.archive import Scored
from punn.search.editing import product_count
from punn.training.losses import Loss

_MOST_EQUALS = 3
_MOST_WIDENING = 2.0  # one wild extrapolation in a fold says little about the other rows


class Searched(Selection):
    def finish(self) -> Outcome:
        law = self._widened(self._law())
        law = replace(law, candidates=self._candidates(law))
        units, wanted = product_count(self.picked.wiring), self.scope.n_units
        warnings = [f"The data support {units} of the {counted(wanted or 0, 'unit')} asked for."]
        return Outcome(law, warnings if wanted and units != wanted else [], self.found.history, self._notes(law))

    @cached_property
    def _some(self) -> Dataset:
        return self.data.take(some_rows(len(self.data), SOME_ROWS))

    @cached_property
    def _held(self) -> Dataset:
        out = np.ones(len(self.data), bool)
        out[self.rows] = False
        return self.data.take(out.nonzero()[0][:SOME_ROWS])

    def _law(self) -> Law:
        if not self.curve:
            return self._inferred(*self.formula(self.data, refit=True), self.data)
        curve = self.curve.on(self.data).natural()
        law = replace(infer(curve.draft, self.data, curve.loss), as_written=True, curve=curve.form.name)
        return replace(law, derived=tuple(derived(law, *each) for each in curve.form.quantities.items()))

    def _inferred(self, draft: Draft, loss: Loss, rows: Dataset) -> Law:
        low, high = self.settings.target_range or (None, None)
        if units := self.settings.units:
            from punn.fitting.dimensionless import in_groups

            draft = in_groups(draft, units)
        return replace(infer(draft, rows, loss), target_range=(low, high))

    def _widened(self, law: Law) -> Law:
        """A formula that was picked from many misses its own rows by less than it will miss others."""
        own = self.contest and typical_miss(predictions_of(law, self.own), self.own, law.loss)
        if not (self.contest and own) or self.found.chosen.exact or self.data.absolute_bars:
            return law
        unseen = typical_miss(self.unseen, self.own, law.loss) or np.inf
        expected = own * np.sqrt((1 + len(law.parameters) / len(self.contest.folds[0][0])) * len(self.own) / law.dof)
        return replace(law, scatter=law.scatter * float(np.clip(unseen / expected, 1.0, _MOST_WIDENING)))

    def _candidates(self, law: Law) -> tuple[Candidate, ...]:
        """A formula that is not the search's takes the place of the search's of its size."""
        if self.winner == SEARCH and not self.curve:
            terms, unseen = self.picked.size, self._unseen_miss(self.picked.size, law.loss)
        else:
            terms, rows = (
                sum(not each.role.startswith("exponent") for each in law.parameters),
                self.own if self.contest else self._held,
            )
            predictions = self.unseen if self.contest else predictions_of(self.draft(), rows)
            unseen = typical_miss(predictions, rows, law.loss) if len(rows) else None
        others = [self._candidate(each, law.loss) for size, each in self.found.front.items() if size != terms]
        chosen = Candidate(terms, Printer()(law.short), self._own_miss(law, law.loss), unseen, True)
        return tuple(sorted([*others, chosen], key=lambda each: each.terms))

    def _candidate(self, found: Scored, measure: Loss) -> Candidate:
        law, some = self._inferred(*self.found.refitted(found, self._some), self._some), self._some
        scores = regression_scores(predictions_of(law, some), some.y, some.precisions)
        errors = self._own_miss(law, measure), self._unseen_miss(found.size, measure)
        return Candidate(found.size, Printer()(law.short), *errors, False, law, scores)

    def _own_miss(self, law: Law, loss: Loss) -> float | None:
        return typical_miss(predictions_of(law, self._some), self._some, loss)

    def _unseen_miss(self, terms: int, loss: Loss) -> float | None:
        """Of the best formula of up to this size, on rows that its search did not see."""
        if contest := self.contest:
            searches = zip((each.found for each in contest.in_folds), contest.folds, strict=True)
            parts = [
                found.predictions([found.of_at_most(terms)], self.own.take(held))[0] for found, (_, held) in searches
            ]
            return typical_miss(pooled(contest.folds, parts), self.own, loss)
        if not len(self._held):
            return None
        return typical_miss(self.found.predictions([self.found.front[terms]], self._held)[0], self._held, loss)

    def _notes(self, law: Law) -> list[str]:
        found, notes, same, equals = self.found, [verdict.law_or_approximation(law, self._some)], self.curve, []
        if self.curve:
            fitted = replace(self.curve, values=np.array([*law.values.values()]))
            notes.append(f"This is a named curve, which fits as well as anything found: {fitted}.")
        elif self.contest and self.winner != SEARCH:
            name = self.contest.final.rival.name + ", with shrunken slopes," if self.winner == RIVAL else "the mean"
            notes.append(verdict.beat_the_search(name, *self.contest.errors[[self.winner, SEARCH]]))
        elif self.picked is found.chosen and not self.scope.n_units:
            with self.watch.stoppable():
                same = named.same_as(law, self._some, self.watch)
            notes += [f"This is a named curve: {same.natural()}."] if same else []
            notes += verdict.beside_its_neighbours(law)
            drafts = [found.draft(each, self._some)[0] for each in found.equals if not found.chosen.exact]
            equals = [Printer()(self._inferred(each, law.loss, self._some).short) for each in drafts]
        curves = [str(each.natural()) for each in self.curves if not same or each.form.name != same.form.name]
        notes += [f"Fits about as well: {text}" for text in [*curves, *equals][:_MOST_EQUALS]]
        if self.settings.units:
            from punn.fitting.dimensionless import as_a_correlation

            notes += as_a_correlation(law, self.data.targets[0])
        return notes
