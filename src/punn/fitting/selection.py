"""Which formula one target gets: the search's, a shrunken rival, the mean, or a named curve."""

from dataclasses import dataclass, field
from functools import cached_property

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
from punn.training.losses import SQUARED, Loss
from punn.training.noise import NoiseChoice
from punn.training.runs import generator
from punn.training.watch import Watch

SOME_ROWS = 3000  # enough for all but the chosen formula's last fit
_SUITS_ANY_FORMULA = {"effort", "holdout", "seed", "time_limit", "n_jobs", "absolute_sigma", "derive"}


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
        self.found, wanted = self._discover(self.rows), self.settings.candidate
        if wanted and wanted not in self.found.front:
            raise InputError(f"No candidate has {wanted} terms. They have {listed(list(self.found.front), 30)}.")
        self.own = self.data.take(self.rows[some_rows(len(self.rows), SOME_ROWS)])
        asked = self.settings.changed().keys() - _SUITS_ANY_FORMULA
        if asked and not (asked == {"loss"} and self.settings.loss == "squared"):  # a rival would ignore it
            return
        if len(self.data) <= SMALL_TABLE:
            self._hold_contest()
        if not self.found.chosen.exact:
            with self.watch.stoppable():
                draft, loss = self.formula(self.own)
                self.curves = named.as_good_as(draft, self.own, loss, self.watch)
                self.curve = named.to_prefer(self.curves, draft, self.own)

    def _discover(self, rows: Array) -> Discovery:
        return discover(self.data, rows, self.scope, self.noise, generator(self.settings.seed, 1), self.watch)

    def _hold_contest(self) -> None:
        if self.watch.ended or not (folds := folds_of(self.own, self.settings.seed)):
            return
        self.watch.tell("Validating")
        usable = self.scope.usable
        in_folds = [Entrants.of(self._discover(self.rows[rows]), self.own.take(rows), usable) for rows, _ in folds]
        if not self.watch.ended:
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
        entrants = Entrants.of(self.found, rows, self.scope.usable)
        return (entrants.rival if self.winner == RIVAL else entrants.mean).draft(rows), SQUARED

    def draft(self) -> Draft:
        """As chosen and fitted without the held-out rows."""
        return self.curve.draft if self.curve else self.formula(self.own)[0]

    def out_of_fold(self, folds: list[Split]) -> Array:
        if self.contest:
            return self.unseen
        searches = [(self._discover(rows), self.data.take(held)) for rows, held in folds]
        return pooled(folds, [found.predictions([self._picked_in(found)], held)[0] for found, held in searches])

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
