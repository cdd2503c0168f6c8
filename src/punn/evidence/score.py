"""How probable the rows are under a formula, with its constants and its noise paid for.

Everything is -2 ln of a probability, in units of χ², and less is better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from punn.data.dataset import Dataset
from punn.data.extremes import MOST_OUTLIERS, isolated_rows
from punn.data.replicates import FEWEST_SETTINGS, settings_of
from punn.evidence import prices
from punn.evidence.noise import EXACT, NoiseChoice, are_whole, robust_deviation
from punn.kernels.blocks import Array
from punn.training.losses import Error, Loss

_HOPELESS = 1e200  # the squared miss of a prediction that has the wrong sign for a relative one


@dataclass(frozen=True)
class Score:
    loss: Loss  # that suits the likeliest noise
    scale: float  # of that noise
    misfit: float  # -2 ln of the likelihood
    price: float  # of the constants and the noise
    outliers: tuple[int, ...] = ()  # the worst first
    settings_scatter: bool = False  # their means miss by more than their replicates explain
    saved_by_outliers: float = 0.0  # beside the total with none

    @property
    def total(self) -> float:
        return self.misfit + self.price


@np.errstate(all="ignore")
def price_of_constants(constants: ArrayLike, rows: float, unexplained: ArrayLike) -> Array:
    """What turns a likelihood into a marginal one, for a fit that leaves this share of the target's variance.

    Each constant is taken to be as large as the fit shows them to be on average, as in Hansen and Yu's gMDL. So it
    costs about the logarithm of the F statistic: little in a scattered table, and all its digits in a precise one.
    """
    share, spare, slopes = np.minimum(unexplained, 1.0), rows - np.asarray(constants), np.asarray(constants) - 1
    left = share / spare
    explained = np.where(slopes > 0, (1 - share) / np.maximum(slopes, 1e-9), left)
    marginal = np.where(
        explained >= left, spare * np.log(left) + slopes * np.log(explained), (1 - rows) * np.log(rows - 1)
    )
    price = marginal - (rows - 1) * np.log(share / rows) - np.log(share)
    return np.where(spare > 0, np.maximum(price, 1 + prices.CONSTANT * slopes), np.inf)


@dataclass(frozen=True)
class Scorer:
    """Scores predictions of a target. The target is held in multiples of `unit`, and predictions are divided by it."""

    target: Array
    precisions: Array
    choice: NoiseChoice
    settings: Array | None = None  # a number for each row, which replicates share
    independence: float = 1.0  # what a row is worth beside an independent one
    unit: float = 1.0
    suspects: Array | None = None  # which rows have an input like a slip of the pen
    counting_variance: float = 0.0  # of a row of precision 1, if the rows are whole counts or shares of whole trials

    @classmethod
    def of(cls, rows: Dataset, choice: NoiseChoice, independence: float = 1.0) -> "Scorer":
        """Where all inputs are categories, new rows come at the same settings, whose scatter is then no noise."""
        settings, has_numbers = settings_of(rows), not all(column.is_level for column in rows.columns)
        replicated = settings if has_numbers and 1 < settings.max() + 1 < len(rows) else None
        target, choice = rows.y / rows.size, choice.in_units_of(rows.size)
        suspects, counting = isolated_rows(rows.X), counting_variance(rows)
        return cls(target, rows.precisions, choice, replicated, independence, rows.size, suspects, counting)

    @np.errstate(all="ignore")
    def __call__(self, predictions: Array, error: Error, constants: float, *, is_product: bool = False) -> Score:
        """With outliers or without, and with a scatter of the settings or without, whichever is likeliest."""
        if not np.isfinite(predictions).all():
            return Score(self.choice.start(error), np.inf, np.inf, np.inf)
        misses = self.choice.plain(error).misses(predictions / self.unit, self.target)
        squares = np.fmin(misses**2 * self.precisions, _HOPELESS) + self._floor(error)
        if self.choice.tails == "huber":
            best = self._huber(squares, error, constants)
        else:
            splits = [np.empty(0, int), *self._outliers(squares, error)]
            scores = [each for far in splits for each in self._normal(misses, squares, far, error, constants)]
            best = min(scores, key=lambda each: each.total)
            if best.outliers:
                with_none = min(each.total for each in scores if not each.outliers)
                best = replace(best, saved_by_outliers=with_none - best.total)
        if error == "relative":
            price = prices.RELATIVE - prices.A_DECADE * self._decades - prices.OF_A_PRODUCT * is_product
            return replace(best, price=best.price + max(price, self._for_leaving_least_squares))
        loss = best.loss.for_target_times(self.unit)
        price = best.price + prices.COUNTED * loss.is_counted
        return replace(best, loss=loss, scale=best.scale * loss.unit(self.unit), price=price)

    def _normal(
        self, misses: Array, squares: Array, outliers: Array, error: Error, constants: float
    ) -> Iterator[Score]:
        """The other rows have normal noise: alone, and on top of a scatter of their settings."""
        kept = np.ones(len(squares), bool)
        kept[outliers] = False
        rows, weights, worth = len(squares) - len(outliers), self.precisions[kept], self.independence
        values, floor = self._values[error][kept], self._floor(error)
        deviations = values - weights @ values / weights.sum()
        unexplained, total = squares[kept].sum(), weights @ deviations**2 + rows * floor
        scale = float(np.sqrt(unexplained / rows))
        loss = self.choice.robust(error, scale) if len(outliers) else self.choice.plain(error)
        shared_misfit = self._densities[error][kept].sum() + self._as_outliers[outliers].sum()
        for_outliers = worth * self._outlier_prices[outliers].sum()

        def scored(deviance: Array, price: Array) -> Score:
            misfit = float(worth * (shared_misfit + deviance))
            return Score(loss, scale, misfit, float(for_outliers + price), tuple(outliers.tolist()))

        for_constants = price_of_constants(constants, worth * rows, unexplained / total)
        least = self.counting_variance if loss.is_counted else 0.0  # counts cannot scatter by less
        if least:
            yield scored(unexplained / least + rows * np.log(2 * np.pi * least), for_constants + prices.KNOWN_SCATTER)
        if unexplained >= rows * least:
            yield scored(_deviance(unexplained, rows), for_constants)
        if self.settings is None:
            return
        codes = self.settings[kept]
        count, between = len(np.unique(codes)), _between_settings(misses[kept], weights, codes)
        between, within = between + count * floor, max(unexplained - between, rows * floor, (rows - count) * least)
        if (
            constants < count < rows
            and unexplained >= rows * least
            and between / (count - constants) > within / (rows - count)
        ):
            share = between / _between_settings(deviations, weights, codes)
            price = price_of_constants(constants, max(worth * count, constants + 1), share) + prices.SETTINGS_SCATTER
            deviance = _deviance(between, count) + _deviance(within, rows - count)
            yield replace(scored(deviance, price), settings_scatter=True)

    def _outliers(self, squares: Array, error: Error) -> Iterator[Array]:
        """The worst rows, if it is cheaper to say that they have nothing to do with the formula."""
        rows, most = len(squares), int(MOST_OUTLIERS * len(squares))
        if not self.choice.resists(error) or not most or not self._spread:
            return
        order = np.argsort(-squares, kind="stable")
        left, counts = np.cumsum(squares[order][::-1])[::-1][: most + 1], np.arange(most + 1)
        worst = order[:most]
        costs = np.cumsum(
            [0.0, *(self._as_outliers[worst] - self._densities[error][worst] + self._outlier_prices[worst])]
        )
        if count := int(np.argmin(_deviance(left, rows - counts) + costs)):
            yield order[:count]

    def _huber(self, squares: Array, error: Error, constants: float) -> Score:
        sizes, rows = np.sqrt(squares), len(squares)
        scale = robust_deviation(sizes)
        loss = self.choice.robust(error, scale)
        variance = loss.weigh(sizes)[0].mean() * max(1.0, scale / loss.knee)  # on the scale of a square
        misfit = self.independence * (self._densities[error].sum() + _deviance(rows * variance, rows))
        unexplained = variance / (self._values[error].var() + self._floor(error))
        return Score(loss, scale, misfit, float(price_of_constants(constants, self.independence * rows, unexplained)))

    @cached_property
    def _values(self) -> dict[Error, Array]:
        """The target on the scale on which each kind of error is even."""
        return {error: self.choice.plain(error).evened(self.target) for error in self.choice.errors}

    @cached_property
    def _densities(self) -> dict[Error, Array]:
        """What makes the misses' density one of the target itself, so that all kinds of noise can be compared."""
        spreads = {error: _spreads_at(self.target, self.choice.plain(error)) for error in self.choice.errors}
        return {error: 2 * np.log(np.abs(each)) - np.log(self.precisions) for error, each in spreads.items()}

    @cached_property
    def _decades(self) -> float:
        return float(np.ptp(self._values["relative"]) / np.log(10))

    @cached_property
    def _for_leaving_least_squares(self) -> float:
        """A share of what relative noise would gain in misfit if the scatter did grow in full proportion.

        Real scatter often grows more slowly, and a relative fit then gives up the largest rows for the smallest.
        Least squares is safe there, if its sum of squares rests on more than a few rows.
        """
        squares = self.target**2
        gain = len(squares) * max(0.0, np.log(squares.mean()) - 2 * self._values["relative"].mean())
        rests_on = squares.sum() ** 2 / (squares @ squares)
        return float(prices.PROPORTION * self.independence * gain * max(0.0, 1 - FEWEST_SETTINGS / rests_on))

    @cached_property
    def _spread(self) -> float:
        return robust_deviation(self.target - np.median(self.target))

    @cached_property
    def _as_outliers(self) -> Array:
        """Each row's misfit under a Cauchy distribution about the median, which knows nothing of the inputs."""
        return 2 * np.log(np.pi * (self._spread + (self.target - np.median(self.target)) ** 2 / self._spread))

    @cached_property
    def _outlier_prices(self) -> Array:
        """A suspect needs no pointing out."""
        each = np.full(len(self.target), prices.outlier(len(self.target)))
        return each if self.suspects is None else each * ~self.suspects

    @cached_property
    def _variance(self) -> float:
        return max(float(self.target.var()), EXACT * float(np.mean(self.target**2))) or 1.0

    def _floor(self, error: Error) -> float:
        """A squared miss that is only rounding."""
        return EXACT**2 * Loss(error).unit(self._variance)


def counting_variance(rows: Dataset) -> float:
    """It is 0 unless each target times its weight is a count, as a rate times its exposure is."""
    weights = rows.precisions * rows.precision_unit
    if rows.y.max() > 1 and are_whole(rows.y):  # these are no rates, so any weights are only ratios
        return float(np.allclose(weights, 1))
    counts = rows.y * weights
    return 1 / rows.precision_unit if counts.max() > 0.5 and are_whole(counts) else 0.0


def _spreads_at(target: Array, loss: Loss) -> Array:
    """A count of none has the spread of a sixth of the least count, as in Nelder and Pregibon's quasi-likelihood."""
    if not loss.is_counted:
        return loss.spread(target)
    top = loss.knee if loss.error == "shares" else np.inf
    distances = np.minimum(target, top - target)
    margin = distances[distances > 0].min(initial=loss.knee) / 6
    return loss.spread(target.clip(margin, top - margin))


def _between_settings(values: Array, weights: Array, codes: Array) -> float:
    """The part of the weighted sum of squares that lies in the settings' means."""
    return np.nansum(np.bincount(codes, weights * values) ** 2 / np.bincount(codes, weights))


def _deviance(squares: ArrayLike, rows: ArrayLike) -> Array:
    """Of normal misses with this sum of squares, at their likeliest variance."""
    return np.multiply(rows, np.log(2 * np.pi * np.divide(squares, rows)) + 1)
