"""Which formula one target gets: the search's, a shrunken rival, the mean, or a named curve."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import Split, some_rows
from punn.errors import InputError, listed
from punn.fitting import named
from punn.fitting.contest import RIVAL, SEARCH, Contest, Entrants
from punn.fitting.inference import predictions_of
from punn.fitting.settings import Settings
from punn.fitting.validation import SMALL_TABLE, folds_of, pooled
from punn.kernels.blocks import Array
from punn.model.law import Draft
from punn.search.archive import Scored
from punn.search.discovery import Discovery, Scope, discover
from punn.search.helpers import Crew, Task
from punn.training.losses import SQUARED, Loss
from punn.training.noise import NoiseChoice
from punn.training.runs import generator
from punn.training.watch import Watch

SOME_ROWS = 3000  # enough for all but the chosen formula's last fit
_SUITS_ANY_FORMULA = {"effort", "holdout", "seed", "time_limit", "n_jobs", "absolute_sigma", "derive", "target_range"}


@dataclass
class Selection:
    """It is made on `rows` alone."""

    data: Dataset
    rows: Array
    scope: Scope
    noise: NoiseChoice
    settings: Settings
    watch: Watch
    contest: Contest | None = None
    curves: list[named.Curve] = field(default_factory=list)  # that fit as well
    curve: named.Curve | None = None  # if one is taken

    def __post_init__(self) -> None:
        self.own = self.data.take(self.rows[some_rows(len(self.rows), SOME_ROWS)])
        asked, wanted = self.settings.changed().keys() - _SUITS_ANY_FORMULA, self.settings.candidate
        has_rivals = not asked or (asked == {"loss"} and self.settings.loss == "squared")  # they would ignore the rest
        folds = folds_of(self.own, self.settings.seed) if has_rivals and len(self.data) <= SMALL_TABLE else []
        with Crew(self.scope.threads) as crew:
            searches = [crew.submit(self._search(self.rows[rows])) for rows, _ in folds]
            self.found = self._search(self.rows, 1 if folds else self.scope.threads)()
            if folds and not self.watch.ended:
                self.watch.tell("Validating")
                self._hold_contest(folds, self._results(crew, searches))
        if wanted and wanted not in self.found.front:
            raise InputError(f"No candidate has {wanted} terms. They have {listed(list(self.found.front), 30)}.")
        if not has_rivals:
            return
        if not self.found.chosen.exact:
            with self.watch.stoppable():
                draft, loss = self.formula(self.own)
                self.curves = named.as_good_as(draft, self.own, loss, self.watch, self.scope.threads)
                self.curve = named.to_prefer(self.curves, draft, self.own)

    def _search(self, rows: Array, threads: int = 1) -> Callable[[], Discovery]:
        scope, rng = replace(self.scope, threads=threads), generator(self.settings.seed, 1)
        return partial(discover, self.data, rows, scope, self.noise, rng, self.watch)

    def _results(self, crew: Crew, searches: list[Task[Discovery]]) -> list[Discovery]:
        found = [crew.result(each) for each in searches]
        with self.watch.stoppable():
            self.watch.check()  # the time may have run out for a helper
        return found

    def _hold_contest(self, folds: list[Split], found: list[Discovery]) -> None:
        if not self.watch.ended:
            usable, parts = self.scope.usable, [self.own.take(rows) for rows, _ in folds]
            in_folds = [Entrants.of(each, rows, usable) for each, rows in zip(found, parts, strict=True)]
            self.contest = Contest(self.own, Entrants.of(self.found, self.own, usable), folds, in_folds)

    @property
    def winner(self) -> int:
        return self.contest.winner if self.contest else SEARCH

    @property
    def picked(self) -> Scored:
        """Of the search's formulas."""
        return self._picked_in(self.found)

    def _picked_in(self, found: Discovery) -> Scored:
        return found.of_at_most(self.settings.candidate) if self.settings.candidate else found.chosen

    def formula(self, rows: Dataset, refit: bool = False) -> tuple[Draft, Loss]:
        """The winner of the contest. A simple one is fitted to these rows, and the search's only if asked."""
        if self.winner == SEARCH:
            return (self.found.refitted if refit else self.found.draft)(self.picked, rows)
        entrants = (
            self.contest.final
            if self.contest and len(rows) == len(self.own)
            else Entrants.of(self.found, rows, self.scope.usable)
        )
        return (entrants.rival if self.winner == RIVAL else entrants.mean).draft(rows), SQUARED

    def draft(self) -> Draft:
        """As chosen and fitted without the held-out rows."""
        return self.curve.draft if self.curve else self.formula(self.own)[0]

    def out_of_fold(self, folds: list[Split]) -> Array:
        if self.contest:
            return self.unseen
        is_ours = isinstance(self.settings.trainer, str)  # a user's code runs only in the user's process
        with Crew(self.scope.threads if is_ours else 1) as crew:
            found = self._results(crew, [crew.submit(self._search(rows)) for rows, _ in folds])
        held = [self.data.take(rows) for _, rows in folds]
        parts = [each.predictions([self._picked_in(each)], rows)[0] for each, rows in zip(found, held, strict=True)]
        return pooled(folds, parts)

    @cached_property
    def unseen(self) -> Array:
        """The contest's predictions, but in a fold that would have preferred a named curve, that curve's."""
        assert self.contest
        unseen = np.array(self.contest.out_of_fold())
        for entrants, (rows, held) in zip(self.contest.in_folds, self.contest.folds, strict=True) if self.curve else ():
            own, found = self.own.take(rows), entrants.found
            formula = found.draft(found.chosen, own)[0] if self.winner == SEARCH else entrants.rival.draft(own)
            if curve := named.to_prefer([each.on(own) for each in self.curves], formula, own):
                unseen[held] = predictions_of(curve.draft, self.own.take(held))
        return unseen
