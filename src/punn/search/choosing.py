"""Choosing among the search's formulas by how they predict rows that they were not refitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from punn.kernels.blocks import Array
from punn.search.batches import outputs
from punn.search.editing import features_used, is_deep, is_line, product_count
from punn.search.judging import Scored
from punn.search.sample import Sample
from punn.search.search import SPARE_SIZES, Search
from punn.training.losses import Error, Loss
from punn.training.noise import EXACT

_ROWS, _INNER_FOLDS, _MOST_EDGE_FOLDS, _EDGE_SHARE = 2048, 6, 6, 1 / 8
_EDGE_WEIGHT, _ABSOLUTE_WEIGHT, _LENGTH_WEIGHT = 0.3, 0.6, 0.1
_MOST_R2_LOST = 0.01  # by taking a simpler formula
_FEW_WEIGHTS, _CAUTIOUS_PRICE = 8, 5
_SPARE = 10.0  # in χ²


@dataclass(frozen=True)
class Errors:
    """In one measure: the mean cost on the training rows, each row's cost when it was left out at random,
    and the mean cost when the edges were left out too."""

    train: float
    rows: Array
    with_edges: float

    @property
    def validation(self) -> float:
        return float(self.rows.mean() ** (1 - _EDGE_WEIGHT) * self.with_edges**_EDGE_WEIGHT)


@dataclass(frozen=True, eq=False)
class Validated:
    found: Scored
    errors: dict[Error, Errors]
    score: float  # a logarithm of squared error; lower is better


def validate(search: Search, entries: Sequence[Scored]) -> list[Validated]:
    """Refit each formula's constants on every fold."""
    sample, features = search.sample.head(_ROWS), search.features
    uses = sum(features_used(each.wiring) for each in entries) * ~features.wave
    left_out, inner = _folds(sample, [f for f in np.argsort(-uses, kind="stable") if uses[f]])
    folded, results = replace(sample, precisions=sample.precisions * ~left_out.T), {}
    losses = {each.noise.loss.error: each.noise.loss for each in sorted(entries, key=lambda each: -each.length)}
    for error, loss in losses.items():
        group = [each for each in entries if each.noise.loss.error == error]
        starts, steps = [each.wiring for each in group for _ in left_out], 2 if search.fitter.watch.ended else 8
        fits = search.fitter.fit(
            folded, starts, loss, steps, tolerance=1e-3, folds=np.tile(np.arange(len(left_out)), len(group))
        )
        for k, each in enumerate(group):
            refits = [fits.wiring(k * len(left_out) + fold) for fold in range(len(left_out))]
            predictions, errors = outputs(sample, [each.wiring, *refits]), {}
            for measure in losses.values():
                costs = _costs(predictions, sample, measure)
                held = costs[1:] * left_out
                with_edges = (held.sum(axis=0) / left_out.sum(axis=0)).mean()
                errors[measure.error] = Errors(costs[0].mean(), held[:inner].sum(axis=0), with_edges)
            results[each] = errors
    unexplained = min((_unexplained(search, results[each]) for each in search.standing), default=0.0)
    caution = float(np.clip((unexplained - 0.02) / 0.1, 0, 1))
    return [Validated(each, results[each], _score(search, each, results[each], caution)) for each in entries]


def _folds(sample: Sample, features: Sequence[int]) -> tuple[Array, int]:
    """Which rows each fold leaves out: first shares at random, then both ends of the target or of an input."""
    rows = len(sample)
    folds = [np.arange(rows) % _INNER_FOLDS == k for k in range(min(rows, _INNER_FOLDS))]
    inner, count = len(folds), max(1, round(rows * _EDGE_SHARE))
    for values in [sample.target, *(sample.logs[:, f] for f in features)][:_MOST_EDGE_FOLDS] if rows >= 8 else ():
        if len(np.unique(values)) > 4:  # with fewer, a fold would take away what defines an exponent
            order = np.argsort(values, kind="stable")
            folds.append(np.isin(np.arange(rows), [*order[:count], *order[-count:]]))
    return np.array(folds), inner


def _costs(predictions: Array, sample: Sample, loss: Loss) -> Array:
    """Squared misses. Under a robust loss a far one costs only in proportion, so a blow-up still shows."""
    sizes = np.abs(loss.misses(predictions, sample.target)) * np.sqrt(sample.precisions[:, 0])
    sizes = np.clip(np.nan_to_num(sizes, nan=3.0), 100 * EXACT, 1e50)
    return (loss if loss.tails == "squared" else Loss(loss.error, "huber", 2 * loss.knee)).weigh(sizes)[0]


def _mixed(search: Search, values: dict[Error, float]) -> float:
    """Where the noise is relative, absolute error still counts, since predictions are judged by it too."""
    own = values[search.best.noise.loss.error]
    return own + _ABSOLUTE_WEIGHT * (values.get("absolute", own) - own)


def _unexplained(search: Search, errors: dict[Error, Errors]) -> float:
    """1 - R² on rows left out at random."""
    return float(errors["absolute"].rows.mean() / (search.sample.target.var() or 1.0)) if "absolute" in errors else 0.0


def _score(search: Search, found: Scored, errors: dict[Error, Errors], caution: float) -> float:
    """Refitting hides what the search gained by seeing every row, so a found formula pays for its weights.

    On a small noisy table, `caution` raises that price, charges for leaving the target's range between rows,
    and favours a line in many inputs, which has the fewest ways to go wrong.
    """
    rows, standing = len(search.sample), found in search.standing
    optimism = _LENGTH_WEIGHT * found.length + (
        0 if standing else found.constants * (1 + _CAUTIOUS_PRICE * caution * min(1, 100 / rows))
    )
    safety = np.clip(2 * (found.constants - 3), 0, 8) if standing and is_line(found.wiring) else 0
    missed = max(0.02, _unexplained(search, errors)) * (search.sample.target.var() or 1.0)
    wildness = min(1.5, np.log1p(found.overshoot / missed)) * min(rows, 150)
    logs = {kind: float(np.log(each.validation)) for kind, each in errors.items()}
    return float(_mixed(search, logs) + (optimism + caution * (wildness - safety)) / rows)


def choose(search: Search, validated: Sequence[Validated]) -> Validated:
    """The simplest formula that validates about as well as the best one.

    A short description with few weights, or only round exponents, looks like a law. Then no larger formula is
    eligible but the standing ones, and it gets the benefit of two standard errors, as does a single term that
    fits as well. Otherwise every formula is an approximation, and the one that predicts best is wanted.
    """
    shortest = search.best
    lawlike = shortest.rounded or shortest.constants <= _FEW_WEIGHTS
    largest = shortest.size + (0 if lawlike else SPARE_SIZES)
    by_length = sorted(validated, key=lambda each: (each.found is not shortest, each.found.length))
    eligible = [
        each
        for each in by_length
        if product_count(each.found.wiring) and (each.found.size <= largest or each.found in search.standing)
    ]
    if shortest.exact or not eligible or (not product_count(shortest.wiring) and _is_noise(search)):
        return by_length[0]
    # A second term that fits no better, and only lets the exponents slide to round values, is spare.
    singles = [e for e in eligible if e.found.size == 1 and e.found.noise.deviance < shortest.noise.deviance + _SPARE]
    favourites, best = [eligible[0], *singles] if lawlike else singles, min(eligible, key=lambda each: each.score)
    error, variance = shortest.noise.loss.error, search.sample.target.var()

    def acceptable(each: Validated) -> bool:
        gaps = {kind: errors.rows - best.errors[kind].rows for kind, errors in each.errors.items()}
        spreads = {kind: gap.std() / best.errors[kind].rows.mean() / np.sqrt(len(gap)) for kind, gap in gaps.items()}
        standard_error = _mixed(search, spreads)
        allowed = 2 * standard_error if each in favourites else min(0.15, standard_error / (2 if lawlike else 4))
        lost = np.mean(gaps.get("absolute", 0.0))
        return bool(each.score - best.score <= allowed and lost <= _MOST_R2_LOST * variance)

    def simplicity(each: Validated) -> tuple[float, ...]:
        found = each.found
        return found.noise.loss.error != error, is_deep(found.wiring), found.size, found.constants, each.score

    return min([best, *filter(acceptable, eligible)], key=simplicity)


def _is_noise(search: Search) -> bool:
    """An F test of each standing candidate against the constant.

    It is lenient on few rows, where a trend that fails it can still be well worth having.
    """
    rows = len(search.sample)
    chance = min(0.03, max(0.001, 20 / rows**2))
    for each in search.standing:
        added, spare = each.constants - 1, rows - each.constants
        ratio = np.expm1(min(500, (search.best.noise.deviance - each.noise.deviance) / rows))
        if added and spare > 0 and ratio > 0 and fdtrc(added, spare, ratio * spare / added) < chance:
            return False
    return True


def best_of_each_size(validated: Sequence[Validated], chosen: Validated) -> dict[int, Validated]:
    ranked = sorted(validated, key=lambda each: (each.found.size, each is chosen, -each.score))
    return {each.found.size: each for each in ranked}
