"""One target's discovery: from rows to the best formula of each size, and the choice among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from punn.data.dataset import Dataset
from punn.data.splits import some_rows
from punn.errors import InputError
from punn.kernels.blocks import Array
from punn.model.law import Draft
from punn.networks.deep import Wiring
from punn.search.batches import EXPONENT_PRIOR, BatchFitter, outputs
from punn.search.choosing import Validated, best_of_each_size, choose, validate
from punn.search.editing import features_used, is_deep, is_line, product_count, without_features
from punn.search.features import Features, features_of
from punn.search.judging import Judge, probe_points
from punn.search.sample import Sample
from punn.search.search import MAX_TERMS, Search
from punn.search.simplifying import Simplifier
from punn.search.translating import translate
from punn.trainers import Trainer
from punn.training.losses import Loss
from punn.training.noise import NoiseChoice, in_turns
from punn.training.watch import Watch

_SEARCH_ROWS, _ROUNDING_ROWS, _FEATURE_ROWS = 3072, 100_000, 20_000


@dataclass(frozen=True)
class Scope:
    """What a search may use, and how hard it tries."""

    usable: Sequence[int]  # columns
    n_units: int | None = None
    trainer: Trainer | None = None
    deep: bool = True
    units: Mapping[str, str] | None = None
    effort: float = 1.0
    threads: int = 1


@dataclass(frozen=True)
class Entry:
    """The best formula of one size, with its root mean square errors in the chosen formula's measure."""

    terms: int
    wiring: Wiring
    loss: Loss
    train_error: float
    validation_error: float


@dataclass(frozen=True)
class Discovery:
    front: dict[int, Entry]  # by the number of terms
    chosen: int
    history: list[tuple[int, float]]
    warnings: list[str]
    features: Features
    scale: float  # of the target
    noise: NoiseChoice
    fitter: BatchFitter

    def draft(self, terms: int, rows: Dataset) -> tuple[Draft, Loss]:
        """That formula as it was found. The rows show which of its parts change sign."""
        entry = self.front[terms]
        return self._written(entry.wiring, entry.loss, self.features, Sample.of(rows, self.features, self.scale))

    def refitted(self, terms: int, rows: Dataset) -> tuple[Draft, Loss]:
        """With its constants fitted to these rows. The priors go if the data hold the fit without them."""
        entry, fitter = self.front[terms], self.fitter
        used = features_used(entry.wiring) | (fitter.dimensions is not None)
        used[0] = True
        features, loss = self.features.only(used), entry.loss
        sample = Sample.of(rows, features, self.scale)

        def refit(wiring: Wiring, loss: Loss) -> tuple[Wiring, Loss]:
            wiring = fitter.fit(sample, [wiring], loss, 40, tolerance=1e-3 / len(sample), mu=1e-6).wiring(0)
            (noise,) = self.noise.judge(loss.error, outputs(sample, [wiring]), sample.target, sample.precisions[:, 0])
            return wiring, noise.loss

        wiring = fitter.fit(sample, [without_features(entry.wiring, used)], loss, 3, mu=1e-6).wiring(0)
        with fitter.watch.stoppable():
            wiring = Simplifier(features, fitter, sample.head(_ROUNDING_ROWS)).without_doubtful_roundings(wiring, loss)
            *_, (wiring, loss) = in_turns(refit, wiring, loss, 0.02, 12)
            plain = fitter.fit(sample, [wiring], loss, 40, tolerance=1e-12, mu=1e-9, priors=False).wiring(0)
            moves, sizes = np.abs(plain.table - wiring.table), np.abs(wiring.table[:, -1])
            if moves[:, :-1].max() < EXPONENT_PRIOR / 10 and (moves[:, -1] < sizes / 2 + 1e-9).all():
                wiring = plain
        return self._written(wiring, loss, features, sample)

    def _written(self, wiring: Wiring, loss: Loss, features: Features, sample: Sample) -> tuple[Draft, Loss]:
        hidden = outputs(sample, [wiring], hidden=True)[0, :, 1:] if is_deep(wiring) else np.empty((0, 0))
        return translate(wiring, features, self.scale, hidden), loss.for_target_times(self.scale)


def discover(
    data: Dataset, rows: Array, scope: Scope, noise: NoiseChoice, rng: np.random.Generator, watch: Watch
) -> Discovery:
    """Searches the given `rows` of a dataset with one target. The formulas have a value at the inputs of the others."""
    deep = scope.deep and scope.n_units is None and scope.trainer is None
    scale, everywhere = data.size, data.take(some_rows(len(data), _FEATURE_ROWS))
    features = features_of(
        everywhere.X, data.columns, scope.usable, waves=deep, shifts=not scope.units, units=scope.units
    )
    fitter, noise = BatchFitter(watch, scope.threads), noise.in_units_of(scale)
    if scope.units:
        from punn.search.dimensions import Dimensions

        fitter.dimensions = Dimensions(scope.units, features, data.targets[0])
    rows = _shuffled(data, rows, rng)
    some = data.take(rows[: round(_SEARCH_ROWS * max(1, scope.effort))])
    points = probe_points(some.X, data.columns, rng)
    probes = Sample.of(Dataset.of_arrays(points, np.ones((len(points), 1))), features, scale)
    search = Search(Judge(features, Sample.of(some, features, scale), probes, noise), fitter, rng)
    search.begin()
    if not search.archive:
        raise InputError(f"No formula could be fitted to {data.targets[0]!r} with these rows and settings.")
    with watch.stoppable():
        if scope.trainer:
            search.train(scope.trainer, [scope.n_units] if scope.n_units else range(1, MAX_TERMS), scope.effort)
        else:
            search.grow(deep, scope.effort, scope.n_units + 1 if scope.n_units else MAX_TERMS)
            search.extend(scope.n_units or 0)
    watch.tell("Validating")
    search.keep_defined_on(Sample.of(everywhere, features, scale))
    validated, best = watch.finish_anyway(lambda: _pick(search, scope.n_units))
    error, found = best.found.noise.loss.error, product_count(best.found.wiring)
    front = {}
    for terms, each in best_of_each_size(validated, best).items():
        costs = each.errors[error].train, each.errors[error].validation
        errors = np.sqrt(costs) * (1.0 if error == "relative" else scale)
        front[terms] = Entry(terms, each.found.wiring, each.found.noise.loss, *errors.tolist())
    chosen = front[best.found.size]
    if len(rows) > len(some) and not watch.ended and not is_line(chosen.wiring):
        with watch.stoppable():  # more rows may show that a rounded exponent is not quite round
            simplifier = Simplifier(features, fitter, Sample.of(data.take(rows[:_ROUNDING_ROWS]), features, scale))
            (simplified,) = simplifier.simplify([search.moves.opened(chosen.wiring)], chosen.loss)
            front[chosen.terms] = replace(chosen, wiring=simplified.wiring)
    warnings = [f"The data support {found} of the {scope.n_units} units asked for."] * (
        found != (scope.n_units or found)
    )
    counts, losses = np.transpose([(1, search.sample.target.var()), *search.history]).tolist()
    history = [(int(count), loss * scale * scale) for count, loss in zip(counts, accumulate(losses, min), strict=True)]
    return Discovery(front, chosen.terms, history, warnings, features, scale, noise, fitter)


def _shuffled(data: Dataset, rows: Array, rng: np.random.Generator) -> Array:
    """If the search will read only the first, those include a few of each level, however rare."""
    rows = rng.permutation(rows)
    wanted = np.zeros(len(rows), bool)
    for place, column in enumerate(data.columns if len(rows) > _SEARCH_ROWS else ()):
        codes = data.X[rows, place] if column.levels else np.empty(0)
        for code in range(len(column.levels)):
            wanted[(codes == code).nonzero()[0][:5]] = True
    return rows[np.argsort(~wanted, kind="stable")]


def _pick(search: Search, n_units: int | None) -> tuple[list[Validated], Validated]:
    sized = [each for each in search.archive if product_count(each.wiring) <= (n_units or -1)]
    wanted = max(sized, key=lambda each: product_count(each.wiring), default=None)
    validated = validate(search, list(dict.fromkeys([*search.shortlist(), wanted or search.best])))
    return validated, next(each for each in validated if each.found is wanted) if wanted else choose(search, validated)
