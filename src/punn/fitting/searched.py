"""A searched formula for one target: the search, its contest with simple rivals, and the finished law."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import Split, some_rows
from punn.errors import InputError, counted, listed
from punn.fitting import named, verdict
from punn.fitting.contest import RIVAL, SEARCH, Contest, Entrants
from punn.fitting.inference import infer, predictions_of, residuals_of
from punn.fitting.learner import Outcome
from punn.fitting.scoring import finite, regression_scores
from punn.fitting.settings import Settings
from punn.fitting.validation import SMALL_TABLE, folds_of, pooled
from punn.formula.printing import Printer
from punn.kernels.blocks import Array
from punn.model.law import Candidate, Draft, Law
from punn.model.uncertainty import derived
from punn.search.archive import Scored
from punn.search.discovery import Discovery, Scope, discover
from punn.search.editing import product_count
from punn.training.losses import SQUARED, Loss
from punn.training.noise import NoiseChoice
from punn.training.runs import generator
from punn.training.watch import Watch

_CANDIDATE_ROWS = 3000  # that the formulas which were not chosen are fitted to
_MOST_EQUALS = 3
_MOST_WIDENING = 2.0  # one wild extrapolation in a fold says little about the other rows


class Searched:
    def __init__(
        self, data: Dataset, rows: Array, scope: Scope, noise: NoiseChoice, settings: Settings, watch: Watch
    ) -> None:
        self.data, self.rows, self.scope, self.noise, self.settings, self.watch = (
            data,
            rows,
            scope,
            noise,
            settings,
            watch,
        )
        self.some, self.found = data.take(some_rows(len(data), _CANDIDATE_ROWS)), self._discover(rows)
        if settings.candidate and settings.candidate not in self.found.front:
            raise InputError(
                f"No candidate has {settings.candidate} terms. They have {listed(list(self.found.front), 30)}."
            )
        self.contest = self._contest() if len(data) <= SMALL_TABLE and self._is_free else None
        self.winner, own = (
            self.contest.winner if self.contest else SEARCH,
            data.take(rows[some_rows(len(rows), _CANDIDATE_ROWS)]),
        )
        self.curves, self.curve = list[named.Curve](), None
        if self._is_free and not self.found.chosen.exact:
            with watch.stoppable():
                draft, loss = self._formula(own)
                self.curves = named.as_good_as(draft, own, loss, watch)
                self.curve = named.to_prefer(self.curves, draft, own)

    @property
    def _is_free(self) -> bool:
        """Whether the user has asked for nothing that a rival would ignore."""
        return self.settings.changed().keys() <= {
            "effort",
            "holdout",
            "seed",
            "time_limit",
            "n_jobs",
            "absolute_sigma",
            "derive",
        } | ({"loss"} if self.settings.loss == "squared" else set())

    def _discover(self, rows: Array) -> Discovery:
        return discover(self.data, rows, self.scope, self.noise, generator(self.settings.seed, 1), self.watch)

    def _contest(self) -> Contest | None:
        def enter(rows: Array, found: Discovery | None = None) -> Entrants:
            return Entrants.of(found or self._discover(self.rows[rows]), own.take(rows), self.scope.usable)

        own = self.data.take(self.rows)
        if self.watch.ended or not (folds := folds_of(own, self.settings.seed)):
            return None
        self.watch.tell("Validating")
        contest = Contest.held(own, enter(np.arange(len(own)), self.found), folds, enter)
        return None if self.watch.ended else contest

    def _picked(self, found: Discovery) -> Scored:
        return _at_most(found, self.settings.candidate) if self.settings.candidate else found.chosen

    def _formula(self, rows: Dataset, refit: bool = False) -> tuple[Draft, Loss]:
        """The winner of the contest. A simple one is fitted to these rows, and the search's only if asked."""
        if self.winner == SEARCH:
            return (self.found.refitted if refit else self.found.draft)(self._picked(self.found), rows)
        entrants = Entrants.of(self.found, rows, self.scope.usable)
        return (entrants.rival if self.winner == RIVAL else entrants.mean).draft(rows), SQUARED

    def draft(self) -> Draft:
        """As chosen and fitted without the held-out rows."""
        return (
            self.curve.draft
            if self.curve
            else self._formula(self.some if self.winner == SEARCH else self.data.take(self.rows))[0]
        )

    @cached_property
    def _unseen(self) -> Array:
        """The contest's predictions, but in a fold that would have preferred a named curve, that curve's."""
        assert self.contest
        contest, unseen = self.contest, self.contest.out_of_fold()
        for entrants, (rows, held) in zip(contest.in_folds, contest.folds, strict=True) if self.curve else ():
            own = contest.data.take(rows)
            formula = (
                entrants.found.draft(entrants.found.chosen, own)[0]
                if self.winner == SEARCH
                else entrants.rival.draft(own)
            )
            if curve := named.to_prefer([each.on(own) for each in self.curves], formula, own):
                unseen[held] = predictions_of(curve.draft, contest.data.take(held))
        return unseen

    def out_of_fold(self, folds: list[Split]) -> Array:
        if self.contest:
            return self._unseen
        searches = [(self._discover(rows), self.data.take(held)) for rows, held in folds]
        return pooled(folds, [found.predictions([self._picked(found)], held)[0] for found, held in searches])

    def finish(self) -> Outcome:
        found, picked = self.found, self._picked(self.found)
        if self.curve:
            curve = self.curve.on(self.data).natural()
            law = replace(infer(curve.draft, self.data, curve.loss), as_written=True, curve=curve.form.name)
            law = replace(law, derived=tuple(derived(law, *each) for each in curve.form.quantities.items()))
        else:
            law = self._inferred(*self._formula(self.data, refit=True), self.data)
        law, loss, searched = self._widened(law), law.loss, self.winner == SEARCH and not self.curve
        terms = picked.size if searched else sum(not each.role.startswith("exponent") for each in law.parameters)
        candidates = {size: self._candidate(each, loss) for size, each in found.front.items() if size != terms}
        unseen = self._unseen_error(terms, loss) if searched else self._own_unseen_error(loss)
        candidates[terms] = Candidate(terms, Printer()(law.short), self._error(law, loss), unseen, True)
        law = replace(law, candidates=tuple(candidates[size] for size in sorted(candidates)))
        units, wanted = product_count(picked.wiring), self.scope.n_units
        warnings = (
            [f"The data support {units} of the {counted(wanted, 'unit')} asked for."]
            if wanted and units != wanted
            else []
        )
        return Outcome(law, warnings, found.history, self._notes(law))

    def _inferred(self, draft: Draft, loss: Loss, rows: Dataset) -> Law:
        low, high = self.settings.target_range or (None, None)
        if units := self.settings.units:
            from punn.fitting.dimensionless import in_groups

            draft = in_groups(draft, units)
        return replace(infer(draft, rows, loss), target_range=(low, high))

    def _notes(self, law: Law) -> list[str]:
        found, notes, others = self.found, [verdict.law_or_approximation(law, self.some)], list[str]()
        same = self.curve
        if self.curve:
            fitted = replace(self.curve, values=np.array([*law.values.values()]))
            notes.append(f"This is a named curve, which fits as well as anything found: {fitted}.")
        elif self.contest and self.winner != SEARCH:
            name = self.contest.final.rival.name + ", with shrunken slopes," if self.winner == RIVAL else "the mean"
            notes.append(verdict.beat_the_search(name, *self.contest.errors[[self.winner, SEARCH]]))
        elif self._picked(found) is found.chosen and not self.scope.n_units:
            with self.watch.stoppable():
                same = named.same_as(law, self.some, self.watch)
                notes += [f"This is a named curve: {same.natural()}."] if same else []
            notes += verdict.beside_its_neighbours(law)
            drafts = [found.draft(each, self.some)[0] for each in found.equals if not found.chosen.exact]
            others = [Printer()(Law(each.expression, each.parameters).short) for each in drafts]
        curves = [
            str(each.natural())
            for each in self.curves
            if not (same and same.form.name == each.form.name) and not self.watch.ended
        ]
        notes += [f"Fits about as well: {text}" for text in [*curves, *others][:_MOST_EQUALS]]
        if self.settings.units:
            from punn.fitting.dimensionless import as_a_correlation

            notes += as_a_correlation(law, self.data.targets[0])
        return notes

    def _candidate(self, found: Scored, measure: Loss) -> Candidate:
        draft, loss = self.found.refitted(found, self.some)
        law, some = self._inferred(draft, loss, self.some), self.some
        scores = regression_scores(predictions_of(law, some), some.y, some.precisions)
        errors = self._error(law, measure), self._unseen_error(found.size, measure)
        return Candidate(found.size, Printer()(law.short), *errors, False, law, scores)

    def _error(self, law: Law, loss: Loss) -> float | None:
        return _typical(predictions_of(law, self.some), self.some, loss)

    def _unseen_error(self, terms: int, loss: Loss) -> float | None:
        """Of the best formula of up to this size, on rows that its search did not see."""
        if contest := self.contest:
            searches = [
                (each.found, contest.data.take(held))
                for each, (_, held) in zip(contest.in_folds, contest.folds, strict=True)
            ]
            parts = [found.predictions([_at_most(found, terms)], held)[0] for found, held in searches]
            return _typical(pooled(contest.folds, parts), contest.data, loss)
        held = self._held
        return _typical(self.found.predictions([self.found.front[terms]], held)[0], held, loss) if held else None

    def _own_unseen_error(self, loss: Loss) -> float | None:
        if self.contest:
            return _typical(self._unseen, self.contest.data, loss)
        return _typical(predictions_of(self.draft(), self._held), self._held, loss) if self._held else None

    @cached_property
    def _held(self) -> Dataset:
        out = np.ones(len(self.data), bool)
        out[self.rows] = False
        return self.data.take(out.nonzero()[0][:_CANDIDATE_ROWS])

    def _widened(self, law: Law) -> Law:
        """A formula that was picked from many misses its own rows by less than it will miss others."""
        if not self.contest or self.found.chosen.exact or self.data.absolute_bars or not np.ptp(self.data.y):
            return law
        rows, constants = self.contest.data, len(law.parameters)
        unseen = _typical(self._unseen, rows, law.loss) or np.inf
        own = _typical(predictions_of(law, rows), rows, law.loss) or np.inf
        expected = own * np.sqrt((1 + constants / len(self.contest.folds[0][0])) * len(rows) / law.dof)
        return replace(law, scatter=law.scatter * float(np.clip(np.nan_to_num(unseen / expected), 1.0, _MOST_WIDENING)))


def _at_most(found: Discovery, terms: int) -> Scored:
    return found.front[max((size for size in found.front if size <= terms), default=min(found.front))]


@np.errstate(all="ignore")
def _typical(predictions: Array, rows: Dataset, loss: Loss) -> float | None:
    """The root mean square miss, in the loss's measure."""
    unit = 1.0 if loss.error == "relative" else rows.size
    costs = replace(loss, knee=loss.knee / unit).weigh(residuals_of(predictions, rows, loss) / unit)[0]
    return finite(np.sqrt(costs.mean()) * unit)
