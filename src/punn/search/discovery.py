"""One target's search: from rows to the best formula of each size, and the shortest of them all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

import numpy as np

from punn.data.dataset import Dataset
from punn.data.replicates import independence, one_row_a_setting
from punn.data.splits import some_rows
from punn.errors import InputError
from punn.formula.evaluation import Evaluator
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.kernels.loading import load_deep_kernel
from punn.model.law import Draft
from punn.networks.deep import Wiring
from punn.search.archive import Scored
from punn.search.batches import EXPONENT_PRIOR, BatchFitter, outputs
from punn.search.directions import Directions, box_of
from punn.search.earning import could_earn_another_loss, has_earned_its_loss
from punn.search.editing import (
    Term,
    constant_of,
    features_used,
    is_deep,
    is_line,
    product_count,
    with_terms,
    without_features,
)
from punn.search.features import Features, features_of
from punn.search.helpers import start_helper
from punn.search.judging import Judge, probe_points
from punn.search.kinds import KINDS
from punn.search.parent import opened
from punn.search.sample import Sample
from punn.search.search import MAX_TERMS, Search
from punn.search.simplifying import Simplifier
from punn.search.tidying import with_squares_completed
from punn.search.translating import translate
from punn.trainers import Trainer
from punn.training.losses import Loss
from punn.training.noise import LEAST_SQUARES, NoiseChoice, in_turns
from punn.training.watch import Watch

_SEARCH_ROWS, _ROUNDING_ROWS, _FEATURE_ROWS = 3072, 100_000, 20_000
_FLAT = 1e-4  # a target that varies by less than this share of its size is counted from its mean
_AS_GOOD, _MOST_EQUALS = (6.0, 3)  # within this of the best by AIC, the odds against a formula are under 20 to 1


@dataclass(frozen=True)
class Scope:
    """What a search may use, and how hard it tries."""

    usable: Sequence[int]  # columns
    n_units: int | None = None
    trainer: Trainer | None = None
    kinds: Collection[int] = tuple(KINDS)  # of hidden sums
    units: Mapping[str, str] | None = None
    effort: float = 1.0
    threads: int = 1
    monotone: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Discovery:
    front: dict[int, Scored]  # by the number of terms
    chosen: Scored
    equals: list[Scored]  # formulas of other shapes that fit about as well
    history: list[tuple[int, float]]
    features: Features
    scale: float  # the search's target is (y - offset) / scale
    offset: float
    noise: NoiseChoice
    fitter: BatchFitter
    judge: Judge

    def of_at_most(self, terms: int) -> Scored:
        return self.front[max((size for size in self.front if size <= terms), default=min(self.front))]

    def predictions(self, found: Sequence[Scored], rows: Dataset) -> Array:
        """Shape (formulas, rows)."""
        return outputs(self._sample(rows, self.features), [each.wiring for each in found]) * self.scale + self.offset

    def draft(self, found: Scored, rows: Dataset) -> tuple[Draft, Loss]:
        """That formula as it was found. The rows show which of its parts change sign."""
        return self._written(found.wiring, found.noise.loss, self.features, self._sample(rows, self.features))

    def refitted(self, found: Scored, rows: Dataset) -> tuple[Draft, Loss]:
        """With its constants fitted to these rows. The priors go if the data hold the fit without them."""
        fitter, loss = self.fitter, found.noise.loss
        used = features_used(found.wiring) | (fitter.dimensions is not None or self.judge.directions is not None)
        used = self.features.kin[used].any(axis=0) | self.features.kin[0]
        features = self.features.only(used)
        sample = self._sample(rows, features)

        def refit(wiring: Wiring, loss: Loss) -> tuple[Wiring, Loss]:
            wiring = fitter.fit(sample, [wiring], loss, 40, tolerance=1e-3 / len(sample), mu=1e-6).wiring(0)
            (noise,) = self.noise.judge(loss.error, outputs(sample, [wiring]), sample.target, sample.precisions)
            return wiring, noise.loss if (noise.loss.tails == "squared") == (loss.tails == "squared") else loss

        wiring = fitter.fit(sample, [without_features(found.wiring, used)], loss, 3, mu=1e-6).wiring(0)
        with fitter.watch.stoppable():
            wiring = Simplifier(features, fitter, sample.head(_ROUNDING_ROWS)).without_doubtful_roundings(wiring, loss)
            *_, (wiring, loss) = in_turns(refit, wiring, loss, 0.02, 12)
            plain = fitter.fit(sample, [wiring], loss, 40, tolerance=1e-12, mu=1e-9, priors=False).wiring(0)
            moves, sizes = np.abs(plain.table - wiring.table), np.abs(wiring.table[:, -1])
            if moves[:, :-1].max() < EXPONENT_PRIOR / 10 and (moves[:, -1] < sizes / 2 + 1e-9).all():
                wiring = plain
        if self.judge.directions and not self.judge.obeys(wiring):
            wiring = found.wiring
        draft, loss = self._written(wiring, loss, features, sample)
        with np.errstate(all="ignore"):
            finite = np.isfinite(Evaluator([draft.full], rows.columns)(rows.X)).all()
        return (draft, loss) if finite else self.draft(found, rows)

    def _sample(self, rows: Dataset, features: Features) -> Sample:
        return Sample.of(replace(rows, Y=rows.Y - self.offset), features, self.scale)

    def _written(self, wiring: Wiring, loss: Loss, features: Features, sample: Sample) -> tuple[Draft, Loss]:
        if self.offset:
            bare = constant_of(wiring, OUTPUT) is None
            wiring = with_terms(wiring, OUTPUT, Term.constant(wiring)) if bare else wiring.copy()
            wiring.table[constant_of(wiring, OUTPUT), -1] += self.offset / self.scale
        return _translated(wiring, features, self.scale, sample), loss.for_target_times(self.scale)


def _translated(wiring: Wiring, features: Features, scale: float, sample: Sample) -> Draft:
    hidden = outputs(sample, [wiring], hidden=True)[0, :, 1:] if is_deep(wiring) else np.empty((0, 0))
    return translate(wiring, features, scale, hidden)


@np.errstate(all="ignore")
def _can_be_written(wiring: Wiring, features: Features, scale: float, rows: Dataset, sample: Sample) -> bool:
    """Whether its expression has the network's value in every row. In the table's own units, parts can overflow."""
    written = Evaluator([_translated(wiring, features, scale, sample).full], rows.columns)(rows.X)[0] / scale
    return bool(np.isfinite(written).all() and np.allclose(written, outputs(sample, [wiring])[0], 1e-5, 1e-5))


def discover(
    data: Dataset, rows: Array, scope: Scope, noise: NoiseChoice, rng: np.random.Generator, watch: Watch
) -> Discovery:
    """Searches the given `rows` of a dataset with one target. The formulas have a value at the inputs of the others."""
    start_helper(scope.threads)  # on the first run, it compiles the other kernels meanwhile
    load_deep_kernel()
    offset = _offset(data.y / data.size) * data.size * ("absolute" in noise.errors and not scope.units)
    if offset:
        data, noise = replace(data, Y=data.Y - offset), replace(noise, errors=("absolute",))
    scale, everywhere = data.size, data.take(some_rows(len(data), _FEATURE_ROWS))
    features = features_of(everywhere.X, data.columns, scope.usable, origins=not scope.units)
    fitter = BatchFitter(watch, scope.threads)
    if scope.units:
        from punn.search.dimensions import Dimensions

        fitter.dimensions = Dimensions(scope.units, features, data.targets[0])
    settings = one_row_a_setting(data.take(rows[some_rows(len(rows), _ROUNDING_ROWS)]))
    order = _shuffled(settings, rng)
    some = settings.take(order[: round(_SEARCH_ROWS * max(1, scope.effort))])
    probes = Sample.at(probe_points(some.X, data.columns, rng), features)
    directions = Directions.of(data, scope.monotone, box_of(data)) if scope.monotone else None
    sample = Sample.of(some, features, scale, independence(some))
    judge = Judge(features, sample, probes, noise.in_units_of(scale), directions)
    search = Search(judge, fitter, rng, () if scope.n_units or scope.trainer else scope.kinds)
    search.begin()
    if not search.archive:
        raise InputError(f"No formula could be fitted to {data.targets[0]!r} with these rows and settings.")
    stages = [search]
    with watch.stoppable():
        _grow_under_a_fair_loss(stages, scope)
    search = stages[-1]
    sound = partial(
        _can_be_written, features=features, scale=scale, rows=everywhere, sample=Sample.of(everywhere, features, scale)
    )
    search.archive.keep_leaders_if(lambda each: sound(each.wiring))
    chosen = _chosen(search, scope.n_units)
    with watch.stoppable():
        if (
            len(settings) > len(some) and not directions and not is_line(chosen.wiring)
        ):  # more rows may show an exponent is not round
            simplifier = Simplifier(features, fitter, Sample.of(settings.take(order), features, scale))
            chosen = replace(
                chosen, wiring=simplifier.simplify([opened(chosen.wiring, features)], chosen.noise.loss)[0].wiring
            )
        if (square := with_squares_completed(chosen.wiring, features)) is not chosen.wiring:
            chosen = next(iter(search.simplified([square], chosen.noise.loss)), chosen)
    front = dict(sorted((search.archive.front() | {chosen.size: chosen}).items()))
    counts, losses = np.transpose([(1, search.sample.target.var()), *search.history]).tolist()
    history = [(int(count), loss * scale * scale) for count, loss in zip(counts, accumulate(losses, min), strict=True)]
    equals = [each for each in search.archive.as_good_as(chosen, _AS_GOOD)[:_MOST_EQUALS] if sound(each.wiring)]
    return Discovery(front, chosen, equals, history, features, scale, offset, search.choice, fitter, judge)


def _offset(target: Array) -> float:
    return float(target.mean()) if 0 < np.ptp(target) < _FLAT else 0.0


def _grow_under_a_fair_loss(stages: list[Search], scope: Scope) -> None:
    """Adds to `stages`, whose last is the result at any moment. Least squares stands unless another loss is earned."""
    first = stages[0]
    if first.choice.tails != "auto":
        _grow(first, scope)
    elif has_earned_its_loss(first, plain_too=False) or first.choice.may_need_more(first.sample.target):
        _grow(first, scope)
        if not has_earned_its_loss(first):
            stages.append(first.under(LEAST_SQUARES))
            _grow(stages[-1], replace(scope, effort=scope.effort / 2))
    else:
        stages.append(plain := first.under(LEAST_SQUARES))
        _grow(plain, scope)
        if could_earn_another_loss(plain) and has_earned_its_loss(other := plain.under(first.choice), plain_too=False):
            other.archive.add(plain.archive)
            stages.append(other)


def _grow(search: Search, scope: Scope) -> None:
    if scope.trainer:
        search.train(scope.trainer, [scope.n_units] if scope.n_units else range(1, MAX_TERMS), scope.effort)
    else:
        search.grow(scope.effort, scope.n_units + 1 if scope.n_units else MAX_TERMS)
        search.extend(scope.n_units or 0)


def _chosen(search: Search, n_units: int | None) -> Scored:
    """The shortest, or the shortest with as many product units as were asked for."""
    sized = [each for each in search.archive if product_count(each.wiring) <= (n_units or -1)]
    return max(sized, key=lambda each: product_count(each.wiring), default=search.best)


def _shuffled(data: Dataset, rng: np.random.Generator) -> Array:
    """If the search will read only the first, those include a few of each level, however rare."""
    rows, wanted = rng.permutation(len(data)), np.zeros(len(data), bool)
    for place, column in enumerate(data.columns if len(rows) > _SEARCH_ROWS else ()):
        codes = data.X[rows, place] if column.levels else np.empty(0)
        for code in range(len(column.levels)):
            wanted[(codes == code).nonzero()[0][:5]] = True
    return rows[np.argsort(~wanted, kind="stable")]
