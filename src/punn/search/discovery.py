"""One target's search: from rows to the formulas that are worth a place in the pool."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from punn.data.dataset import Dataset
from punn.data.replicates import independence, one_row_a_setting
from punn.data.splits import ROWS_TO_FIT, some_rows
from punn.evidence.noise import NoiseChoice, in_turns
from punn.evidence.score import Scorer
from punn.kernels.blocks import Array
from punn.kernels.deep import OUTPUT
from punn.kernels.loading import load_deep_kernel
from punn.model.law import Draft
from punn.networks.deep import Wiring
from punn.search.archive import Scored
from punn.search.batches import EXPONENT_PRIOR, BatchFitter, outputs
from punn.search.directions import Directions
from punn.search.editing import Term, constant_of, features_used, is_deep, product_count, with_terms, without_features
from punn.search.features import Features, features_of
from punn.search.helpers import start_helper
from punn.search.judging import Judge, probe_points
from punn.search.kinds import KINDS
from punn.search.rounding import with_doubtful_ones_free
from punn.search.sample import Sample
from punn.search.search import MAX_TERMS, Search
from punn.search.simplifying import Simplifier
from punn.search.tidying import with_squares_completed
from punn.search.translating import translate
from punn.trainers import Trainer
from punn.trainers.marquardt import STEPS
from punn.training.losses import Loss
from punn.training.watch import Watch

_MOST_ROWS = 100_000  # that means and roundings are taken from
_FLAT = 1e-4  # a target that varies by less than this share of its size is counted from its mean
_FINALISTS = 16  # beside the best of each size
_ROWS_A_LEVEL = 5  # that a search reads at least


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
    finalists: list[Scored]
    history: list[tuple[int, float]]
    rows: Dataset  # that the finalists are fitted to
    features: Features
    scale: float  # the search's target is (y - offset) / scale
    offset: float
    noise: NoiseChoice
    fitter: BatchFitter

    def drafts(self) -> list[tuple[Draft, Loss]]:
        sample = self._sample(self.rows, self.features)
        return [self._written(each.wiring, each.score.loss, self.features, sample) for each in self.finalists]

    def refitted(self, found: Scored, rows: Dataset, loss: Loss) -> tuple[Draft, Loss]:
        """With its constants fitted to these rows. The priors go if the data hold the fit without them."""
        fitter, used = self.fitter, features_used(found.wiring) | (self.fitter.dimensions is not None)
        used = self.features.kin[used].any(axis=0) | self.features.kin[0]
        features, wiring = self.features.only(used), without_features(found.wiring, used)
        sample, loss = self._sample(rows, features), loss.for_target_times(1 / self.scale)
        scorer = Scorer(sample.target, sample.precisions, self.noise)

        def refit(wiring: Wiring, loss: Loss) -> tuple[Wiring, Loss]:
            wiring = fitter.polish(sample, wiring, loss, 2 * STEPS)
            wanted = scorer(outputs(sample, [wiring])[0], loss.error, found.constants).loss
            return wiring, wanted if wanted.tails == loss.tails else loss

        with fitter.watch.stoppable():
            if len(rows) > 2 * len(self.rows):  # more rows may show that an exponent is not round
                (wiring,) = with_doubtful_ones_free(
                    [wiring], loss, Simplifier(features, fitter, sample.head(_MOST_ROWS))
                )
            *_, (wiring, loss) = in_turns(refit, wiring, loss)
            plain = fitter.polish(sample, wiring, loss, 2 * STEPS, priors=False)
            wiring = plain if _is_near(plain, wiring) else wiring
        return self._written(wiring, loss, features, sample)

    def _sample(self, rows: Dataset, features: Features) -> Sample:
        return Sample.of(replace(rows, Y=rows.Y - self.offset), features, self.scale)

    def _written(self, wiring: Wiring, loss: Loss, features: Features, sample: Sample) -> tuple[Draft, Loss]:
        if self.offset:
            bare = constant_of(wiring, OUTPUT) is None
            wiring = with_terms(wiring, OUTPUT, Term.constant(wiring)) if bare else wiring.copy()
            wiring.table[constant_of(wiring, OUTPUT), -1] += self.offset / self.scale
        hidden = outputs(sample, [wiring], hidden=True)[0, :, 1:] if is_deep(wiring) else np.empty((0, 0))
        return translate(wiring, features, self.scale, hidden), loss.for_target_times(self.scale)


def _is_near(plain: Wiring, held: Wiring) -> bool:
    """Whether no exponent moves by a tenth of its prior, nor a coefficient by half its size."""
    moves = np.abs(plain.table - held.table)
    return bool(moves[:, :-1].max() < EXPONENT_PRIOR / 10 and (moves[:, -1] <= np.abs(held.table[:, -1]) / 2).all())


def discover(
    data: Dataset, rows: Array, scope: Scope, noise: NoiseChoice, rng: np.random.Generator, watch: Watch
) -> Discovery:
    """Searches the given `rows` of a dataset with one target. The formulas have a value at the inputs of the others."""
    start_helper(scope.threads)  # on the first run, it compiles the other kernels meanwhile
    load_deep_kernel()
    given, most = data.take(rows[some_rows(len(rows), _MOST_ROWS)]), round(ROWS_TO_FIT * max(1, scope.effort))
    offset = _offset(data.y / data.size) * data.size * ("absolute" in noise.errors and not scope.units)
    if offset:
        data, noise = replace(data, Y=data.Y - offset), replace(noise, errors=("absolute",))
    scale, everywhere = data.size, data.X[some_rows(len(data), _MOST_ROWS)]
    features = features_of(everywhere, data.columns, scope.usable, origins=not scope.units)
    fitter, noise = BatchFitter(watch, scope.threads), noise.in_units_of(scale)
    if scope.units:
        from punn.search.dimensions import Dimensions

        fitter.dimensions = Dimensions(scope.units, features, data.targets[0])

    def sample_of(rows: Dataset) -> Sample:
        return Sample.of(replace(rows, Y=rows.Y - offset), features, scale, independence(rows))

    settings = _some_of(one_row_a_setting(given), most, rng)
    probes = Sample.at(probe_points(settings.X, data.columns, rng), features)
    directions = Directions.of(data, scope.monotone) if scope.monotone else None
    judge = Judge(features, sample_of(settings), probes, noise, directions)
    search = Search(judge, fitter, rng, () if scope.n_units or scope.trainer else scope.kinds)
    search.begin()
    with watch.stoppable():
        if search.archive:
            _grow(search, scope)
            search.try_the_neighbours()
    own = _some_of(given, most, rng)
    judge = replace(judge, sample=sample_of(own))
    finalists = _ready_to_print(_finalists(search, scope.n_units), judge, fitter)
    counts, losses = np.transpose([(1, search.sample.target.var()), *search.history]).tolist()
    history = [(int(count), loss * scale * scale) for count, loss in zip(counts, accumulate(losses, min), strict=True)]
    return Discovery(finalists, history, own, features, scale, offset, noise, fitter)


def _offset(target: Array) -> float:
    return float(target.mean()) if 0 < np.ptp(target) < _FLAT else 0.0


def _grow(search: Search, scope: Scope) -> None:
    if scope.trainer:
        search.train(scope.trainer, [scope.n_units] if scope.n_units else range(1, MAX_TERMS), scope.effort)
    else:
        search.grow(scope.effort, scope.n_units + 1 if scope.n_units else MAX_TERMS)
        search.extend(scope.n_units or 0)


def _finalists(search: Search, n_units: int | None) -> list[Scored]:
    """The best, and of each size the best and the best with simple exponents. A size may be in product units."""
    ranked = list(search.archive)
    by_units = {product_count(each.wiring): each for each in reversed(ranked) if n_units}
    fronts = search.archive.front(), search.archive.front(lambda each: each.rounded), by_units
    return list(dict.fromkeys([*ranked[:_FINALISTS], *(each for front in fronts for each in front.values())]))


def _ready_to_print(found: Sequence[Scored], judge: Judge, fitter: BatchFitter) -> list[Scored]:
    """With squares completed and doubtful roundings undone, and priced as they then stand.

    Each is also fitted under the first one's kind of error, so that none loses only for the kind it was found under.
    """
    simplifier, results = Simplifier(judge.features, fitter, judge.sample), list[Scored]()
    for kind in dict.fromkeys((each.score.loss.error, each.score.loss.tails) for each in found):
        alike = [each for each in found if (each.score.loss.error, each.score.loss.tails) == kind]
        loss, wirings = alike[0].score.loss, [each.wiring for each in alike]
        if alike[0] is found[0]:
            wirings += [each.wiring for each in found if each.score.loss.error != loss.error]
        squares = [new for each in wirings if (new := with_squares_completed(each, judge.features)) is not each]
        wirings += [each.wiring for each in simplifier.simplify(squares, loss)] if squares else []
        results += judge(simplifier.fitted(with_doubtful_ones_free(wirings, loss, simplifier), loss), loss.error)
    return results


def _some_of(data: Dataset, most: int, rng: np.random.Generator) -> Dataset:
    """At most so many rows in a random order, with a few of each level, however rare."""
    rows, wanted = rng.permutation(len(data)), np.zeros(len(data), bool)
    for place, column in enumerate(data.columns if len(rows) > most else ()):
        codes = data.X[rows, place] if column.levels else np.empty(0)
        for code in range(len(column.levels)):
            wanted[(codes == code).nonzero()[0][:_ROWS_A_LEVEL]] = True
    return data.take(rows[np.argsort(~wanted, kind="stable")][:most])
