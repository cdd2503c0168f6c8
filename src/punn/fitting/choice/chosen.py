"""One target's formula, where no form is given: the winner of its pool, and the same choice made again in folds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_FIT, Split, some_rows
from punn.errors import InputError, counted, listed
from punn.evidence.noise import NoiseChoice
from punn.fitting.choice import listing, verdict
from punn.fitting.choice.filling import Filler
from punn.fitting.choice.limits import Limits
from punn.fitting.choice.pool import Placed
from punn.fitting.choice.searched import Searched, searched
from punn.fitting.learner import Outcome
from punn.fitting.settings import Settings
from punn.fitting.validation import folds_of, plan, pooled
from punn.inference.intervals import infer, is_only_uneven
from punn.inference.noise.input_errors import fitted_orthogonally
from punn.inference.residuals import predictions_of, typical_miss
from punn.kernels.blocks import Array
from punn.model.law import Draft, Law
from punn.model.uncertainty import derived
from punn.search.discovery import Scope
from punn.search.helpers import Crew
from punn.training.watch import Watch

_MOST_WIDENING = 2.0  # of the scatter. One wild extrapolation in a fold says little about the other rows


class Chosen:
    """The choice is made on `rows` alone."""

    def __init__(
        self, data: Dataset, rows: Array, scope: Scope, noise: NoiseChoice, settings: Settings, watch: Watch
    ) -> None:
        self.data, self.scope, self.noise, self.settings, self.watch = data, scope, noise, settings, watch
        self.limits, self.filler = Limits.of(data, settings), Filler(data, scope, noise, watch)
        self.folds, self.unseen = plan(data, settings).folds, np.empty(0)
        is_ours = isinstance(settings.trainer, str)  # a user's code runs only in the user's process
        with Crew(scope.threads if is_ours else 1) as crew:
            searches = [crew.submit(self._search(own, 1)) for own, _ in self.folds]
            found = self._search(rows, 1 if self.folds else scope.threads)()
            pool, curves = self.filler.pool(found)
            self.history, self.ranking, self.pool = found.history, pool.ranking(), pool
            self.winner = self._picked(self.ranking, strictly=True)
            if self.folds and not watch.ended:
                watch.tell("Validating")
                winners = [self._picked(self.filler.pool(crew.result(each), curves)[0].ranking()) for each in searches]
                parts = [each.evaluate(data.X[held])[0] for each, (_, held) in zip(winners, self.folds, strict=True)]
                self.unseen = pooled(self.folds, parts).clip(*self.limits.ends)
                with watch.stoppable():
                    watch.check()  # the time may have run out for a helper

    def _search(self, rows: Array, threads: int) -> Callable[[], Searched]:
        scope = replace(self.scope, threads=threads)
        return partial(searched, self.data, rows, scope, self.noise, self.settings.seed, self.watch)

    def _picked(self, ranking: list[Placed], *, strictly: bool = False) -> Placed:
        """The best, or the best that comes nearest to the size that was asked for."""
        if terms := self.settings.candidate:
            sizes = sorted({each.entry.terms for each in ranking})
            if strictly and terms not in sizes:
                raise InputError(f"No candidate has {terms} terms. They have {listed(sizes, len(sizes))}.")
            return min(ranking, key=lambda each: (each.entry.terms > terms, abs(each.entry.terms - terms)))
        if units := self.scope.n_units:
            return min(
                ranking, key=lambda each: (each.entry.product_units > units, abs(each.entry.product_units - units))
            )
        return ranking[0]

    def draft(self) -> Draft:
        """As chosen and fitted without the held-out rows."""
        return self.limits.written_into(self.winner.entry.draft)

    def out_of_fold(self, folds: list[Split]) -> Array:
        return self.unseen if len(self.unseen) else np.full(len(self.data), np.nan)

    def finish(self) -> Outcome:
        some = self.data.take(some_rows(len(self.data), ROWS_TO_FIT))
        plain = self._widened(self._law(self.winner, self.data))
        law, folds = (
            self.limits.written_into(plain),
            folds_of(some, self.settings.seed) if self.settings.holdout else [],
        )
        others = {
            terms: self.limits.written_into(self._law(each, some))
            for terms, each in listing.best_of_each_size(self.ranking).items()
            if terms != self.winner.entry.terms
        }
        law = replace(
            law,
            candidates=listing.candidates(law, self.winner.entry.terms, others, some, folds),
            rivals=listing.rivals(law, self.winner, self.ranking, some),
        )
        notes, warnings = listing.origin(law, self.winner.entry), self.limits.warnings(law)
        if self.settings.units:
            from punn.fitting.dimensionless import as_a_correlation

            notes += as_a_correlation(plain, self.data.targets[0])
        if (wanted := self.scope.n_units) and self.winner.entry.product_units != wanted:
            warnings.append(
                f"The data support {self.winner.entry.product_units} of the {counted(wanted, 'unit')} asked for."
            )
        return Outcome(law, warnings, self.history, notes, partial(verdict.verdict, law, self.winner, some))

    def _law(self, placed: Placed, rows: Dataset) -> Law:
        """With its constants fitted to these rows, unless it would then lose a value or a direction."""
        entry, directions = placed.entry, self.filler.directions
        loss = placed.score.loss
        if is_only_uneven(entry.draft, self.pool.rows, placed.score):
            loss = self.noise.plain(loss.error)
        draft, loss = entry.refit(rows, loss)
        is_sound = bool(np.isfinite(predictions_of(draft, rows)).all())
        if is_sound and directions:
            before, after = (
                directions.price(predictions_of(each, replace(rows, X=directions.points)), 0)
                for each in (entry.draft, draft)
            )
            is_sound = after <= before
        draft = draft if is_sound else entry.draft
        if units := self.settings.units:
            from punn.fitting.dimensionless import in_groups

            draft = in_groups(draft, units)
        law = infer(fitted_orthogonally(draft, rows), rows, loss, adapts=self.noise.adapts)
        if not entry.form:
            return law
        law = replace(law, as_written=True, curve=entry.form.name)
        law = entry.with_better_intervals(law, rows) if entry.with_better_intervals and placed is self.winner else law
        return replace(law, derived=tuple(derived(law, *each) for each in entry.form.quantities.items()))

    def _widened(self, law: Law) -> Law:
        """A formula that was picked from many misses its own rows by less than it will miss others."""
        if not len(self.unseen) or self.winner.meets(self.data) or law.noise.is_known:
            return law
        own, unseen = (
            typical_miss(each, self.data, law.loss) for each in (predictions_of(law, self.data), self.unseen)
        )
        if not own:
            return law
        expected = own * np.sqrt((1 + len(law.parameters) / len(self.folds[0][0])) * len(self.data) / law.dof)
        return replace(law, scatter=law.scatter * float(np.clip((unseen or np.inf) / expected, 1.0, _MOST_WIDENING)))
