"""Classification with product units: each class's score is a formula."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace

import numpy as np

from punn.arrays import Array, some_rows
from punn.dataset import Dataset
from punn.discovery.features import features_of
from punn.errors import counted
from punn.fitting.bench import Bench, descent_for, history_of, numeric_features, standardised
from punn.fitting.class_formulas import linear_scores, product_scores
from punn.fitting.settings import Settings
from punn.formula.evaluation import Evaluator
from punn.law import Draft, Law
from punn.loop import Budget, Result
from punn.model import Model
from punn.networks import ProductNetwork, SumNetwork
from punn.runs import generator
from punn.threads import thread_count
from punn.trainers import resolve
from punn.trainers.chain import FEW_WEIGHTS
from punn.watch import Watch

_UNIT_COUNTS, _STARTS, _CHOOSING_ROWS = (1, 2, 4, 8), 8, 4000
_LARGEST_EXPONENT = 6.0
_CLEAR_GAIN = 0.8  # a larger model must cut the cross-validated loss to this share, and by 0.02


class ProductClassLearner:
    """The linear score, whose units are the inputs themselves, stands unless product units do clearly better."""

    def __init__(self, data: Dataset, settings: Settings, watch: Watch) -> None:
        self.data, self.settings, self.watch = data, settings, watch
        usable, self.notices = data.varying()
        shared = (generator(settings.seed, 1), watch, thread_count(settings.n_jobs))
        self.line, self.products = _Line(data, settings, shared), _Products(data, usable, settings, shared)

    def choose(self, rows: Array) -> Model:
        some = self.line.bench.rng.permutation(rows)[:_CHOOSING_ROWS]
        self.chosen: _Scores = self.line
        folds = self.line.bench.folds(some)
        best = self.line.validate(folds) if self.settings.n_units == "auto" else np.inf
        misses = 0
        for count in _UNIT_COUNTS if isinstance(self.settings.n_units, str) else [self.settings.n_units]:
            trial = self.products.with_units(count)
            affordable = trial.network.size <= min(FEW_WEIGHTS / 3, len(some)) and misses < 2 and best > 0.02
            if self.settings.n_units == "auto" and (self.watch.ended or not affordable):
                break
            self.watch.tell(f"Trying {counted(count, 'product unit')}")
            score = trial.validate(folds)
            if best == np.inf or (score < min(_CLEAR_GAIN * best, best - 0.02) and not self.watch.ended):
                best, self.chosen, misses = score, trial, 0
            else:
                misses += 1
        self.chosen.fit(some)
        return self._model()

    def refit(self) -> Model:
        if not self.watch.ended:
            self.chosen.fit(np.arange(len(self.data)))
        return self._model()

    def _model(self) -> Model:
        data, stages = self.data, self.chosen.stages
        model = Model(
            data.columns,
            data.targets,
            data.classes,
            tuple(Law(d.expression, d.parameters, 17) for d in self.chosen.drafts()),
        )
        X = data.X[some_rows(len(data), 2000)]
        chances = model.probabilities(model.outputs(X))
        for digits in range(3, 17):  # until the short formulas give the same probabilities
            shorts = [replace(law, digits=digits).short for law in model.laws]
            if np.abs(model.probabilities(Evaluator(shorts, data.columns)(X).T) - chances).max() < 0.01:
                break
        return replace(
            model,
            laws=tuple(replace(law, digits=digits) for law in model.laws),
            notes=(f"{self.chosen.description}, with a weight decay of {self.chosen.decay:g}.",),
            warnings=tuple(self.notices),
            history=history_of(stages, 1.0),
            stop_reason=str(stages[-1].stop_reason),
        )


class _Scores(ABC):
    """What the two kinds of class score share: a network, its decay, and fitting it."""

    network: ProductNetwork | SumNetwork
    bench: Bench
    settings: Settings
    decayed: Array
    description: str
    bounds: tuple[Array, Array] | None = None
    starts = 1
    decay = 0.5
    stages: list[Result]

    @abstractmethod
    def drafts(self) -> list[Draft]: ...

    def validate(self, folds: list[tuple[Array, Array]]) -> float:
        score, self.decay = self.bench.choose_decay(
            self.network, folds, self.decayed, self.decay, starts=self.starts, bounds=self.bounds
        )
        return score

    def best_run(self, rows: Array, starts: Array | int, bounds: tuple[Array, Array] | None) -> Result:
        trainer, epochs = descent_for(self.network)
        if isinstance(starts, int) and self.settings.trainer != "auto":
            trainer, epochs = resolve(self.settings.trainer), 500
        results = self.bench.train(
            self.network, rows, trainer, Budget(2 * epochs), starts, self.decay * self.decayed, None, bounds
        )
        return min(results, key=lambda result: result.loss)

    def fit(self, rows: Array) -> None:
        self.stages.append(
            self.best_run(rows, self.stages[-1].weights[None] if self.stages else 3 * self.starts, self.bounds)
        )


class _Line(_Scores):
    description = "Linear scores, since product units did not validate clearly better"

    def __init__(self, data: Dataset, settings: Settings, shared: tuple[np.random.Generator, Watch, int]) -> None:
        self.features, self.settings, self.stages = numeric_features(data, every_level=False), settings, []
        self.taken = [column.name for column in data.columns]
        X, self.means, self.spreads = standardised(Evaluator(self.features, data.columns)(data.X).T, data.weights)
        self.bench = Bench.of(data, X, data.Y, *shared)
        self.network = SumNetwork(len(self.features), (), self.bench.Y.shape[1])
        self.decayed = np.tile([*np.ones(len(self.features)), 1e-4], self.network.outputs)

    def drafts(self) -> list[Draft]:
        weights = self.stages[-1].weights.reshape(self.network.outputs, -1)
        return linear_scores(weights, self.features, self.means, self.spreads, self.taken)


class _Products(_Scores):
    """Inputs are divided by their typical size. One with zeros but no negative values enters shifted."""

    def __init__(
        self, data: Dataset, usable: list[int], settings: Settings, shared: tuple[np.random.Generator, Watch, int]
    ) -> None:
        items = features_of(data.X, data.columns, usable, waves=False, shifts=True).items
        self.items = [
            item
            for before, item in zip([None, *items], items, strict=False)
            if item.signed or (item.smooth and not (item.kind == "shifted" and before and before.signed))
        ]
        self.settings, self.taken = settings, [column.name for column in data.columns]
        X = Evaluator([item.expression for item in self.items], data.columns)(data.X).T
        X = np.where([item.kind == "indicator" for item in self.items], np.exp(X.clip(0, 1)), X)
        X *= [-1.0 if item.high < 0 else 1.0 for item in self.items]
        self.sizes = np.abs(X).mean(axis=0)
        self.bench = Bench.of(data, X / self.sizes, data.Y, *shared)

    def with_units(self, count: int) -> "_Products":
        result = copy(self)
        result.network = network = ProductNetwork(len(self.items), count, self.bench.Y.shape[1], False, True, 1.5)
        result.stages, result.decay, result.starts = [], 0.02, max(2, round(_STARTS * self.settings.effort))
        result.decayed, low, high = (
            np.ones(network.size),
            np.full(network.size, -np.inf),
            np.full(network.size, np.inf),
        )
        network.unpack(result.decayed)[0][:] = 3.0
        network.unpack(result.decayed)[1][:, -1] = 0.01
        # No negative power of an input that passes through zero.
        network.unpack(low)[0][:] = [0.0 if item.signed else -_LARGEST_EXPONENT for item in self.items]
        network.unpack(high)[0][:] = _LARGEST_EXPONENT
        result.bounds, result.description = (low, high), counted(count, "product unit")
        return result

    def fit(self, rows: Array) -> None:
        first = not self.stages
        super().fit(rows)
        if first:
            self._round(rows)

    def _round(self, rows: Array) -> None:
        """Fix the exponents that lie nearest to whole numbers, as many as cost little loss."""
        assert self.bounds
        current, exponents = self.stages[-1], ~self.network.linear
        nearest = np.rint(current.weights)
        for reach in (0.5, 0.3, 0.15, 0.05):
            fixed = exponents & (np.abs(current.weights - nearest) <= reach)
            bounds = np.where(fixed, nearest, self.bounds[0]), np.where(fixed, nearest, self.bounds[1])
            trial = self.best_run(rows, current.weights[None], bounds)
            if (trial.loss - current.loss) * len(rows) <= fixed.sum():
                self.stages.append(trial)
                self.bounds = bounds
                return

    def drafts(self) -> list[Draft]:
        assert isinstance(self.network, ProductNetwork)
        return product_scores(*self.network.unpack(self.stages[-1].weights), self.items, self.sizes, self.taken)
