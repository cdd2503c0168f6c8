"""From the selected formula to a finished law: its intervals, the other sizes, and why it was taken."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import Split, some_rows
from punn.errors import counted
from punn.fitting import named, verdict
from punn.fitting.contest import RIVAL, SEARCH
from punn.fitting.inference import infer, predictions_of, typical_miss
from punn.fitting.learner import Outcome
from punn.fitting.limits import with_limits
from punn.fitting.listed_errors import own_errors
from punn.fitting.scoring import regression_scores
from punn.fitting.selection import SOME_ROWS, Selection
from punn.fitting.validation import folds_of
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
        plain = self._widened(self._law())
        law = self._limited(plain)
        law = replace(law, candidates=self._candidates(law))
        units, wanted = product_count(self.picked.wiring), self.scope.n_units
        warnings = [f"The data support {units} of the {counted(wanted or 0, 'unit')} asked for."]
        return Outcome(
            law,
            warnings if wanted and units != wanted else [],
            self.found.history,
            self._notes(replace(plain, candidates=law.candidates)),
        )

    @cached_property
    def _some(self) -> Dataset:
        return self.data.take(some_rows(len(self.data), SOME_ROWS))

    @cached_property
    def _splits(self) -> list[Split]:
        """Of `_some`."""
        return folds_of(self._some, self.settings.seed) if self.settings.holdout else []

    def _limited(self, law: Law) -> Law:
        low, high = self.settings.target_range or (None, None)
        law = with_limits(law, self.data, self.settings.monotone or {}, self.settings.ends)
        return replace(law, target_range=(low, high))

    def _law(self) -> Law:
        if not self.curve:
            return self._inferred(*self.formula(self.data, refit=True), self.data)
        curve = self.curve.on(self.data).natural()
        law = replace(infer(curve.draft, self.data, curve.loss), as_written=True, curve=curve.form.name)
        return replace(law, derived=tuple(derived(law, *each) for each in curve.form.quantities.items()))

    def _inferred(self, draft: Draft, loss: Loss, rows: Dataset) -> Law:
        if units := self.settings.units:
            from punn.fitting.dimensionless import in_groups

            draft = in_groups(draft, units)
        return infer(draft, rows, loss)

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
        is_searched = self.winner == SEARCH and not self.curve
        terms = self.picked.size if is_searched else sum(not p.role.startswith("exponent") for p in law.parameters)
        others = [self._candidate(each, law) for size, each in self.found.front.items() if size != terms]
        chosen = Candidate(terms, Printer()(law.short), *own_errors(law, law, self._some, self._splits), True)
        return tuple(sorted([*others, chosen], key=lambda each: each.terms))

    def _candidate(self, found: Scored, chosen: Law) -> Candidate:
        law, some = self._limited(self._inferred(*self.found.refitted(found, self._some), self._some)), self._some
        scores = regression_scores(predictions_of(law, some), some.y, some.precisions)
        errors = own_errors(law, chosen, some, self._splits)
        return Candidate(found.size, Printer()(law.short), *errors, False, law, scores)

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
