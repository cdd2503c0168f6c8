"""Classification with product units: each class's score is a formula."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from punn.data.columns import names_of
from punn.data.dataset import Dataset
from punn.data.splits import ROWS_TO_FIT, Scaling, Split, some_rows
from punn.errors import counted
from punn.evidence import prices
from punn.evidence.significance import TWO_ERRORS, UNLIKELY
from punn.fitting.learner import Choice
from punn.fitting.network_fitter import BIAS_DECAY, NetworkFitter, descent_for, history_of, numeric_features
from punn.fitting.settings import Settings
from punn.formula.evaluation import Evaluator
from punn.formula.expression import ONE, add, leaf, mul
from punn.kernels import screening
from punn.kernels.blocks import Array
from punn.kernels.threads import thread_count
from punn.model.law import DIGITS, Draft, Law, Parameter, named_in_order
from punn.model.model import Model
from punn.networks import ProductNetwork, SumNetwork
from punn.search.editing import sum_of_products
from punn.search.features import Features, features_of
from punn.search.translating import translate
from punn.trainers import resolve
from punn.trainers.chain import FEW_WEIGHTS
from punn.training.loop import Budget, Result
from punn.training.objective import Quadratic
from punn.training.runs import generator
from punn.training.watch import Watch

_UNIT_COUNTS, _STARTS, _CHOOSING_ROWS = (1, 2, 4, 8), 8, 4000
_LARGEST_EXPONENT = 6.0
_CLEAR_GAIN, _LEAST_GAIN = 0.8, 0.02  # a larger model must cut the cross-validated loss to this share, and by this

Bounds = tuple[Array, Array]


@dataclass(frozen=True)
class _Scores:
    """A network that scores the classes, how it is trained, and how its weights are written as formulas."""

    description: str
    network: ProductNetwork | SumNetwork
    fitter: NetworkFitter
    decayed: Array  # how strongly each weight decays
    decay: float
    written: Callable[[Array, Bounds | None], list[Draft]]
    starts: int = 1
    bounds: Bounds | None = None
    features: Features | None = None  # of product units

    def validated(self, folds: list[Split]) -> tuple[float, "_Scores"]:
        """The cross-validated loss, and the same with the decay that gave it."""
        options = {"starts": self.starts, "bounds": self.bounds}
        loss, decay = self.fitter.choose_decay(self.network, folds, self.decayed, self.decay, **options)
        return loss, replace(self, decay=decay)

    def best_run(self, rows: Array, starts: Array | int, settings: Settings) -> Result:
        trainer, epochs = descent_for(self.network)
        if isinstance(starts, int) and settings.trainer != "auto":
            trainer, epochs = resolve(settings.trainer), 500
        decay = self.decay * self.decayed
        results = self.fitter.train(self.network, rows, trainer, Budget(2 * epochs), starts, decay, None, self.bounds)
        return min(results, key=lambda result: result.loss)


def learn_class_scores(data: Dataset, rows: Array, settings: Settings, watch: Watch) -> Choice:
    rng = generator(settings.seed, 1)

    def fitter_on(X: Array) -> NetworkFitter:
        return NetworkFitter(replace(data, X=X), rng, watch, thread_count(settings.n_jobs))

    rows = rng.permutation(rows)[:_CHOOSING_ROWS]
    scores = _chosen(_linear(data, fitter_on), _products(data, fitter_on, settings.effort), rows, settings, watch)
    stages = [scores.best_run(rows, 3 * scores.starts, settings)]
    if scores.features is not None:
        for bounds in _roundings(scores, scores.features, rows, stages[0].weights):
            rounded = replace(scores, bounds=bounds)
            trial = rounded.best_run(rows, stages[0].weights[None], settings)
            if (trial.loss - stages[0].loss) * len(rows) <= (bounds[0] == bounds[1]).sum():
                break
        scores, stages = rounded, [*stages, trial]

    def on_all_rows() -> Model:
        more = [] if watch.ended else [scores.best_run(np.arange(len(data)), stages[-1].weights[None], settings)]
        return _model(data, scores, [*stages, *more])

    return Choice(_model(data, scores, stages), on_all_rows)


def _chosen(
    line: _Scores, products: Callable[[int], _Scores], rows: Array, settings: Settings, watch: Watch
) -> _Scores:
    """The linear score, whose units are the inputs themselves, stands unless product units do clearly better."""
    folds = line.fitter.folds(rows)
    if isinstance(settings.n_units, int):
        return products(settings.n_units).validated(folds)[1]
    (lowest, best), misses = line.validated(folds), 0
    for count in _UNIT_COUNTS:
        trial = products(count)
        if watch.ended or trial.network.size > min(FEW_WEIGHTS / 3, len(rows)) or misses == 2 or lowest <= _LEAST_GAIN:
            break
        watch.tell(f"Trying {counted(count, 'product unit')}")
        loss, trial = trial.validated(folds)
        if loss < min(_CLEAR_GAIN * lowest, lowest - _LEAST_GAIN) and not watch.ended:
            lowest, best, misses = loss, trial, 0
        else:
            misses += 1
    return best


def _linear(data: Dataset, fitter_on: Callable[[Array], NetworkFitter]) -> _Scores:
    features, X = numeric_features(data, every_level=False)
    scaling = Scaling.standard(X, data.precisions)
    fitter = fitter_on(scaling(X))
    network = SumNetwork(len(features), (), fitter.targets.shape[1])
    expression = add(*(mul(leaf("parameter", f"c{k}"), each) for k, each in enumerate([ONE, *features])))

    def draft(row: Array) -> Draft:
        slopes = row[:-1] / scaling.spreads
        values = [float(row[-1] - slopes @ scaling.means), *slopes.tolist()]
        parameters = [Parameter(f"c{k}", value, "coefficient" if k else "constant") for k, value in enumerate(values)]
        return named_in_order(expression, parameters, names_of(data.columns))

    description = "Linear scores, since product units did not validate clearly better"
    decayed = np.tile([*np.ones(len(features)), 1e-4], network.outputs)
    return _Scores(description, network, fitter, decayed, 0.5, lambda w, _: [*map(draft, network.unpack(w)[0])])


def _products(data: Dataset, fitter_on: Callable[[Array], NetworkFitter], effort: float) -> Callable[[int], _Scores]:
    """Inputs are divided by their mean size. One with zeros but no negative values enters shifted."""
    features = features_of(data.X, data.columns, data.varying()[0], origins=True)
    features = features.only(features.bare)
    X = features.values(data.X)
    scaling = Scaling.by_size(X)
    features.centres += np.log(scaling.spreads)
    fitter = fitter_on(scaling(X))

    def with_units(count: int) -> _Scores:
        network = ProductNetwork(len(features), count, fitter.targets.shape[1], False, True, 1.5)
        decayed, (low, high) = np.ones(network.size), np.outer([-np.inf, np.inf], np.ones(network.size))
        network.unpack(decayed)[0][:], network.unpack(decayed)[1][:, -1] = 3.0, BIAS_DECAY
        network.unpack(low)[0][:] = np.where(features.signed, 0.0, -_LARGEST_EXPONENT)  # no pole where an input is 0
        network.unpack(high)[0][:] = _LARGEST_EXPONENT

        def written(weights: Array, bounds: Bounds | None) -> list[Draft]:
            assert bounds
            (exponents, last), free = network.unpack(weights), network.unpack(bounds[0] < bounds[1])[0]
            wirings = [sum_of_products(exponents, free, features.signed, np.roll(row, 1)) for row in last]
            return [translate(wiring, features, 1.0, np.empty((0, 0))) for wiring in wirings]

        description, starts = counted(count, "product unit"), max(2, round(_STARTS * effort))
        return _Scores(description, network, fitter, decayed, 0.02, written, starts, (low, high), features)

    return with_units


def _roundings(scores: _Scores, features: Features, rows: Array, weights: Array) -> Iterator[Bounds]:
    """Bounds that fix ever fewer of the exponents that the search would round. A signed input's is always whole."""
    network, model = scores.network, Quadratic.zeros(1, len(weights))
    assert scores.bounds and isinstance(network, ProductNetwork)
    objective = scores.fitter.objective(network, rows, scores.decay * scores.decayed)
    objective.gauss_newton(weights[None].copy(), np.arange(1), np.full(1, np.inf), model)
    rules, signed = np.full(network.size, screening.KEEP), np.zeros(network.size, bool)
    network.unpack(rules)[0][:], network.unpack(signed)[0][:] = features.roundings, features.signed
    values, order, costs = weights.copy(), np.empty(network.size, int), np.full(network.size, TWO_ERRORS)
    covariance = np.linalg.pinv(2 * np.nan_to_num(model.curvature[0]), hermitian=True)
    count = screening.rounding_path(
        covariance,
        values,
        np.where(signed, screening.KEEP, rules),
        costs,
        0 * costs,
        np.array(prices.DENOMINATOR),
        order,
    )
    values = np.where(signed, np.rint(weights), values)
    for length in sorted({count, count // 2, count // 4, 0}, reverse=True):
        fixed = signed | np.isin(np.arange(network.size), order[:length])
        yield np.where(fixed, values, scores.bounds[0]), np.where(fixed, values, scores.bounds[1])


def _model(data: Dataset, scores: _Scores, stages: list[Result]) -> Model:
    """The formulas keep the fewest digits that give the same probabilities."""
    laws = [Law(draft.expression, draft.parameters) for draft in scores.written(stages[-1].weights, scores.bounds)]
    bare, X = Model(data.columns, data.targets, data.classes), data.X[some_rows(len(data), ROWS_TO_FIT)]

    def chances(digits: int) -> Array:
        return bare.probabilities(Evaluator([replace(law, digits=digits).short for law in laws], data.columns)(X).T)

    exact = chances(DIGITS[-1])
    digits = next((digits for digits in DIGITS if np.abs(chances(digits) - exact).max() < UNLIKELY), DIGITS[-1])
    return replace(
        bare,
        laws=tuple(replace(law, digits=digits) for law in laws),
        notes=(f"{scores.description}, with a weight decay of {scores.decay:g}.",),
        warnings=tuple(data.varying()[1]),
        history=history_of(stages, 1.0),
        stop_reason=str(stages[-1].stop_reason),
    )
