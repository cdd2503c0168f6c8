"""Training and cross-validating networks on the scaled columns of a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from punn.data import splits
from punn.data.dataset import Dataset
from punn.data.splits import Split
from punn.fitting.validation import FOLDS
from punn.formula.evaluation import Evaluator
from punn.formula.expression import Expr, leaf
from punn.kernels.blocks import Array
from punn.networks import Network, SumNetwork
from punn.trainers import LevenbergMarquardt, ScaledConjugateGradient, Trainer
from punn.trainers.chain import FEW_WEIGHTS
from punn.training.loop import Budget, Loop, Result, Validation
from punn.training.losses import SQUARED, Loss
from punn.training.objective import NetworkObjective
from punn.training.runs import Runs, seed_from
from punn.training.watch import Watch

_DECAYS = (3.0, 0.5, 0.1, 0.02, 0.003, 0.0003)  # of the squared weights, against the summed loss
BIAS_DECAY = 0.01  # of that of the other weights
_ROWS_FOR_ONE_FOLD = 2000


def numeric_features(data: Dataset, *, every_level: bool) -> tuple[list[Expr], Array]:
    """Each input that varies, with a category as a 0/1 column per level, or per level but the first. And their rows."""
    features = []
    for column in data.columns:
        levels = [leaf("level", (column.name, level)) for level in column.levels[0 if every_level else 1 :]]
        features += (levels or [leaf("input", column.name)]) if column.low < column.high else []
    return features, Evaluator(features, data.columns)(data.X).T


def descent_for(network: Network) -> tuple[Trainer, int]:
    """A trainer for a decayed loss, and its epochs: second order while the weights are few."""
    if network.size <= FEW_WEIGHTS:
        return LevenbergMarquardt(mu=1.0, increase=4.0, tolerance=3e-4), 60
    return ScaledConjugateGradient(), 400


@dataclass
class NetworkFitter:
    """`data` holds what a network takes and gives. Two classes have one output, the log-odds of the second."""

    data: Dataset
    rng: np.random.Generator
    watch: Watch
    threads: int
    spreads: Array | None = None  # of several targets, whose common loss is then reported in their own units
    finished: tuple[Network, Result] | None = None  # the last run that was not cut short, to fall back on

    def __post_init__(self) -> None:
        self.data = replace(self.data, precisions=self.data.precisions / self.data.precisions.mean())
        self.targets = self.data.Y[:, 1:] if len(self.data.classes) == 2 else self.data.Y
        self.loss = Loss("classes") if self.data.classes else SQUARED

    def objective(self, network: Network, rows: Array, decay: Array | None = None, unit: Any = 1.0) -> NetworkObjective:
        X, Y, precisions = self.data.X[rows], self.targets[rows] * unit, self.data.precisions[rows]
        return NetworkObjective(network, X, Y, loss=self.loss, precisions=precisions, decay=decay, threads=self.threads)

    def train(
        self,
        network: Network,
        rows: Array,
        trainer: Trainer,
        budget: Budget,
        starts: Array | int = 1,
        decay: Array | None = None,
        validation: tuple[Array, float] | None = None,
        bounds: tuple[Array, Array] | None = None,
    ) -> list[Result]:
        """From given weights or a number of random ones. `validation` is (rows, patience)."""
        count = starts if isinstance(starts, int) else len(starts)
        runs = Runs(self.objective(network, rows, decay), count, seed_from(self.rng), bounds=bounds)
        judge = validation and Validation(self.objective(network, validation[0]), runs, validation[1])
        unscaled = self._unscaled_loss(network, rows)
        loop = Loop(runs, budget, judge, unscaled, self.watch.check, goal_on_test=unscaled is not None)
        weights = runs.draw(1)[:, 0] if isinstance(starts, int) else starts.copy()
        if bounds is not None:  # mirrored, since a start on its bound tends to stay there
            weights = np.where(bounds[0] == 0, np.abs(weights), weights).clip(*bounds)
        with self.watch.stoppable():
            loop.run(trainer, weights)
        results = loop.results()
        if not (self.watch.ended and self.finished):
            self.finished = network, results[0]
        return results

    def _unscaled_loss(self, network: Network, rows: Array) -> Callable[[Array, Array], Array] | None:
        """The mean squared error of the targets as they were, over their mean variance."""
        if self.spreads is None or not isinstance(network, SumNetwork):
            return None
        shares, factors = self.spreads / np.sqrt(np.mean(self.spreads**2)), np.ones(network.size)
        network.unpack(factors)[-1][:] = shares[:, None]
        objective = self.objective(network, rows, unit=shares)
        return lambda weights, which: objective.losses(weights * factors, which)

    def folds(self, rows: Array) -> list[Split]:
        """Many rows need only one."""
        folds = splits.folds(self.data.take(rows), FOLDS, self.rng)[: 1 if len(rows) > _ROWS_FOR_ONE_FOLD else None]
        return [(rows[rest], rows[held]) for rest, held in folds]

    def cross_validate(self, network: Network, folds: Sequence[Split], fit: Callable[[Array], Array]) -> float:
        """The mean loss on each fold of the weights that `fit` finds without it."""
        losses = [self.objective(network, held).losses(fit(rest)[None], np.arange(1))[0] for rest, held in folds]
        return float(np.nan_to_num(np.mean(losses), nan=np.inf, posinf=np.inf))

    def choose_decay(
        self, network: Network, folds: Sequence[Split], decayed: Array, start: float = 0.5, **options: Any
    ) -> tuple[float, float]:
        """Walk from `start` along the decays while the cross-validated loss falls. Returns (loss, decay)."""
        trainer, epochs = descent_for(network)

        def score(decay: float) -> tuple[float, float]:
            def fit(rows: Array) -> Array:
                results = self.train(network, rows, trainer, Budget(epochs), decay=decay * decayed, **options)
                return min(results, key=lambda result: result.loss).weights

            return self.cross_validate(network, folds, fit), decay

        best = score(start)
        for path in ([d for d in _DECAYS if d < start], [d for d in _DECAYS if d > start][::-1]):
            for decay in path if best[1] == start else ():
                if self.watch.ended or not (trial := score(decay))[0] < best[0] - 1e-3 * best[0] - 1e-4:
                    break
                best = trial
        return best


def history_of(results: Sequence[Result], scale: float) -> tuple[tuple[int, float], ...]:
    """The learning curve of runs that followed one another."""
    history, before = list[tuple[int, float]](), 0
    for result in results:
        losses = result.test_history if len(result.test_history) else result.history
        history += zip((result.evaluation_history + before).tolist(), (losses * scale).tolist(), strict=False)
        before += result.evaluations
    return tuple(point for point in history if np.isfinite(point[1]))
