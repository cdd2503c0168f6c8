"""A summation network that needs no tuning: scaled, sized, regularised and averaged from the data."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from punn.data import splits
from punn.data.checks import whole_number
from punn.data.dataset import Dataset
from punn.data.splits import Scaling
from punn.errors import InputError, counted
from punn.evidence.noise import EXACT
from punn.fitting.learner import Choice
from punn.fitting.network_fitter import BIAS_DECAY, NetworkFitter, descent_for, history_of, numeric_features
from punn.fitting.relevance import relevant
from punn.fitting.settings import Settings
from punn.fitting.validation import USUAL_SHARE
from punn.kernels.blocks import Array
from punn.kernels.threads import thread_count
from punn.model.layers import Ensemble, Layer
from punn.model.model import Model
from punn.networks import SumNetwork
from punn.trainers import BayesianRegularisation, LevenbergMarquardt, resolve
from punn.trainers.chain import FEW_WEIGHTS
from punn.training.loop import Budget, Result
from punn.training.runs import generator
from punn.training.watch import Watch

_LADDER = ((4,), (10,), (10, 8), (16, 12))  # sizes tried in turn, while each does clearly better
_WIDE_LADDER = ((16,), (64,))  # for inputs too many for a second-order trainer
_NAMED_TRAINER_SIZE = (15,)
_CHOOSING_ROWS, _REFITTING_ROWS = 10_000, 100_000
_MANY_INPUTS, _ROWS_TO_TELL = 8, 60  # from which irrelevant inputs are looked for
_MOST_MEMBERS, _BAYES_EPOCHS = 8, 120
_WARMING_SHARE, _REFIT_SHARE = 0.1, 0.2  # of the epochs: before the decay is estimated, and on all the rows
_SLIGHT = 1e-3  # a decay that only keeps the weights finite
_WORK = 1.8e11  # multiplications for the members of an average, about three seconds' worth


@dataclass(frozen=True)
class _Trained:
    """Networks of one shape. `stages` are the runs behind the first of them."""

    network: SumNetwork
    decay: float | None  # None for Bayesian regularisation
    weights: Array
    stages: list[Result]
    stopping_rows: Array = field(default_factory=lambda: np.empty(0, int))


def learn_mlp(data: Dataset, rows: Array, settings: Settings, watch: Watch) -> Choice:
    learner = _Learner(data, settings, watch)
    rows = rows if learner.named else learner.fitter.rng.permutation(rows)[:_CHOOSING_ROWS]
    share = 1.0 if len(rows) == len(data) else 1 - _REFIT_SHARE
    if learner.named:
        trained = learner.by_named_trainer(rows, share)
    else:
        learner, network, decay = _sized(learner, rows)
        trained = learner.multiplied(network, decay, rows, share)
    first = learner.model(trained)
    return Choice(first, lambda: first if share == 1 or watch.ended else learner.model(learner.refitted(trained)))


def _sized(learner: "_Learner", rows: Array) -> tuple["_Learner", SumNetwork, float | None]:
    """Where few of many inputs seem to matter, a network of those alone competes with one of all."""
    learners, fitter, count = [learner], learner.fitter, len(learner.features)
    if count >= _MANY_INPUTS and len(rows) >= _ROWS_TO_TELL and learner.size_is_ours:
        kept = relevant(
            fitter.data.X[rows],
            fitter.targets[rows],
            generator(learner.settings.seed, 2),
            thread_count(learner.settings.n_jobs),
        )
        learners += [_Learner(learner.data, learner.settings, learner.watch, kept)] * bool(0 < len(kept) <= count / 2)
    folds = fitter.folds(rows)
    sizes = [(each, *each.sized(rows, folds)) for each in learners if each is learner or not learner.watch.ended]
    return min(sizes[: 1 if learner.watch.ended else None], key=lambda each: each[-1])[:-1]


class _Learner:
    def __init__(self, data: Dataset, settings: Settings, watch: Watch, kept: Array | None = None) -> None:
        self.data, self.settings, self.watch, self.notices = data, settings, watch, data.varying()[1]
        self.features, X = numeric_features(data, every_level=True)
        self.left_out = 0 if kept is None else len(self.features) - len(kept)
        if kept is not None:
            self.features, X = [self.features[k] for k in kept], X[:, kept]
        self.inputs = Scaling.standard(X, data.precisions)
        self.outputs = Scaling(np.zeros(1), np.ones(1)) if data.classes else Scaling.standard(data.Y, data.precisions)
        self.fitter = NetworkFitter(
            replace(data, X=self.inputs(X), Y=self.outputs(data.Y)),
            generator(settings.seed, 1),
            watch,
            thread_count(settings.n_jobs),
            self.outputs.spreads if len(data.targets) > 1 else None,
        )
        self.loss_unit = float(np.mean(self.outputs.spreads**2))
        self.epochs = None if settings.epochs is None else whole_number("epochs", settings.epochs)
        self.goal = settings.goal / self.loss_unit
        self.trainer = None if settings.trainer == "auto" else resolve(settings.trainer)
        bayesian = isinstance(self.trainer, BayesianRegularisation) and not data.classes
        self.named = self.trainer is not None and not bayesian

    def refitted(self, trained: _Trained) -> _Trained:
        rows = np.setdiff1d(np.arange(len(self.data)), trained.stopping_rows)
        if self.named:
            results = self._descend(trained.network, rows, trained.stopping_rows, trained.weights, _REFIT_SHARE)
            weights = results[0].weights[None]
        else:
            rows = self.fitter.rng.permutation(rows)[:_REFITTING_ROWS]
            share = _REFIT_SHARE * min(1.0, max(0.3, _CHOOSING_ROWS / len(rows)))
            results, weights = self._regularised(trained.network, rows, trained.weights, trained.decay, share)
        return replace(trained, weights=weights, stages=[*trained.stages, results[0]])

    def _network(self, hidden: object) -> SumNetwork:
        if isinstance(hidden, str):
            raise InputError(f"hidden_layer_sizes must be 'auto' or numbers of units, not {hidden!r}.")
        return SumNetwork(len(self.features), hidden, self.fitter.targets.shape[1], self.settings.activation)  # type: ignore[arg-type]

    def _budget(self, usual: int, share: float) -> Budget:
        return Budget(round(share * (self.epochs or usual * max(1.0, self.settings.effort))), goal=self.goal)

    @property
    def size_is_ours(self) -> bool:
        return isinstance(self.settings.hidden_layer_sizes, str) and self.settings.hidden_layer_sizes == "auto"

    def by_named_trainer(self, rows: Array, share: float) -> _Trained:
        """One run, stopped early on a share of the rows as fitnet does, unless there is a goal to reach."""
        network = self._network(_NAMED_TRAINER_SIZE if self.size_is_ours else self.settings.hidden_layer_sizes)
        count = round(USUAL_SHARE * len(rows)) if not self.goal and len(rows) >= 20 else 0
        rest, stopping = (rows[part] for part in splits.at_random(len(rows), count, self.fitter.rng))
        results = self._descend(network, np.sort(rest), stopping, 1, share)
        return _Trained(network, None, results[0].weights[None], results, stopping)

    def _descend(
        self, network: SumNetwork, rows: Array, stopping: Array, starts: Array | int, share: float
    ) -> list[Result]:
        assert self.trainer
        second_order = isinstance(self.trainer, LevenbergMarquardt)
        validation = (stopping, 20 if second_order else 500) if len(stopping) else None
        decay = _decayed(network, _SLIGHT) if self.data.classes else None
        budget = self._budget(1000 if second_order else 3000, share)
        return self.fitter.train(network, rows, self.trainer, budget, starts, decay, validation)

    def sized(self, rows: Array, folds: list[splits.Split]) -> tuple[SumNetwork, float | None, float]:
        """Climb the ladder of sizes while cross-validation improves. Returns the network, its decay and its loss."""
        if self.size_is_ours:
            ladder = [network for network in map(self._network, _LADDER) if network.size <= FEW_WEIGHTS]
            ladder = ladder if len(ladder) > 1 else [self._network(hidden) for hidden in _WIDE_LADDER]
        else:
            ladder = [self._network(self.settings.hidden_layer_sizes)]
        best: tuple[SumNetwork, float | None] = ladder[0], None
        lowest, misses = np.inf, 0
        for network in ladder:
            self.watch.tell(f"Trying a {'-'.join(map(str, network.sizes))} network")
            if self.data.classes or (network.size > FEW_WEIGHTS and not self.trainer):
                score, decay = self.fitter.choose_decay(network, folds, _decayed(network), best[1] or 0.5)
            elif len(ladder) > 1:
                score, decay = (float(np.mean([self._loss_of_an_average(network, *fold) for fold in folds[:3]])), None)
            else:
                break
            needed = 0.99 if 2 * network.size <= len(rows) * network.outputs else 0.5  # few rows flatter a large one
            if network is ladder[0] or (score < needed * lowest and not self.watch.ended):
                best, lowest, misses = (network, decay), score, 0
            else:
                misses += 1
            if self.watch.ended or lowest < EXACT or misses >= (1 if len(rows) < 50 or self.data.classes else 2):
                break
        return *best, lowest

    def _loss_of_an_average(self, network: SumNetwork, rows: Array, held: Array) -> float:
        """From two networks: their disagreement is variance, most of which a larger average removes."""
        trained = self._started(network, None, rows, 2, 0.7)
        outputs = network.predict(trained.weights[[0, -1]], self.fitter.data.X[held]).reshape(2, len(held), -1)
        first, second = outputs - self.fitter.targets[held]
        losses = first * second + (first - second) ** 2 / (2 * _MOST_MEMBERS)
        return float(np.average(losses.mean(axis=1), weights=self.fitter.data.precisions[held]))

    def _started(self, network: SumNetwork, decay: float | None, rows: Array, count: int, share: float) -> _Trained:
        """Train from `count` random starts, best first, and drop those that end far worse than most."""
        first: list[Result] = []
        starts: Array | int = count
        if decay is None:  # estimating the decay from a random start can flatten the network
            budget = self._budget(_BAYES_EPOCHS, _WARMING_SHARE)
            first = self.fitter.train(network, rows, descent_for(network)[0], budget, count, _decayed(network, _SLIGHT))
            starts, share = np.array([result.weights for result in first]), share - _WARMING_SHARE
        results, weights = self._regularised(network, rows, starts, decay, share)
        losses = np.array([result.loss for result in results])
        order = np.argsort(losses, kind="stable")
        kept = order[losses[order] <= 3 * np.quantile(losses, 0.3, method="lower")]
        return _Trained(network, decay, weights[kept], [*first[order[0] : order[0] + 1], results[order[0]]])

    def _regularised(
        self, network: SumNetwork, rows: Array, starts: Array | int, decay: float | None, share: float
    ) -> tuple[list[Result], Array]:
        if decay is None:
            trainer = self.trainer or BayesianRegularisation(mu=1.0, increase=4.0, tolerance=1e-5, min_gradient=0.0)
            epochs = _BAYES_EPOCHS * int(
                np.clip(3e7 / (len(rows) * network.size**2), 1, 5)
            )  # more where they are cheap
            results = self.fitter.train(network, rows, trainer, self._budget(epochs, share), starts)
            return results, np.array([result.final_weights for result in results])
        trainer, epochs = descent_for(network)
        results = self.fitter.train(
            network, rows, trainer, self._budget(2 * epochs, share), starts, _decayed(network, decay)
        )
        return results, np.array([result.weights for result in results])

    def multiplied(self, network: SumNetwork, decay: float | None, rows: Array, share: float) -> _Trained:
        """As many networks of the chosen shape as the work allows: to average, or to pick the best from."""
        if self.watch.ended and self.fitter.finished:
            finished, result = self.fitter.finished
            return _Trained(cast(SumNetwork, finished), decay, result.final_weights[None], [result])
        effort = self.settings.effort
        per_row = network.size * (network.size * _BAYES_EPOCHS if network.size <= FEW_WEIGHTS else 2e4)
        affordable = _WORK * effort / (len(rows) * network.outputs * per_row)
        count = max(1, int(min(_MOST_MEMBERS * effort if self.size_is_ours else 3, affordable)))
        self.watch.tell(f"Training {counted(count, 'network')}")
        trained = self._started(network, decay, rows, count, share)
        return trained if self.size_is_ours else replace(trained, weights=trained.weights[:1])

    def model(self, trained: _Trained) -> Model:
        data, members = self.data, tuple(self._unscaled(trained.network, weights) for weights in trained.weights)
        ensemble = Ensemble(tuple(self.features), members)
        if self.named:
            method = f"the trainer {self.settings.trainer}" + (
                ", stopped early by validation" if len(trained.stopping_rows) else ""
            )
        else:
            method = "Bayesian regularisation" if trained.decay is None else f"a weight decay of {trained.decay:g}"
        subject = f"The mean of {len(trained.weights)} networks" if len(trained.weights) > 1 else "One network"
        fewer = f" It validated better without {counted(self.left_out, 'input')}." * bool(self.left_out)
        return Model(
            data.columns,
            data.targets,
            data.classes,
            network=ensemble,
            notes=(f"{subject} of shape {ensemble.shape}, trained with {method}.{fewer}",),
            warnings=tuple(self.notices),
            history=history_of(trained.stages, self.loss_unit),
            stop_reason=str(trained.stages[-1].stop_reason),
        )

    def _unscaled(self, network: SumNetwork, weights: Array) -> tuple[Layer, ...]:
        """The layers with the scaling of inputs and outputs folded in."""
        layers = network.unpack(weights.copy())
        layers[0][:, :-1] /= self.inputs.spreads
        layers[0][:, -1] -= (layers[0][:, :-1] * self.inputs.means).sum(axis=1)
        layers[-1] *= self.outputs.spreads[:, None]
        layers[-1][:, -1] += self.outputs.means
        return tuple(
            Layer(name, tuple(map(tuple, rows.tolist())))
            for name, rows in zip(network.activations, layers, strict=True)
        )


def _decayed(network: SumNetwork, decay: float = 1.0) -> Array:
    """How strongly each weight decays. Biases hardly do."""
    strengths = np.ones(network.size)
    for layer in network.unpack(strengths):
        layer[:, -1] = BIAS_DECAY
    return decay * strengths
