"""On a small table, the whole search against the mean and a shrunken rival, on rows that none of them has seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from punn.data.dataset import Dataset
from punn.data.replicates import FEWEST_SETTINGS, independence, settings_of, units_of
from punn.data.splits import Split
from punn.fitting.inference import predictions_of
from punn.fitting.rivals import Rival, best_rival, mean_of
from punn.fitting.validation import pooled
from punn.kernels.blocks import Array
from punn.search.discovery import Discovery

SEARCH, RIVAL, MEAN = range(3)

_CHANCE = 2.0  # in χ², by which a rival must beat the search, and either of them the mean
_OWN_ROWS = 0.368  # the weight of the error on the fitted rows, as in the .632 bootstrap: folds alone are gloomy
_ALIKE = 0.15  # of the mean squared miss, within which two formulas are the same curve
_PRECISE = 0.01  # of the variance. A formula that leaves less, and is no longer than the rival, stands
_SIGNIFICANT = 0.01  # strict, since the formula was picked from many
_WILD_SCALES = 8.0


@dataclass(frozen=True)
class Entrants:
    """The three, as fitted to some rows."""

    found: Discovery
    rival: Rival
    mean: Rival

    @classmethod
    def of(cls, found: Discovery, rows: Dataset, usable: Sequence[int]) -> "Entrants":
        return cls(found, best_rival(rows, usable), mean_of(rows))

    def predictions(self, rows: Dataset) -> Array:
        simple = [predictions_of(each.draft(rows), rows) for each in (self.rival, self.mean)]
        return np.vstack([self.found.predictions([self.found.chosen], rows), *simple])


@dataclass(frozen=True)
class Contest:
    data: Dataset
    final: Entrants  # fitted to all the rows
    folds: list[Split]
    in_folds: list[Entrants]

    @cached_property
    def unseen(self) -> Array:
        """Each entrant's prediction of each row, from the fold that left it out."""
        parts = [
            each.predictions(self.data.take(held)).T for each, (_, held) in zip(self.in_folds, self.folds, strict=True)
        ]
        return pooled(self.folds, parts).T

    @cached_property
    def winner(self) -> int:
        return self._winner(np.arange(len(self.data)))

    @property
    def errors(self) -> Array:
        """Root mean squares, on the unseen rows."""
        return np.sqrt(self._mean_squares(self.unseen, np.arange(len(self.data)))) * self.data.size

    def out_of_fold(self) -> Array:
        """The predictions of the whole procedure: in each fold, those of the winner of the other folds."""
        return pooled(self.folds, [self.unseen[self._winner(rows), held] for rows, held in self.folds])

    @cached_property
    def _seen(self) -> Array:
        return self.final.predictions(self.data)

    @cached_property
    def _weights(self) -> Array:
        """Wild cells, which the search has found and no model could predict, take no part."""
        noise, found = self.final.found.chosen.noise, self.final.found
        misses = noise.loss.misses(self._seen[SEARCH], self.data.y, forgiving=True) * np.sqrt(self.data.precisions)
        scale = noise.scale * (1.0 if noise.loss.error == "relative" else found.scale)
        return self.data.precisions * ((noise.loss.tails == "squared") | (np.abs(misses) < _WILD_SCALES * scale))

    @np.errstate(all="ignore")
    def _mean_squares(self, predictions: Array, rows: Array) -> Array:
        """No miss counts for more than the target's whole range, so that one pole in one fold does not decide."""
        target = self.data.y / self.data.size
        misses = np.fmin(np.abs(predictions[:, rows] / self.data.size - target[rows]), np.ptp(target))
        return misses**2 @ self._weights[rows] / self._weights[rows].sum() + 1e-300

    def _meets_few_settings(self, entrant: int) -> bool:
        """A fold of a few settings says little. So an F test on their means may show that a formula beats the mean."""
        settings, final = settings_of(self.data), self.final
        count, constants = settings.max() + 1, (final.found.chosen.constants, len(final.rival.slopes) + 1)[entrant]
        if not 1 < constants < count < min(FEWEST_SETTINGS, len(self.data)) or self.data.groups is not None:
            return False
        misses = (self._seen[[entrant, MEAN]] - self.data.y) * self._weights / self.data.size
        own, means = (
            np.sum(np.bincount(settings, each) ** 2 / (np.bincount(settings, self._weights) + 1e-300))
            for each in misses
        )
        ratio = (means - own) / (constants - 1) / (own / (count - constants) + 1e-300)
        return bool(fdtrc(constants - 1, count - constants, ratio) < _SIGNIFICANT)

    def _winner(self, rows: Array) -> int:
        if self.final.found.chosen.exact:
            return SEARCH
        evidence = (
            len(np.unique(units_of(self.data)[rows]))
            if self.data.groups is None
            else len(rows) * independence(self.data)
        )
        unseen, seen = (np.log(self._mean_squares(each, rows)) for each in (self.unseen, self._seen))
        scores = evidence * (unseen + _OWN_ROWS * (seen - unseen)) + _CHANCE * (np.arange(3) == RIVAL)
        beat_the_mean = [
            k for k in (SEARCH, RIVAL) if evidence * (unseen[MEAN] - unseen[k]) > _CHANCE or self._meets_few_settings(k)
        ]
        apart = self._mean_squares(self._seen[:1] - self._seen[1:2] + self.data.y, rows)[0]
        shorter = self.final.found.chosen.constants <= len(self.final.rival.slopes) + 1
        precise = shorter and seen[SEARCH] < seen[MEAN] + np.log(_PRECISE)
        if SEARCH in beat_the_mean and (precise or apart < _ALIKE * np.exp(seen[SEARCH])):
            return SEARCH
        return min(beat_the_mean, key=scores.__getitem__, default=MEAN)
