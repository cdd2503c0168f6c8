"""A summation network that needs no tuning: scaled, sized, regularised and averaged from the data."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from punn.arrays import Array
from punn.checks import whole_number
from punn.dataset import Dataset
from punn.errors import InputError, counted
from punn.fitting.bench import Bench, descent_for, history_of, numeric_features, standardised
from punn.fitting.settings import Settings
from punn.formula.evaluation import Evaluator
from punn.layers import Ensemble, Layer
from punn.loop import Budget, Result
from punn.model import Model
from punn.networks import SumNetwork
from punn.runs import generator
from punn.threads import thread_count
from punn.trainers import BayesianRegularisation, LevenbergMarquardt, resolve
from punn.trainers.chain import FEW_WEIGHTS
from punn.watch import Watch

_LADDER = ((4,), (10,), (10, 8), (16, 12))  # sizes tried in turn, while each does clearly better
_WIDE_LADDER = ((16,), (64,))  # for inputs too many for a second-order trainer
_NAMED_TRAINER_SIZE = (15,)
_CHOOSING_ROWS, _REFITTING_ROWS = 10_000, 100_000
_MOST_MEMBERS, _BAYES_EPOCHS = 8, 120
_WORK = 1.8e11  # multiplications for the members of an average, about three seconds' worth


@dataclass
class _Trained:
    """Networks of one shape. `stages` are the runs behind the first of them."""

    network: SumNetwork
    decay: float | None = None  # None for Bayesian regularisation
    weights: Array = field(default_factory=lambda: np.empty((0, 0)))
    stages: list[Result] = field(default_factory=list)


class MLPLearner:
    def __init__(self, data: Dataset, settings: Settings, watch: Watch) -> None:
        self.data, self.settings, self.watch = data, settings, watch
        self.features, self.notices = numeric_features(data, every_level=True), data.varying()[1]
        X, *self.input_scaling = standardised(Evaluator(self.features, data.columns)(data.X).T, data.weights)
        self.output_scaling: list[Array]
        Y, *self.output_scaling = (
            (data.Y, np.zeros(1), np.ones(1)) if data.classes else standardised(data.Y, data.weights)
        )
        self.bench = Bench.of(data, X, Y, generator(settings.seed, 1), watch, thread_count(settings.n_jobs))
        if len(data.targets) > 1:
            self.bench.spreads = self.output_scaling[1]
        self.loss_unit = float(np.mean(self.output_scaling[1] ** 2))
        self.epochs = None if settings.epochs is None else whole_number("epochs", settings.epochs)
        self.goal = settings.goal / self.loss_unit
        self.trainer = None if settings.trainer == "auto" else resolve(settings.trainer)
        self.named = self.trainer is not None and (
            bool(data.classes) or not isinstance(self.trainer, BayesianRegularisation)
        )
        self.stopping_rows = np.empty(0, int)

    def choose(self, rows: Array) -> Model:
        some = rows if self.named else self.bench.rng.permutation(rows)[:_CHOOSING_ROWS]
        self.share = 1.0 if len(some) == len(self.data) else 0.8  # of the epochs; the refit gets the rest
        self.trained = self._by_named_trainer(some) if self.named else self._multiplied(self._sized(some), some)
        return self._model()

    def refit(self) -> Model:
        trained, rows = self.trained, np.setdiff1d(np.arange(len(self.data)), self.stopping_rows)
        if self.share == 1 or self.watch.ended:
            return self._model()
        if self.named:
            results = self._descend(trained.network, rows, trained.weights, 0.2)
            trained.weights = results[0].weights[None]
        else:
            rows = self.bench.rng.permutation(rows)[:_REFITTING_ROWS]
            share = 0.2 * min(1.0, max(0.3, _CHOOSING_ROWS / len(rows)))
            results, trained.weights = self._regularised(trained.network, rows, trained.weights, trained.decay, share)
        trained.stages.append(results[0])
        return self._model()

    def _network(self, hidden: object) -> SumNetwork:
        if isinstance(hidden, str):
            raise InputError(f"hidden_layer_sizes must be 'auto' or numbers of units, not {hidden!r}.")
        return SumNetwork(len(self.features), hidden, self.bench.Y.shape[1], self.settings.activation)  # type: ignore[arg-type]

    def _budget(self, usual: int, share: float) -> Budget:
        return Budget(round(share * (self.epochs or usual * max(1.0, self.settings.effort))), goal=self.goal)

    @property
    def _size_is_ours(self) -> bool:
        return isinstance(self.settings.hidden_layer_sizes, str) and self.settings.hidden_layer_sizes == "auto"

    def _by_named_trainer(self, rows: Array) -> _Trained:
        """One run, stopped early on a share of the rows as fitnet does, unless there is a goal to reach."""
        network = self._network(_NAMED_TRAINER_SIZE if self._size_is_ours else self.settings.hidden_layer_sizes)
        if not self.goal and len(rows) >= 20:
            self.stopping_rows = self.bench.rng.permutation(rows)[: round(0.15 * len(rows))]
        results = self._descend(network, np.setdiff1d(rows, self.stopping_rows), 1, self.share)
        return _Trained(network, None, results[0].weights[None], results)

    def _descend(self, network: SumNetwork, rows: Array, starts: Array | int, share: float) -> list[Result]:
        assert self.trainer
        second_order = isinstance(self.trainer, LevenbergMarquardt)
        validation = (self.stopping_rows, 20 if second_order else 500) if len(self.stopping_rows) else None
        decay = 1e-3 * _decayed(network) if self.data.classes else None
        budget = self._budget(1000 if second_order else 3000, share)
        return self.bench.train(network, rows, self.trainer, budget, starts, decay, validation)

    def _sized(self, rows: Array) -> _Trained:
        """Climb the ladder of sizes while cross-validation improves."""
        if self._size_is_ours:
            ladder = [network for network in map(self._network, _LADDER) if network.size <= FEW_WEIGHTS]
            ladder = ladder if len(ladder) > 1 else [self._network(hidden) for hidden in _WIDE_LADDER]
        else:
            ladder = [self._network(self.settings.hidden_layer_sizes)]
        folds, best, lowest, misses = self.bench.folds(rows), _Trained(ladder[0]), np.inf, 0
        for network in ladder:
            self.watch.tell(f"Trying a {'-'.join(map(str, network.sizes))} network")
            if self.data.classes or (network.size > FEW_WEIGHTS and not self.trainer):
                score, decay = self.bench.choose_decay(network, folds, _decayed(network), best.decay or 0.5)
            elif len(ladder) > 1:
                score, decay = (float(np.mean([self._loss_of_an_average(network, *fold) for fold in folds[:3]])), None)
            else:
                break
            needed = 0.99 if 2 * network.size <= len(rows) * network.outputs else 0.5  # few rows flatter a large one
            if network is ladder[0] or (score < needed * lowest and not self.watch.ended):
                best, lowest, misses = _Trained(network, decay), score, 0
            else:
                misses += 1
            if self.watch.ended or lowest < 1e-10 or misses >= (1 if len(rows) < 50 or self.data.classes else 2):
                break
        return best

    def _loss_of_an_average(self, network: SumNetwork, rows: Array, held: Array) -> float:
        """From two networks: their disagreement is variance, most of which a larger average removes."""
        self._start(trained := _Trained(network), rows, 2, 0.7)
        outputs = network.predict(trained.weights[[0, -1]], self.bench.X[held]).reshape(2, len(held), -1)
        first, second = outputs - self.bench.Y[held]
        losses = first * second + (first - second) ** 2 / (2 * _MOST_MEMBERS)
        return float(np.average(losses.mean(axis=1), weights=self.bench.weights[held]))

    def _start(self, trained: _Trained, rows: Array, count: int, share: float) -> None:
        """Train from `count` random starts, best first, and drop those that end far worse than most."""
        network, first = trained.network, []
        starts: Array | int = count
        if trained.decay is None:  # estimating the decay from a random start can flatten the network
            budget, decay = self._budget(_BAYES_EPOCHS, 0.1), 1e-3 * _decayed(network)
            first = self.bench.train(network, rows, descent_for(network)[0], budget, count, decay)
            starts, share = np.array([result.weights for result in first]), share - 0.1
        results, weights = self._regularised(network, rows, starts, trained.decay, share)
        losses = np.array([result.loss for result in results])
        order = np.argsort(losses, kind="stable")
        trained.weights = weights[order[losses[order] <= 3 * np.quantile(losses, 0.3, method="lower")]]
        trained.stages = [*first[order[0] : order[0] + 1], results[order[0]]]

    def _regularised(
        self, network: SumNetwork, rows: Array, starts: Array | int, decay: float | None, share: float
    ) -> tuple[list[Result], Array]:
        if decay is None:
            trainer = self.trainer or BayesianRegularisation(
                mu=1.0, decrease=0.2, increase=4.0, tolerance=1e-5, min_gradient=0.0
            )
            epochs = _BAYES_EPOCHS * int(
                np.clip(3e7 / (len(rows) * network.size**2), 1, 5)
            )  # more where they are cheap
            results = self.bench.train(network, rows, trainer, self._budget(epochs, share), starts)
            return results, np.array([result.final_weights for result in results])
        trainer, epochs = descent_for(network)
        results = self.bench.train(
            network, rows, trainer, self._budget(2 * epochs, share), starts, decay * _decayed(network)
        )
        return results, np.array([result.weights for result in results])

    def _multiplied(self, trained: _Trained, rows: Array) -> _Trained:
        """As many networks of the chosen shape as the work allows: to average, or to pick the best from."""
        if self.watch.ended and self.bench.finished:
            network, result = self.bench.finished
            return _Trained(cast(SumNetwork, network), trained.decay, result.final_weights[None], [result])
        network, effort = trained.network, self.settings.effort
        per_row = network.size * (network.size * _BAYES_EPOCHS if network.size <= FEW_WEIGHTS else 2e4)
        affordable = _WORK * effort / (len(rows) * network.outputs * per_row)
        count = max(1, int(min(_MOST_MEMBERS * effort if self._size_is_ours else 3, affordable)))
        self.watch.tell(f"Training {counted(count, 'network')}")
        self._start(trained, rows, count, self.share)
        trained.weights = trained.weights if self._size_is_ours else trained.weights[:1]
        return trained

    def _model(self) -> Model:
        data, trained = self.data, self.trained
        ensemble = Ensemble(tuple(self.features), tuple(self._unscaled(weights) for weights in trained.weights))
        if self.named:
            method = f"the trainer {self.settings.trainer}" + (
                ", stopped early by validation" if len(self.stopping_rows) else ""
            )
        else:
            method = "Bayesian regularisation" if trained.decay is None else f"a weight decay of {trained.decay:g}"
        subject = f"The mean of {len(trained.weights)} networks" if len(trained.weights) > 1 else "One network"
        return Model(
            data.columns,
            data.targets,
            data.classes,
            network=ensemble,
            notes=(f"{subject} of shape {ensemble.shape}, trained with {method}.",),
            warnings=tuple(self.notices),
            history=history_of(trained.stages, self.loss_unit),
            stop_reason=str(trained.stages[-1].stop_reason),
        )

    def _unscaled(self, weights: Array) -> tuple[Layer, ...]:
        """The layers with the scaling of inputs and outputs folded in."""
        network = self.trained.network
        layers = network.unpack(weights.copy())
        (input_means, input_spreads), (output_means, output_spreads) = self.input_scaling, self.output_scaling
        layers[0][:, :-1] /= input_spreads
        layers[0][:, -1] -= (layers[0][:, :-1] * input_means).sum(axis=1)
        layers[-1] *= np.reshape(output_spreads, (-1, 1))
        layers[-1][:, -1] += output_means
        return tuple(
            Layer(name, tuple(map(tuple, rows.tolist())))
            for name, rows in zip(network.activations, layers, strict=True)
        )


def _decayed(network: SumNetwork) -> Array:
    """How strongly each weight decays. Biases hardly do."""
    strengths = np.ones(network.size)
    for layer in network.unpack(strengths):
        layer[:, -1] = 0.01
    return strengths
